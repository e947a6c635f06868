"""What each column beside the time is for: a reading, what names its series, its unit or quality, or none."""
