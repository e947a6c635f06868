"""What each sensor should read: the one model under anomalies, sensor faults, alert texts and the console."""

NAME = "expectation"
"""Of its graph, its arrays and its saved state."""
