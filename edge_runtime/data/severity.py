"""How urgent an alert is."""

from typing import Literal, get_args

Severity = Literal["info", "warning", "critical"]


def rank(severity: Severity) -> int:
    """Higher is graver."""
    return get_args(Severity).index(severity)
