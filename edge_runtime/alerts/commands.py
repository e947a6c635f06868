"""The commands `ack`, `accept`, `snooze` and `maintenance`, and how the status shows what they did."""

from datetime import datetime
from typing import Annotated

import msgspec

from edge_runtime.data.severity import Severity
from edge_runtime.settings import Section

Seconds = Annotated[float, msgspec.Meta(ge=0, le=90 * 86400)]
ALL = "all"
SETTLED = "settled"


class Acknowledge(Section, frozen=True, kw_only=True, omit_defaults=True):
    """Marks an alert as seen."""

    alert: str
    """An open alert's id, or `all`."""
    undo: bool = False


class Accept(Section, frozen=True, kw_only=True):
    """Takes the change behind an alert for the new normal."""

    alert: str
    """An open alert's id, or `settled` for all that are."""


class Snooze(Section, frozen=True, kw_only=True):
    """Keeps an incident quiet."""

    alert: str
    seconds: Seconds = 3600
    """0 ends a snooze, also one whose alert has cleared."""


class Maintenance(Section, frozen=True, kw_only=True):
    """Keeps every new alert back."""

    seconds: Seconds
    """0 ends it."""


class ShownSnooze(msgspec.Struct, frozen=True):
    """An entry of the status's `snoozes`."""

    alert: str
    keys: list[str]
    until: datetime


class HeldBack(msgspec.Struct, frozen=True):
    """An entry of the status's `held_back`: a condition that would have an alert but for a mute or the budget."""

    key: str
    severity: Severity
    message: str
