"""Readings as columns: the one form in which files, recordings and live messages reach the engine."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

REPORTED = 0
RETAINED = 1
"""A value of unknown age. It sets the sensor's state and is no event."""
BACKLOG = 2
"""Its sender marked it as old. It is recorded for training and never reaches a live task."""
EXPIRED = 3
"""The stream's own note that a sensor has passed its `max_age`."""
LATE = 4
"""Its sensor's newest reading, made at some time before it came. It sets the state and is no event."""
UNHEARD = 5
"""From now on the gateway cannot hear the sensor. This and the origins after it are marks, and are no readings."""
RESUMED = 6
"""The gateway hears the sensor again, on a session that its broker had kept. The value is the one from before."""
RECONNECTED = 7
"""As RESUMED, but whatever was published meanwhile is lost."""


@dataclass(slots=True)
class Readings:
    """A row for each reading, or mark. Times are microseconds since the epoch."""

    time: NDArray[np.int64]
    sensor: NDArray[np.int32]
    """Positions in the list of sensors that goes with these readings."""
    value: NDArray[np.float64]
    """On is 1 and off is 0. NaN is "missing, from now"."""
    origin: NDArray[np.uint8]

    @classmethod
    def of(cls, time: ArrayLike, sensor: ArrayLike, value: ArrayLike, origin: ArrayLike | None = None) -> "Readings":
        times = np.asarray(time, np.int64)
        origins = np.zeros(len(times), np.uint8) if origin is None else np.asarray(origin, np.uint8)
        return cls(times, np.asarray(sensor, np.int32), np.asarray(value, np.float64), origins)

    @classmethod
    def joined(cls, parts: Sequence["Readings"]) -> "Readings":
        if len(parts) < 2:
            return parts[0] if parts else NO_READINGS
        return cls(*(np.concatenate([getattr(part, column) for part in parts]) for column in cls.__match_args__))

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, rows: slice | NDArray) -> "Readings":
        return Readings(self.time[rows], self.sensor[rows], self.value[rows], self.origin[rows])

    @property
    def is_mark(self) -> NDArray[np.bool_]:
        """The rows that start or end a span in which the gateway did not hear a sensor."""
        return self.origin >= UNHEARD

    def in_time_order(self) -> "Readings":
        return self[np.argsort(self.time, kind="stable")]


NO_READINGS = Readings.of([], [], [])
