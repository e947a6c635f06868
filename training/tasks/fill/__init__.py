"""Virtual sensors: what a silent sensor would read."""
