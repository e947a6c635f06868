"""What the alert policy must keep through a restart."""

from typing import Any

import msgspec

from edge_runtime.alerts.alert import Alert
from edge_runtime.alerts.budget import Spending
from edge_runtime.alerts.condition import Condition
from edge_runtime.alerts.mutes import Mute, Mutes
from edge_runtime.data.severity import Severity, rank
from edge_runtime.times import NEVER


class Whole(msgspec.Struct, frozen=True):
    """All that an alert has been so far, which is what its clearing says."""

    severity: Severity
    sources: tuple[str, ...]
    sensors: tuple[str, ...]

    @classmethod
    def of(cls, alert: Alert, earlier: "Whole | None") -> "Whole":
        if earlier is None:
            return cls(alert.severity, alert.sources, alert.sensors)
        return cls(
            max(earlier.severity, alert.severity, key=rank),
            tuple(dict.fromkeys(earlier.sources + alert.sources)),
            tuple(dict.fromkeys(earlier.sensors + alert.sensors)),
        )


class Incident(msgspec.Struct, omit_defaults=True):
    """An open alert, and the conditions with one cause that keep it open."""

    alert: Alert
    keys: list[str]
    outage: tuple[int, int] | None = None
    """For silent sensors: the span in which they can all have gone quiet."""
    earlier: Whole | None = None
    """Before its last change. An outage keeps none, as it may name thousands of sensors."""
    urgency: int | None = None
    """As `causes.urgency` ranks its conditions. People are told again when it rises."""
    steady_since: int | None = None
    """When it opened, or last grew or stopped being critical. It settles `accept_after` later."""
    settled_peak: float = 0.0
    """How strong it had been when it settled."""

    @property
    def so_far(self) -> Whole:
        return Whole.of(self.alert, self.earlier)

    def change(self, **details: Any) -> None:
        self.earlier = None if self.outage else self.so_far
        self.alert = msgspec.structs.replace(self.alert, **details)


class PolicyState(msgspec.Struct, omit_defaults=True):
    """The record `alerts` of state.db."""

    conditions: dict[str, Condition] = {}
    incidents: dict[str, Incident] = msgspec.field(default_factory=dict, name="episodes")
    """By the alert's id."""
    mutes: Mutes = msgspec.field(default_factory=Mutes)
    spending: Spending = msgspec.field(default_factory=Spending)
    saved_at: int = -NEVER
    snoozed: dict[str, int] = {}
    maintenance_until: int = -NEVER
    """These two are how the first release kept its mutes. They are read, and never written."""

    def __post_init__(self) -> None:
        for key, until in self.snoozed.items():
            alert_id = (self.conditions[key].alert if key in self.conditions else "") or key
            snooze = self.mutes.snoozes.setdefault(alert_id, Mute(until=until, ends=until, signed=False))
            snooze.keys.add(key)
            snooze.sensors.update(self.conditions[key].concern.sensors if key in self.conditions else ())
        if self.maintenance_until > 0:
            self.mutes.maintenance = Mute(until=self.maintenance_until, ends=self.maintenance_until)
        self.snoozed = {}
        self.maintenance_until = -NEVER
