"""A counter is judged by how fast it rises. A lost report, an outage or a reset must not pass for a change of pace."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from edge_runtime.data.sensors import Sensor
from edge_runtime.stream.holding import carry_back, newest
from edge_runtime.stream.steps import Steps
from edge_runtime.times import SECOND


class Rises:
    """How much each reading of a counter adds. One that falls was reset or misread, and adds nothing.

    Which it was shows later. A meter that was reset climbs past its old total bit by bit, and one that was misread
    leaps back to it. Of that leap, only what exceeds the old total was used.
    """

    def __init__(self, sensors: int) -> None:
        self._last = np.full(sensors, np.nan)
        self._before_fall = np.full(sensors, np.nan)
        self._after_fall = np.full(sensors, np.nan)
        self._least_leap = np.full(sensors, np.inf)

    def of(self, sensor: NDArray[np.int32], total: NDArray[np.float64]) -> NDArray[np.float64]:
        previous = carry_back(sensor, total, self._last)
        rise = np.nan_to_num(total - previous)
        least_leap = self._least_leap.copy()
        np.minimum.at(least_leap, sensor[rise < 0], -rise[rise < 0] / 2)
        for row in np.flatnonzero((rise < 0) | (rise > least_leap[sensor])).tolist():
            index = sensor[row]
            if rise[row] < 0:
                sinks_further = previous[row] == self._after_fall[index]
                if not sinks_further:
                    self._before_fall[index] = previous[row]
                    self._least_leap[index] = -rise[row] / 2
                self._after_fall[index] = total[row]
                rise[row] = 0
            elif rise[row] > self._least_leap[index]:
                if previous[row] < self._before_fall[index]:
                    rise[row] = max(0.0, total[row] - self._before_fall[index])
                self._after_fall[index] = np.nan
                self._least_leap[index] = np.inf
        return rise


class Rates:
    """Turns the rises of counters into rises per step."""

    def __init__(self, sensors: Sequence[Sensor], step: float) -> None:
        self._columns = np.flatnonzero([sensor.kind == "counter" for sensor in sensors])
        period = np.array([sensor.period or 0 for sensor in sensors])[self._columns]
        self._step = step
        self._periodic = period > 0
        self._soonest = np.maximum(period, step) / 2
        self._heard = np.full(len(period), -np.inf)
        self._missing = np.ones(len(period), bool)
        self._fell = np.zeros(len(period), bool)
        self._was_untimed = np.zeros(len(period), bool)
        self._rate = np.full(len(period), np.nan)

    def of(self, steps: Steps, untimed: NDArray[np.bool_]) -> Steps:
        """The steps with each counter's rise spread over the time that it took, and held until the next is known.

        `untimed` is shaped as the steps. It marks the reports that may have been made some time before they came.
        """
        if not len(self._columns):
            return steps
        rise, age, changes = (each[:, self._columns] for each in (steps.last, steps.age, steps.changes))
        heard = np.vstack([self._heard, steps.time[:, None] / SECOND - age])
        missing = np.vstack([self._missing, np.isnan(steps.value[:, self._columns])])
        # No report from a counter that reports on change means no rise, unless it was missing or unheard.
        untimed = untimed[:, self._columns]
        spread = self._periodic | missing[:-1] | untimed
        took = np.where(spread, np.maximum(np.nan_to_num(heard[1:]) - heard[:-1], self._soonest), self._step)
        reported = age < self._step
        falls = (changes > 0) & (rise == 0)
        fell = np.vstack([self._fell, newest(falls & ~missing[:-1], reported, self._fell)])
        was_untimed = np.vstack([self._was_untimed, newest(untimed, reported, self._was_untimed)])
        # Nobody knows how long the first rise after a fall took, or the first after a report of unknown age.
        doubtful = reported & (falls | fell[:-1] | (was_untimed[:-1] & ~untimed & self._periodic))
        known = np.where(spread, reported & np.isfinite(heard[:-1]), ~missing[1:]) & ~doubtful
        rate = newest(rise * self._step / took, known, self._rate)
        self._heard = heard[-1].copy()
        self._missing = missing[-1].copy()
        self._fell = fell[-1].copy()
        self._was_untimed = was_untimed[-1].copy()
        self._rate = rate[-1].copy()
        value = steps.value.copy()
        last = steps.last.copy()
        value[:, self._columns] = np.where(missing[1:], np.nan, rate)
        last[:, self._columns] = rate
        return replace(steps, value=value, last=last)
