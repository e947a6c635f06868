"""Whether one run of values is really several series that take turns."""

import numpy as np
from numpy.typing import NDArray

_LEAST_STEPS = 4
_LEAST_SWITCHING = 0.3
"""A machine's mode also goes with a jump in its readings, but it does not change at every third one."""
_SMOOTHER = 3


def is_interleaved(value: NDArray[np.float64], series: NDArray, finer: NDArray) -> bool:
    """Whether the values move far less from one to the next once each of `series` is split as in `finer`.

    All three are in time order, and the last two number each value's series.
    """
    known = np.isfinite(value)
    value = value[known]
    series = series[known]
    finer = finer[known]
    earlier, later = _neighbours(series)
    switches = finer[earlier] != finer[later]
    own_earlier, own_later = _neighbours(finer)
    if len(own_later) < _LEAST_STEPS or not takes_turns(series, finer):
        return False
    across = np.abs(value[later] - value[earlier])[switches]
    within = np.abs(value[own_later] - value[own_earlier])
    return bool(np.median(across) > _SMOOTHER * within.mean())


def takes_turns(series: NDArray, finer: NDArray) -> bool:
    """Whether the parts of a series follow one another too quickly to be the modes of one machine."""
    earlier, later = _neighbours(series)
    switches = finer[earlier] != finer[later]
    return bool(switches.sum() >= max(_LEAST_STEPS, _LEAST_SWITCHING * len(switches)))


def alternates(value: NDArray[np.float64]) -> bool:
    """Whether two or three senders seem to take strict turns. A switch that toggles has too few values to count."""
    turn = np.arange(len(value))
    return any(len(np.unique(value)) > count and is_interleaved(value, turn * 0, turn % count) for count in (2, 3))


def _neighbours(series: NDArray) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The positions of each two values that follow one another within a series."""
    order = np.argsort(series, kind="stable")
    same = series[order[1:]] == series[order[:-1]]
    return order[:-1][same], order[1:][same]
