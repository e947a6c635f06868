"""What keeps happening stops alarming, so that thresholds follow the seasons with no retraining.

A series is one kind of check on one measurement. Its threshold rises to a margin above the third highest of its daily
peaks in the last two weeks. It never falls below the trained one, and nothing gross is ever got used to.
"""

import numpy as np
from numpy.typing import NDArray

from edge_runtime.tasks.anomaly.running import BLOCKS
from edge_runtime.tasks.anomaly.spec import Spec

DAYS = 14
_RECURRING = 3
_GROSS = 6.0


def day_of(spec: Spec) -> int:
    """The steps in a "day", which is half the time after which a level is accepted. 0 if none ever is."""
    return spec.block * BLOCKS // 4


class Habituation:
    def __init__(self, spec: Spec, step: int, adapts: NDArray[np.bool_]) -> None:
        self.day = day_of(spec) * step
        self._margin = spec.margin * adapts
        self._peaks = np.zeros((DAYS + 1, len(adapts)), np.float32)  # today's are last
        self._today: int | None = None
        self._raised = np.ones(len(adapts), np.float32)

    def raised(self, instant: int) -> NDArray[np.float32]:
        """The factor on each series' threshold, all through the day that holds `instant`."""
        today = instant // self.day if self.day else 0
        if self._today is not None and today != self._today:
            passed = min(today - self._today, len(self._peaks))
            self._peaks = np.concatenate([self._peaks[passed:], np.zeros_like(self._peaks[:passed])])
            recurring = np.sort(self._peaks[:-1] * (self._peaks[:-1] <= _GROSS), axis=0)[-_RECURRING]
            self._raised = (self._margin * recurring).clip(1, _GROSS).astype(np.float32)
        self._today = today
        return self._raised

    def observe(self, series: NDArray) -> None:
        """(rows, series) deviations of the day last asked about, against the trained thresholds."""
        np.maximum(self._peaks[-1], series.max(axis=0), out=self._peaks[-1])
