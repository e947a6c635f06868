"""Snoozes and maintenance: what keeps an alert from opening, and until when."""

import msgspec

from edge_runtime.alerts.budget import SHARES
from edge_runtime.tasks.results import Concern
from edge_runtime.times import NEVER


class Mute(msgspec.Struct, kw_only=True):
    """One snooze, or the maintenance."""

    until: int
    """The end that was asked for."""
    ends: int
    """`until`, or earlier while the clock is set back: a mute may end early, but never late."""
    keys: set[str] = set()
    sensors: set[str] = set()
    """The conditions and the sensors of the incident that was snoozed."""
    signed: bool = True
    """Anyone on the broker can send an unsigned snooze, so that holds back nothing critical."""

    def covers(self, concern: Concern) -> bool:
        """A key such as `anomaly/site` may come to be about other sensors, and is then no longer covered."""
        is_about_others = bool(self.sensors) and not self.sensors.issuperset(concern.sensors)
        if concern.key in self.keys and not is_about_others:
            return self.signed or concern.severity != "critical"
        is_a_finding = bool(concern.strength) and concern.severity != "critical"
        return is_a_finding and self._is_about_findings and self.sensors.issuperset(concern.sensors)

    @property
    def _is_about_findings(self) -> bool:
        return any(key.partition("/")[0] in SHARES for key in self.keys)


class Mutes(msgspec.Struct):
    """Every mute of one gateway. A snooze outlives its alert, so that a condition that flaps stays quiet."""

    snoozes: dict[str, Mute] = {}
    """By the id of the alert that was snoozed."""
    maintenance: Mute | None = None

    @property
    def maintenance_ends(self) -> int:
        return self.maintenance.ends if self.maintenance else -NEVER

    def hold_back(self, concern: Concern) -> int:
        """Until when the concern may open no alert."""
        ends = [snooze.ends for snooze in self.snoozes.values() if snooze.covers(concern)]
        return max([*ends, self.maintenance_ends])

    def follow_clock(self, jump: int) -> None:
        for mute in filter(None, [*self.snoozes.values(), self.maintenance]):
            mute.ends = min(mute.ends + jump, mute.until)
