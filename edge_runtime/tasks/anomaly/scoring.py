"""The deviations of a sensor's checks become its score, and scores become the field `alarm`."""

import numpy as np
from numpy.typing import NDArray

from edge_runtime.stream.running import Latest
from edge_runtime.tasks.anomaly.checks import Checks
from edge_runtime.tasks.anomaly.spec import ABOUT_TIME, RELEASE, Kind, Spec
from edge_runtime.tasks.anomaly.tuning import TUNING
from edge_runtime.times import MINUTE

_STAND_ALONE = (Kind.SHAPE, Kind.NOISE, *ABOUT_TIME)
"""No other kind of check sees what these see."""


class SensorScores:
    """A sensor's score is the mean of its two highest kinds of check, as chance seldom raises both.

    It fails on a mild fault that only one of the overlapping kinds can see, which must go further to alarm.
    """

    def __init__(self, spec: Spec, checks: Checks) -> None:
        cell = checks.column * len(Kind) + checks.kind
        self._starts = np.flatnonzero(np.diff(cell, prepend=-1))
        self._cells = cell[self._starts]
        self._columns = len(checks.sensors)
        self._alone = np.isin(list(Kind), _STAND_ALONE) | (not spec.corroborated)
        self._gain = TUNING.corroborated_gain * spec.corroborated

    def of(self, deviation: NDArray) -> NDArray[np.float64]:
        """(rows, channels) to (rows, columns)."""
        table = np.zeros((len(deviation), self._columns * len(Kind)), np.float32)
        table[:, self._cells] = np.maximum.reduceat(np.abs(deviation), self._starts, axis=1)
        by_kind = table.reshape(len(deviation), self._columns, len(Kind))
        alone = (by_kind * self._alone).max(axis=2)
        by_kind.sort(axis=2)
        corroborated = (by_kind[..., -1] + by_kind[..., -2]) * (self._gain / 2)
        return np.maximum(alone, corroborated).astype(float).round(3)


class AlarmLatch:
    """Keeps an alarm on through a short dip, so that it does not flicker."""

    def __init__(self, groups: int, step: int) -> None:
        self._reached = Latest(groups)
        self._released = Latest(groups)
        self._held = Latest(groups)
        self._longest_hold = TUNING.hold_steps * step
        self._linger = min(TUNING.linger_steps * step, TUNING.linger_minutes * MINUTE)

    def push(self, time: NDArray[np.int64], score: NDArray) -> NDArray[np.bool_]:
        """Marks the cells of (rows, groups) scores that are in alarm. NaN changes nothing."""
        since_reached = self._reached.since(time, score >= 1)
        since_released = self._released.since(time, score < RELEASE)
        held = (since_reached < since_released) & (since_reached <= self._longest_hold)
        return self._held.since(time, held) <= self._linger
