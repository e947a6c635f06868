"""The words that devices and exports use for on, off and missing. All are lower case."""

ON_WORDS = frozenset({"on", "true", "open", "opened", "yes", "present", "detected", "occupied", "home", "unlocked"})
OFF_WORDS = frozenset({"off", "false", "close", "closed", "no", "absent", "clear", "unoccupied", "not_home", "locked"})
MISSING_WORDS = frozenset({"", "nan", "none", "null", "unavailable", "unknown", "n/a", "na"})
LARGEST_VALUE = 1e30
"""Graphs work in float32, so anything larger is missing."""
