"""When each sensor passes its `max_age`. Only the time in which the gateway could hear it counts."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from edge_runtime.data.readings import EXPIRED, NO_READINGS, UNHEARD, Readings
from edge_runtime.data.sensors import Sensor
from edge_runtime.stream.holding import carry_back
from edge_runtime.times import NEVER, micros

_PASSED = NEVER
_PAUSED = NEVER - 1
_AGELESS = NEVER // 2


class Deadlines:
    """Each reading puts its sensor's deadline off. While the sensor is unheard, the time that is left is kept."""

    def __init__(self, sensors: Sequence[Sensor]) -> None:
        self.max_age = np.array([micros(each.max_age) if each.max_age else _AGELESS for each in sensors], np.int64)
        self.at = np.full(len(sensors), _PASSED)
        self.none_until = NEVER
        """No deadline is earlier than this."""
        self._shortest_age = int(self.max_age.min(initial=_AGELESS))
        self._left = self.max_age.copy()

    def start(self, time: int) -> None:
        """A sensor that never reports expires `max_age` after the stream's first moment."""
        self.at[:] = time + self.max_age
        self.none_until = time + self._shortest_age

    def earliest(self) -> int:
        return int(self.at.min(initial=NEVER))

    def quiet_for(self, now: int) -> NDArray[np.int64]:
        """The heard time since each sensor's last reading, up to its `max_age`."""
        left = np.where(self.at == _PAUSED, self._left, self.at - now)
        has_passed = (self.at == _PASSED) | (left == _PASSED)
        return np.where(has_passed, self.max_age, (self.max_age - left).clip(0, self.max_age))

    def take_over(self, quiet_for: NDArray[np.int64]) -> None:
        """For a stream in which every sensor is unheard."""
        self._left = (self.max_age - quiet_for).clip(min=0)

    def follow(self, readings: Readings, own_time: NDArray[np.int64], marks: list[int], now: int) -> Readings:
        """Takes readings in time order, and gives a NaN for each deadline that passed before `now`.

        `marks` are the rows that start or end an unheard span.
        """
        renewed = readings.time + self.max_age[readings.sensor]
        if marks:
            self._pause_and_resume(readings, own_time, marks, renewed)
        elif now <= self.none_until:
            self.at[readings.sensor] = renewed
            return NO_READINGS
        due = carry_back(readings.sensor, renewed, self.at)
        overdue = due < readings.time
        still_silent = np.flatnonzero(self.at < now)
        time = np.concatenate([due[overdue], self.at[still_silent]])
        sensor = np.concatenate([readings.sensor[overdue], still_silent])
        self.at[still_silent] = _PASSED
        self.none_until = min(self.earliest(), now + self._shortest_age)
        expiries = Readings.of(time, sensor, np.full(len(time), np.nan), np.full(len(time), EXPIRED))
        return expiries[np.lexsort((sensor, time))]

    def _pause_and_resume(
        self, readings: Readings, own_time: NDArray[np.int64], marks: list[int], renewed: NDArray[np.int64]
    ) -> None:
        """Sets `renewed` at the marks. A span's own start may be earlier than the moment at which it was noticed."""
        row_before = carry_back(readings.sensor, np.arange(len(readings)), np.full(len(self.at), -1))
        for row in marks:
            sensor = readings.sensor[row]
            time = int(readings.time[row])
            deadline = int(self.at[sensor] if row_before[row] < 0 else renewed[row_before[row]])
            if deadline < time:
                deadline = _PASSED
            if readings.origin[row] == UNHEARD:
                if deadline == _PASSED:
                    self._left[sensor] = _PASSED
                elif deadline != _PAUSED:
                    self._left[sensor] = min(deadline - own_time[row], self.max_age[sensor])
                renewed[row] = _PAUSED
            else:
                renewed[row] = min(time + int(self._left[sensor]), _PASSED) if deadline == _PAUSED else deadline
