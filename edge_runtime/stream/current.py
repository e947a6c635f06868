"""Tells a reading that is still current from a held value that is overdue."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from edge_runtime.data.sensors import Sensor
from edge_runtime.stream.steps import Steps

_LATE = 1.5


def patience(period: float, step: float) -> float:
    """The seconds after which a held value is no longer taken for a reading."""
    return max(step, _LATE * period)


class Current:
    """Picks sensors' values out of steps, with NaN also where a reading is overdue."""

    def __init__(self, sensors: Sequence[Sensor], picked: Sequence[int], step: float) -> None:
        self._picked = np.array(picked, np.intp)
        self._patience = np.array([patience(sensors[index].period or np.inf, step) for index in picked])

    def __call__(self, steps: Steps) -> NDArray[np.float32]:
        return np.where(steps.age[:, self._picked] > self._patience, np.nan, steps.value[:, self._picked])
