"""A counter is judged by how fast it rises. A lost report, an outage or a reset must not pass for a change of pace."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from edge_runtime.data.sensors import Sensor
from edge_runtime.stream.holding import newest
from edge_runtime.stream.steps import Steps
from edge_runtime.times import SECOND


class Rates:
    def __init__(self, sensors: Sequence[Sensor], step: float) -> None:
        self._columns = np.flatnonzero([sensor.kind == "counter" for sensor in sensors])
        period, count = np.array([sensor.period or 0 for sensor in sensors])[self._columns], len(self._columns)
        self._step, self._periodic, self._soonest = step, period > 0, np.maximum(period, step) / 2
        self._heard, self._missing, self._rate = np.full(count, -np.inf), np.ones(count, bool), np.full(count, np.nan)

    def of(self, steps: Steps) -> Steps:
        """The steps with each counter's rise spread over the time that it took, and held until the next is known."""
        if not len(self._columns):
            return steps
        rise, age, changes = (each[:, self._columns] for each in (steps.last, steps.age, steps.changes))
        heard = np.vstack([self._heard, steps.time[:, None] / SECOND - age])
        missing = np.vstack([self._missing, np.isnan(steps.value[:, self._columns])])
        # No report from a counter that reports on change means no rise, unless it was missing.
        spread = self._periodic | missing[:-1]
        took = np.where(spread, np.maximum(np.nan_to_num(heard[1:]) - heard[:-1], self._soonest), self._step)
        was_reset = (changes > 0) & (rise == 0)
        known = np.where(spread, (age < self._step) & np.isfinite(heard[:-1]), ~missing[1:]) & ~was_reset
        rate = newest(rise * self._step / took, known, self._rate)
        self._heard, self._missing, self._rate = heard[-1].copy(), missing[-1].copy(), rate[-1].copy()
        value, last = steps.value.copy(), steps.last.copy()
        value[:, self._columns], last[:, self._columns] = np.where(missing[1:], np.nan, rate), rate
        return replace(steps, value=value, last=last)
