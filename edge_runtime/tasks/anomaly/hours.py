"""Learns at which hours each sensor is restless, so that the sun on a room at noon does not make it deaf at night.

It fails on a sensor whose restless hours move suddenly, which may alarm for a few days.
"""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from edge_runtime.tasks.anomaly.checks import Checks
from edge_runtime.tasks.anomaly.spec import Kind, Spec
from edge_runtime.tasks.anomaly.tuning import TUNING
from edge_runtime.times import DAY, HOUR, micros

HOURS = 24
_FOLLOW_THE_HOUR = (Kind.RELATION, Kind.SURPRISE, Kind.UNREST, Kind.CHANGE)
"""The other kinds measure the weather, or the last day as a whole."""
_APART = np.abs((np.arange(HOURS)[:, None] - np.arange(HOURS) + HOURS // 2) % HOURS - HOURS // 2)
"""(hours, hours): the shorter way round the clock."""


class RestlessHours:
    """Arrays are (hours of the day, columns)."""

    def __init__(self, spec: Spec, checks: Checks, step: int) -> None:
        self._checks = checks
        self._adapts = spec.accept_after > 0 and step <= HOUR and micros(spec.day) > DAY / 2
        self._follows_the_hour = np.isin(checks.kind, _FOLLOW_THE_HOUR)
        self._gain = TUNING.hours_rate * step / HOUR
        self._smoothing = np.exp(-0.5 * (_APART / TUNING.hours_width) ** 2)
        self.unrest = np.full((HOURS, len(checks.sensors)), TUNING.trained_unrest**2)
        """A moving mean of the square of the sensor's highest deviation."""
        self.pending = np.zeros(self.unrest.shape)
        """What the open block will add to that."""
        self._refresh()

    def weighed(self, clock: NDArray[np.int64], deviation: NDArray, thresholds: NDArray) -> NDArray[np.float32]:
        """(rows, channels) deviations count for more at calm hours, but never pass a trained threshold by it."""
        if not self._adapts:
            return deviation
        share = self._share[clock // HOUR % HOURS][:, self._checks.column]
        least = np.minimum(1 / np.where(deviation < 0, thresholds[1], thresholds[0]), 1)
        return deviation / np.where(self._checks.about_time, 1, np.maximum(share, least))

    def observe(
        self, clock: NDArray[np.int64], deviation: NDArray, judged: NDArray[np.bool_], alarmed: NDArray
    ) -> None:
        """As `Habituation.observe`."""
        if self._adapts:
            hour = clock // HOUR % HOURS
            telling = judged & self._follows_the_hour
            highest = np.maximum.reduceat(np.abs(deviation) * telling, self._checks.starts, axis=1)
            healthy = np.logical_or.reduceat(telling, self._checks.starts, axis=1) & ~alarmed
            np.add.at(self.pending, hour, healthy * (highest**2 - self.unrest[hour]))

    def end_block(self) -> None:
        self.unrest += self._gain * self.pending
        self.pending[:] = 0
        self._refresh()

    def saved(self, column: int) -> bytes:
        return np.stack([self.unrest[:, column], self.pending[:, column]], dtype=np.float32).tobytes()

    def restore(self, by_column: Mapping[int, bytes]) -> None:
        for column, saved in by_column.items():
            self.unrest[:, column], self.pending[:, column] = np.frombuffer(saved, np.float32).reshape(2, HOURS)
        self._refresh()

    def _refresh(self) -> None:
        """Works out each hour's unrest as a share of the most restless hour's."""
        smooth = self._smoothing @ self.unrest + 1e-9
        self._share = np.sqrt(smooth / smooth.max(axis=0)).astype(np.float32)
