"""Sensors' values on the step grid: what stepped tasks read."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray


@dataclass(slots=True)
class Steps:
    """Rows are steps and columns are sensors. Rows are one step apart, except after the grid has paused."""

    time: NDArray[np.int64]
    value: NDArray[np.float32]
    """NaN where missing. Otherwise the mean of a measurement's readings in the step, the highest of a state's,
    the count of an event's, a counter's rise per step, the last of a category or an angle;
    with no reading, the held value."""
    last: NDArray[np.float32]
    """`value`, but with the last known value where that is missing. NaN until the sensor is first heard."""
    age: NDArray[np.float32]
    """Seconds since the sensor's last value; infinite before its first. A value younger than a step is fresh."""
    changes: NDArray[np.float32]
    """How often the value changed in the step, so that a short pulse survives."""
    unheard: NDArray[np.bool_]
    """The gateway could not hear the sensor for most of the step, and has no reading of it. `value` is NaN."""

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, rows: slice | NDArray) -> "Steps":
        return Steps(*(getattr(self, column)[rows] for column in self.__match_args__))

    def without(self, sensors: NDArray[np.bool_]) -> "Steps":
        """As if these sensors had never been heard."""
        return replace(
            self,
            value=np.where(sensors, np.float32(np.nan), self.value),
            last=np.where(sensors, np.float32(np.nan), self.last),
            age=np.where(sensors, np.float32(np.inf), self.age),
            changes=np.where(sensors, np.float32(0), self.changes),
        )

    @classmethod
    def joined(cls, parts: Sequence["Steps"]) -> "Steps":
        return cls(*(np.concatenate([getattr(part, column) for part in parts]) for column in cls.__match_args__))
