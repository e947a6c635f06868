"""The commands `ack`, `snooze` and `maintenance`: their arguments, and how the status shows what they did."""

from datetime import datetime
from typing import Annotated

import msgspec

from edge_runtime.data.severity import Severity
from edge_runtime.settings import Section

Seconds = Annotated[float, msgspec.Meta(ge=0, le=90 * 86400)]
ALL = "all"


class Acknowledge(Section, frozen=True, kw_only=True, omit_defaults=True):
    """Marks an alert as seen."""

    alert: str
    """An open alert's id, or `all`."""
    undo: bool = False


class Snooze(Section, frozen=True, kw_only=True):
    """Keeps an alert's condition quiet."""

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
    """An entry of the status's `held_back`: a condition that would have an alert but for a mute."""

    key: str
    severity: Severity
    message: str
