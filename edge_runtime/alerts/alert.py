"""An alert as users see it."""

from datetime import datetime
from typing import Literal

import msgspec

from edge_runtime.data.severity import Severity


class Alert(msgspec.Struct, frozen=True, kw_only=True):
    """What `kith/<gateway>/alerts` carries; docs/alerts.md explains each field."""

    id: str
    """The same from its opening to its clearing, across restarts and bundles."""
    state: Literal["open", "cleared"]
    time: datetime
    """When it took this state."""
    start: datetime
    """When the condition began, which is before the alert opened."""
    key: str
    source: str
    """A task, `limit`, `silent`, `rule` or `gateway`. These two name the condition that it was last announced for."""
    severity: Severity
    message: str
    sensors: tuple[str, ...]
    seen: dict[str, float]
    expected: dict[str, float]
    model: str
    """The SHA-256 of the bundle that raised it."""
    acknowledged: bool = False
    snoozed_until: datetime | None = None
    sources: tuple[str, ...] = ()
    """Of all the conditions that are part of it now."""
    settled: datetime | None = None
    """Since when it is a lasting change that waits to be accepted, and no longer a problem."""
    accepted: bool = False
    """It cleared because a person took its change for the new normal."""

    def __post_init__(self) -> None:
        if not self.sources:  # as the first release wrote it
            msgspec.structs.force_setattr(self, "sources", (self.source,))


class Change(msgspec.Struct, frozen=True):
    """What the policy has just done to an alert."""

    alert: Alert
    is_news: bool
    """An opening, a clearing, a worsening or a snooze's end. Otherwise only the details of an open alert changed."""
