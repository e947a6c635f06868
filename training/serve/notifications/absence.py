"""Notices a gateway or a broker that has gone away, as neither can say so itself. It has no clock and no I/O."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import msgspec

from training.serve.notifications.ledger import Ledger
from training.serve.notifications.notification import Notification, local_time
from training.serve.notifications.outbox import Outbox

BROKER = ""
"""Stands for the broker among the gateways' ids."""
_REMIND_EVERY = timedelta(days=1)
_REMINDED_FOR = timedelta(days=7)
_STEADY_SHARE = 1 / 6
"""Of `away_after`. One that is back for less is still away, so a gateway that keeps crashing is noticed."""


class _Known(msgspec.Struct, frozen=True):
    away_since: datetime | None = None
    """Set once its absence has been notified."""
    told_at: datetime | None = None


@dataclass(frozen=True)
class Now:
    """The wall clock is for words and for days. Minutes are timed by `monotonic`, which no one sets."""

    wall: datetime
    monotonic: float


class Absences:
    """Remembers every gateway that it has seen, because a broker that restarts may forget them."""

    def __init__(self, ledger: Ledger, outbox: Outbox) -> None:
        self._known = ledger.records("absences", _Known)
        self._outbox = outbox
        self._away_at: dict[str, float] = {}
        self._back_at: dict[str, float] = {}
        self.away_after_s = 180.0

    @property
    def gateways(self) -> list[str]:
        return [name for name in self._known if name != BROKER]

    def away_since(self, name: str) -> datetime | None:
        """Of one whose absence has been notified."""
        return self._known[name].away_since if name in self._known else None

    def note_present(self, name: str, now: Now, zone: ZoneInfo) -> None:
        known = self._known.setdefault(name, _Known())
        if now.monotonic - self._back_at.setdefault(name, now.monotonic) < _STEADY_SHARE * self.away_after_s:
            return
        self._away_at.pop(name, None)
        if known.away_since:
            self._known[name] = _Known()
            body = f"It was away from {local_time(known.away_since, zone)} to {local_time(now.wall, zone)}."
            self._outbox.withdraw(f"away/{name}", "reminder")
            self._tell(name, Notification(title=f"{_the(name)} is back", body=body, severity="critical", kind="relief"))

    def note_away(self, name: str, now: Now, zone: ZoneInfo, quiet_s: float = 0, more: Sequence[str] = ()) -> None:
        """`quiet_s` is how long it had been silent when that was noticed, and `more` are lines for the body."""
        known = self._known.setdefault(name, _Known())
        self._back_at.pop(name, None)
        away_s = now.monotonic - self._away_at.setdefault(name, now.monotonic - quiet_s)
        if away_s < self.away_after_s:
            return
        since = known.away_since or now.wall - timedelta(seconds=away_s)
        loss = "No alert can reach you." if name == BROKER else "It watches nothing, or cannot tell you."
        body = "\n".join([f"It has not been heard since {local_time(since, zone)}. {loss}", *more])
        if known.told_at is None:
            self._tell(name, Notification(title=f"{_the(name)} is away", body=body, severity="critical"))
        elif now.wall - known.told_at >= _REMIND_EVERY and now.wall - since <= _REMINDED_FOR:
            title = f"{_the(name)} is still away"
            self._tell(name, Notification(title=title, body=body, severity="warning", kind="reminder"))
        else:
            return
        self._known[name] = _Known(since, now.wall)

    def doubt_gateways(self) -> None:
        """With the broker away nothing is known of them, and each gets its full time to follow the broker back."""
        for timers in (self._away_at, self._back_at):
            for name in timers.keys() - {BROKER}:
                del timers[name]

    def is_long_gone(self, name: str, now: Now) -> bool:
        since = self.away_since(name)
        return since is not None and now.wall - since > _REMINDED_FOR

    def forget(self, name: str) -> None:
        self._known.pop(name, None)
        self._away_at.pop(name, None)
        self._back_at.pop(name, None)

    def _tell(self, name: str, notification: Notification) -> None:
        self._outbox.add(msgspec.structs.replace(notification, subject=f"away/{name}"))


def _the(name: str) -> str:
    return "The broker" if name == BROKER else f"The gateway {name}"
