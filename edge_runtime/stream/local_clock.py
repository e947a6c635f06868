"""The site's wall clock, for tasks that know the time of day."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from edge_runtime.times import DAY, MINUTE, WEEK, micros, to_datetime, zone

_SLOT = 15 * MINUTE  # zones change their offset only on a quarter of an hour
_EPOCH_WEEKDAY = 3


@lru_cache(maxsize=1024)
def _offset(timezone: str, slot: int) -> int:
    offset = to_datetime(slot * _SLOT).astimezone(zone(timezone)).utcoffset()
    return micros(offset.total_seconds()) if offset else 0


def time_of_week(instants: NDArray[np.int64], timezone: str) -> NDArray[np.int64]:
    """Microseconds since the local Monday midnight, for instants in rising order. `% DAY` is the time of day."""
    if not len(instants):
        return instants
    first = int(instants[0]) // _SLOT
    if first == int(instants[-1]) // _SLOT:
        return (instants + (_offset(timezone, first) + _EPOCH_WEEKDAY * DAY)) % WEEK
    slots, which = np.unique(instants // _SLOT, return_inverse=True)
    offsets = np.array([_offset(timezone, slot) for slot in slots.tolist()])
    return (instants + offsets[which] + _EPOCH_WEEKDAY * DAY) % WEEK
