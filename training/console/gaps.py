"""The times of which a gateway has no readings. No activity is known there, whatever its task went on to say."""

import numpy as np
from numpy.typing import NDArray

from training.console.remote import Window
from training.core.holes import Span


def gaps_in(window: Window, end: int) -> list[Span]:
    """Where the gateway heard nothing, or all sensors fell silent together. A home can also just be still."""
    value, lowest = window.grid[:2, window.time - window.width < end]  # (bins, sensors) each
    has_value = ~np.isnan(value)
    is_gap = ~has_value.any(axis=1)
    is_periodic = np.array([bool(sensor.period) for sensor in window.layout.sensors])
    periodic_has_value = has_value[:, is_periodic].any(axis=1)
    for first, stop in _runs(np.isnan(lowest).all(axis=1)) if is_periodic.any() else ():
        had_value = first == 0 or periodic_has_value[first - 1]
        is_gap[first:stop] |= had_value and not periodic_has_value[stop - 1]
    starts = (window.time - window.width).tolist()
    return [(starts[first], min(end, starts[stop - 1] + window.width)) for first, stop in _runs(is_gap)]


def _runs(mask: NDArray[np.bool_]) -> list[list[int]]:
    """The first position of each run of True, and the position after its last."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2).tolist()
