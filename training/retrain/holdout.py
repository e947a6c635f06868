"""Which time a round keeps back for its comparison."""

import numpy as np

from edge_runtime.data.history import History
from edge_runtime.times import HOUR, WEEK, micros

LEAST_STEPS = 100
"""Room for one simulated fault. Twice as many must be new, since the trial learns from the first half."""
_ENOUGH_STEPS = 500
_MOST_STEPS = 20_000
_LONGEST_QUIET = 6 * HOUR
_LONGEST_QUIET_STEPS = 10
"""A gap counts as recorded time only up to the longer of these two."""


def least_new_time(step: float) -> int:
    return 2 * LEAST_STEPS * micros(step)


def holdout_start(history: History, step: float, new_from: int, share: float) -> int | None:
    """The last `share` of the recorded time after `new_from`, but no more than about a week. None if that is too short.

    A longer holdout would keep the trial from the recent change that it is there to learn.
    """
    time = history.between(new_from, history.end).readings.time
    width = micros(step)
    recorded = np.cumsum(np.diff(time, prepend=time[:1]).clip(max=max(_LONGEST_QUIET, _LONGEST_QUIET_STEPS * width)))
    if not len(time) or recorded[-1] < least_new_time(step):
        return None
    longest = min(max(WEEK, _ENOUGH_STEPS * width), _MOST_STEPS * width)
    length = min(max(share * recorded[-1], LEAST_STEPS * width), longest)
    return int(time[recorded.searchsorted(recorded[-1] - length)])
