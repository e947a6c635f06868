"""How each sensor moved from one step to the next. Judging changes, not levels, makes the task blind to the season."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from edge_runtime.data.angles import full_turns, shorter_way
from edge_runtime.data.sensors import Sensor
from edge_runtime.stream.steps import Steps

_BRIDGED_STEPS = 6


class Changes:
    """Unlike the expectation model's, these bridge a few lost reports, so that a jump cannot hide in one."""

    def __init__(self, sensors: Sequence[Sensor], step: float) -> None:
        self._step = step
        self._turns = full_turns(sensors)
        self._on_change = np.array([sensor.period is None for sensor in sensors])
        self._longest_gap = np.array([max(_BRIDGED_STEPS * step, 2 * (sensor.period or 0)) for sensor in sensors])
        self._last = np.full((1, len(sensors)), np.nan, np.float32)

    def of(self, steps: Steps, standing: NDArray[np.bool_]) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
        """(steps, sensors): the changes, and where a sensor has reported or is one that reports on change.

        A change is NaN in a long gap or a stop, and at the reading that ends it: what happened meanwhile was no jump.
        """
        present = ~np.isnan(steps.value) & ~standing
        bridged = np.where(self._on_change, present, (steps.age < self._longest_gap) & ~standing)
        last = np.concatenate([self._last, np.where(bridged, steps.last, np.float32(np.nan))])
        with np.errstate(invalid="ignore", over="ignore"):
            change = shorter_way(last[1:] - last[:-1], self._turns)
        change[np.isinf(change)] = np.nan
        self._last = last[-1:].copy()
        return change, present & (self._on_change | (steps.age < self._step))
