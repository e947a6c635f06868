"""The words that devices and exports use for on, off and missing. All are lower case."""

ON_WORDS = frozenset({"on", "true", "open", "opened", "yes", "present", "detected", "occupied", "home", "unlocked"})
ON_WORDS |= {"unlock"}
OFF_WORDS = frozenset({"off", "false", "close", "closed", "no", "absent", "clear", "unoccupied", "not_home", "locked"})
OFF_WORDS |= {"lock"}
MISSING_WORDS = frozenset({"", "nan", "none", "null", "unavailable", "unknown", "n/a", "na"})
ERROR_WORDS = frozenset(
    {"i/o timeout", "bad input", "over range", "under range", "comm fail", "no data", "pt created", "calc failed"}
    | {"scan off", "intf shut", "not connect", "#n/a", "#nv", "#name?", "-", "--", "---", "?"}
)
"""What historians and spreadsheets put in place of a value. They mean missing too, and are never a category."""
LARGEST_VALUE = 1e30
"""Graphs work in float32, so anything larger is missing."""
