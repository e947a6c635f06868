"""Whether a gateway is there now. A frozen one, or one whose broker crashed, is `online` on the broker all the same."""

from dataclasses import dataclass
from typing import Literal

GatewayState = Literal["online", "offline", "not answering", "unknown"]
_PROBE_AFTER_S = 2.0
_PROBE_AGAIN_S = 30.0
_ANSWER_WITHIN_S = 4.0
_SPEAKS_EVERY_S = 150.0
"""A running gateway sends its status every minute."""


@dataclass
class Presence:
    """The signs of life of one gateway. Times are monotonic seconds."""

    spoke_at: float
    """Its newest live message, or else when the broker first told of it."""
    availability: bytes | None = None
    """None while the broker has not said, and empty once the gateway has been uninstalled."""
    has_spoken: bool = False
    """Since the broker was last connected."""
    probed_at: float | None = None
    """When the oldest probe that is still unanswered was sent."""
    last_probe_at: float = -_PROBE_AGAIN_S
    answers_probes: bool = False
    """A broker's ACL may let the console only read. A probe then proves nothing."""

    def note_live_message(self, now: float, is_an_answer: bool) -> None:
        self.spoke_at = now
        self.has_spoken = True
        self.probed_at = None
        self.answers_probes |= is_an_answer

    def note_probe(self, now: float) -> None:
        self.probed_at = self.probed_at or now
        self.last_probe_at = now

    def note_new_connection(self) -> None:
        self.availability = None
        self.has_spoken = False
        self.probed_at = None

    def needs_a_probe(self, now: float) -> bool:
        if self.availability != b"online":
            return False
        if not self.answers_probes:
            return now - self.last_probe_at >= _PROBE_AGAIN_S
        quiet_since = max(self.last_probe_at, self.spoke_at) if self.has_spoken else self.last_probe_at
        return now - quiet_since >= _PROBE_AFTER_S

    def state(self, now: float, status_age_s: float) -> GatewayState:
        """`status_age_s` is by the gateway's own clock, so it counts only until the gateway has spoken."""
        if self.availability is None:
            return "unknown"
        if self.availability != b"online":
            return "offline"
        is_overdue = self.probed_at is not None and now - self.probed_at > _ANSWER_WITHIN_S
        quiet_s = now - self.spoke_at if self.has_spoken else status_age_s
        return "not answering" if (is_overdue and self.answers_probes) or quiet_s > _SPEAKS_EVERY_S else "online"
