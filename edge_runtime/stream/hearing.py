"""Which sensors the gateway can hear. Time in which it could not is unknown, and is never taken for stillness."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edge_runtime.data.readings import RESUMED, UNHEARD, Readings


@dataclass(slots=True)
class HearingChange:
    """From `time` on these sensors are unheard, or are heard again."""

    time: int
    row: int
    """The first of the batch's rows that say so."""
    sensors: list[int]
    heard: bool
    session_kept: bool
    """The broker queued for the gateway what was published at QoS 1 or 2. Otherwise every change meanwhile is lost."""


class Hearing:
    """A sensor is unheard from a row of origin UNHEARD until its next row of any other."""

    def __init__(self, sensors: int) -> None:
        self.unheard = np.zeros(sensors, bool)
        self.any_unheard = False
        self.kept = np.full(sensors, np.nan)
        """The value that each unheard sensor had."""

    def changes(self, readings: Readings, previous: NDArray[np.float64], rows: list[int]) -> list[HearingChange]:
        """`rows` must hold every row whose value, or whose `previous`, is NaN."""
        changes: list[HearingChange] = []
        columns = readings.time[rows].tolist(), readings.sensor[rows].tolist(), readings.origin[rows].tolist()
        for row, time, sensor, origin in zip(rows, *columns, strict=True):
            heard = origin != UNHEARD
            if heard != self.unheard[sensor]:
                continue
            self.unheard[sensor] = not heard
            self.kept[sensor] = previous[row]
            last = changes[-1] if changes else None
            if last and (last.time, last.heard, last.session_kept) == (time, heard, origin == RESUMED):
                last.sensors.append(sensor)
            else:
                changes.append(HearingChange(time, row, [sensor], heard, origin == RESUMED))
        self.any_unheard = bool(self.unheard.any())
        return changes


class UnheardSteps:
    """Adds up, for each step and sensor, the time in which the sensor was unheard."""

    def __init__(self, sensors: int, step: int) -> None:
        self.waiting: list[HearingChange] = []
        """Those that lie after the last step that was asked for."""
        self._step = step
        self._unheard = np.zeros(sensors, np.int64)

    def mostly(self, time: NDArray[np.int64]) -> NDArray[np.bool_]:
        """(steps, sensors), for the next steps, which end at `time`: whether more than half of each was unheard."""
        due = [change for change in self.waiting if change.time <= time[-1]]
        if not due:
            return np.repeat(self._unheard[None] > 0, len(time), axis=0)
        self.waiting = self.waiting[len(due) :]
        growth = np.zeros((len(time) + 1, len(self._unheard)), np.int64)
        growth[0] = self._unheard * self._step
        for change in due:
            row = int(time.searchsorted(change.time))
            rest_of_step = min(int(time[row]) - change.time, self._step)
            sign = -1 if change.heard else 1
            growth[row, change.sensors] += sign * rest_of_step
            growth[row + 1, change.sensors] += sign * (self._step - rest_of_step)
            self._unheard[change.sensors] = not change.heard
        return 2 * growth[:-1].cumsum(axis=0) > self._step
