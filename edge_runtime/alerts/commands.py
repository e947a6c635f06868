"""The arguments of the commands `ack`, `snooze` and `maintenance`."""

from typing import Annotated

import msgspec

from edge_runtime.settings import Section

Seconds = Annotated[float, msgspec.Meta(ge=0, le=90 * 86400)]


class Acknowledge(Section, frozen=True, kw_only=True):
    alert: str
    """An open alert's id, or `all`."""


class Snooze(Section, frozen=True, kw_only=True):
    alert: str
    seconds: Seconds = 3600


class Maintenance(Section, frozen=True, kw_only=True):
    seconds: Seconds
    """0 ends it."""
