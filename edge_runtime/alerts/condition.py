"""One concern followed over time, with the timers that open and clear its alert."""

import msgspec

from edge_runtime.tasks.results import Concern
from edge_runtime.times import NEVER


class Condition(msgspec.Struct, omit_defaults=True):
    """Its timers count only the time in which the gateway could hear its sensors."""

    concern: Concern
    """The newest that had words."""
    since: int
    ended: int | None = None
    alert: str = ""
    """The id of its alert, once that has opened."""
    paused_at: int | None = None
    """Since when its sensors have been unheard."""
    paused_for: int = 0
    """The unheard time so far, by which its opening is put off."""
    not_before: int = -NEVER
    """Nothing opens or clears in the past of a gap or of a new engine."""
    awaits_report: bool = False
    """It is said to be over, but on no reading since a gap."""
    peak: float = 0.0
    """The highest `strength` of its concerns."""
    worst: str = ""
    """The message that came with it."""
    below_the_bar: bool = False
    """It is too weak for an alert of its own while the site is over its budget."""
    finding: str = ""
    """Its entry in the budget's spending."""

    @property
    def began(self) -> int:
        return self.since if self.concern.since is None else min(self.concern.since, self.since)

    def due(self, muted_until: int) -> int:
        """When it ends if it is over, or else when its alert opens."""
        if self.ended is not None:
            due = self.ended + self.concern.clear_after
        elif self.alert or self.below_the_bar:
            return NEVER
        else:
            due = max(self.since + self.concern.open_after + self.paused_for, muted_until)
        is_paused = self.paused_at is not None and due >= self.paused_at
        return NEVER if is_paused else max(due, self.not_before)

    def pause(self, time: int) -> None:
        if self.paused_at is None:
            self.paused_at = max(time, self.since)

    def resume(self, time: int) -> None:
        if self.paused_at is None:
            return
        self.paused_for += max(0, time - self.paused_at)
        if self.ended is not None:
            self.ended = time - max(0, self.paused_at - self.ended)
        self.paused_at = None
        self.not_before = time

    def follow_clock(self, jump: int, now: int) -> None:
        """Its times move with the clock, but not past `now`: what was saved before a boot had the right time."""
        self.since = min(self.since + jump, now)
        if self.concern.since is not None:
            self.concern = msgspec.structs.replace(self.concern, since=self.concern.since + jump)
        self.not_before = min(self.not_before, now)
        if self.ended is not None:
            self.ended = min(self.ended + jump, now)
        if self.paused_at is not None:
            self.paused_at = min(self.paused_at + jump, now)
