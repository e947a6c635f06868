"""What each sensor of a home watches: its room, the thing that it is on, and how it senses."""
