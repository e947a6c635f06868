"""How each sensor moved from one step to the next. Judging changes, not levels, makes the task blind to the season."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edge_runtime.data.sensors import Sensor
from edge_runtime.stream.steps import Steps

_BRIDGED_STEPS = 6


class Moves(NamedTuple):
    """Each is shaped (steps, sensors)."""

    change: NDArray[np.float32]
    """NaN in a long gap and at the reading that ends it: what happened meanwhile was no jump."""
    seen: NDArray[np.bool_]
    """A periodic sensor reported, or one that reports on change is not missing."""
    repeats: NDArray[np.int64]
    """For how many seen steps the value has stayed the same."""

    def at(self, rows: slice | NDArray) -> "Moves":
        return Moves(self.change[rows], self.seen[rows], self.repeats[rows])


class Changes:
    def __init__(self, sensors: Sequence[Sensor], step: float) -> None:
        self._step = step
        self._on_change = np.array([sensor.period is None for sensor in sensors])
        self._longest_gap = np.array([max(_BRIDGED_STEPS * step, 2 * (sensor.period or 0)) for sensor in sensors])
        self._last = np.full((1, len(sensors)), np.nan, np.float32)
        self._repeats = np.zeros(len(sensors), np.int64)

    def of(self, steps: Steps) -> Moves:
        present = ~np.isnan(steps.value)
        bridged = np.where(self._on_change, present, steps.age < self._longest_gap)
        last = np.concatenate([self._last, np.where(bridged, steps.last, np.float32(np.nan))])
        with np.errstate(invalid="ignore", over="ignore"):
            change = last[1:] - last[:-1]
        change[np.isinf(change)] = np.nan
        seen = present & (self._on_change | (steps.age < self._step))
        count = self._repeats + np.cumsum(seen, axis=0)
        repeats = count - np.maximum.accumulate(count * (seen & (change != 0)), axis=0)
        self._last, self._repeats = last[-1:].copy(), repeats[-1].copy()
        return Moves(change, seen, repeats)
