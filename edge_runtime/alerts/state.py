"""What the alert policy must keep through a restart."""

import msgspec

from edge_runtime.alerts.alert import Alert
from edge_runtime.alerts.condition import Condition
from edge_runtime.alerts.mutes import Mute, Mutes
from edge_runtime.times import NEVER


class Episode(msgspec.Struct):
    """An open alert, and the conditions that keep it open."""

    alert: Alert
    keys: list[str]
    outage: tuple[int, int] | None = None
    """For silent sensors: the span in which they can all have gone quiet."""


class PolicyState(msgspec.Struct, omit_defaults=True):
    """The record `alerts` of state.db."""

    conditions: dict[str, Condition] = {}
    episodes: dict[str, Episode] = {}
    """By the alert's id."""
    mutes: Mutes = msgspec.field(default_factory=Mutes)
    saved_at: int = -NEVER
    snoozed: dict[str, int] = {}
    maintenance_until: int = -NEVER
    """These two are how the first release kept its mutes. They are read, and never written."""

    def __post_init__(self) -> None:
        for key, until in self.snoozed.items():
            alert_id = (self.conditions[key].alert if key in self.conditions else "") or key
            snooze = self.mutes.snoozes.setdefault(alert_id, Mute(until=until, ends=until, signed=False))
            snooze.keys.add(key)
        if self.maintenance_until > 0:
            self.mutes.maintenance = Mute(until=self.maintenance_until, ends=self.maintenance_until)
        self.snoozed = {}
        self.maintenance_until = -NEVER
