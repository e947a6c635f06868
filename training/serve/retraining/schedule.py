"""When a gateway's next round is due. It has no clock and no I/O."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import takewhile

import msgspec

from training.retrain.folder import Round
from training.serve.settings import RetrainingSettings

_SOON = 1 / 24
_AFTER_FAILING = 1 / 4
"""Shares of `first_after`: by default an hour after an edit or a round that came too early, and six after a failure."""
_LONGEST_WHEN_STALE = 1 / 4
"""Of `at_least_every`."""
_MOST_DOUBLINGS = 40


class Attempts(msgspec.Struct, frozen=True, kw_only=True):
    """What `kith serve` remembers of its own rounds for one gateway, beside the rounds that cron may add."""

    since: datetime
    """When it first saw the gateway with a bundle."""
    started: datetime | None = None
    """Its last round. This is stored first, so that a round which brings the machine down is not repeated at once."""
    ended: Round | None = None
    """None while that round runs, and if it was cut off."""
    failures: int = 0
    """In a row."""


def next_round(
    settings: RetrainingSettings,
    attempts: Attempts,
    rounds: Sequence[Round],
    *,
    is_stale: bool,
    edited: datetime,
    now: datetime,
) -> datetime:
    """`edited` is when site.toml last changed. Times after `now` came from a wrong clock, and are passed over."""
    trained = [each for each in rounds if each.inputs and each.time <= now]
    started = attempts.started if attempts.started and attempts.started <= now else None
    wait = min(_doubled(settings.first_after, len(trained)), settings.at_least_every)
    if is_stale:
        in_vain = len(list(takewhile(lambda each: each.outcome != "deployed", reversed(trained))))
        longest = max(settings.first_after, _LONGEST_WHEN_STALE * settings.at_least_every)
        wait = min(wait, _doubled(settings.first_after, in_vain), longest) if trained else 0
    last = trained[-1].time if trained else attempts.since
    due = last + timedelta(seconds=wait)
    if started:
        share = _AFTER_FAILING if attempts.ended is None or attempts.failures else _SOON
        due = max(due, started + timedelta(seconds=share * settings.first_after))
    if max(last, started or last) < edited <= now:
        due = min(due, edited + timedelta(seconds=_SOON * settings.first_after))
    return due


def _doubled(seconds: float, times: int) -> float:
    return seconds * 2 ** min(times, _MOST_DOUBLINGS)
