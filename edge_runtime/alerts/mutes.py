"""Snoozes and maintenance: what keeps an alert from opening, and until when."""

import msgspec

from edge_runtime.tasks.results import Concern
from edge_runtime.times import NEVER


class Mute(msgspec.Struct, kw_only=True):
    """One snooze, or the maintenance."""

    until: int
    """The end that was asked for."""
    ends: int
    """`until`, or earlier while the clock is set back: a mute may end early, but never late."""
    keys: set[str] = set()
    """The conditions that a snooze covers."""
    signed: bool = True
    """Anyone on the broker can send an unsigned snooze, so that holds back nothing critical."""

    def covers(self, concern: Concern) -> bool:
        return concern.key in self.keys and (self.signed or concern.severity != "critical")


class Mutes(msgspec.Struct):
    """Every mute of one gateway. A snooze outlives its alert, so that a condition that flaps stays quiet."""

    snoozes: dict[str, Mute] = {}
    """By the id of the alert that was snoozed."""
    maintenance: Mute | None = None

    def hold_back(self, concern: Concern) -> int:
        """Until when the concern may open no alert."""
        ends = [snooze.ends for snooze in self.snoozes.values() if snooze.covers(concern)]
        return max([*ends, self.maintenance.ends if self.maintenance else -NEVER])

    def follow_clock(self, jump: int) -> None:
        for mute in filter(None, [*self.snoozes.values(), self.maintenance]):
            mute.ends = min(mute.ends + jump, mute.until)
