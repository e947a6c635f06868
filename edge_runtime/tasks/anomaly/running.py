"""Running quantities over steps, which come out the same however the steps are cut into batches."""

import numpy as np
from numpy.typing import DTypeLike, NDArray

from edge_runtime.stream.windows import Windows
from edge_runtime.times import NEVER

BLOCKS = 16
_LEAST_BLOCKS = 5
RELEASE = 0.75
"""An alarm that has reached 1 holds until its score falls below this."""


class Totals:
    """Running totals of whole numbers. They wrap around, and a difference between two is still exact."""

    def __init__(self, reach: int, columns: int, dtype: DTypeLike = np.int64) -> None:
        self.reach = reach
        self._rows = Windows(reach + 1, (columns,), 0, dtype)
        self._total = np.zeros(columns, dtype)

    def extend(self, rows: NDArray) -> NDArray:
        """The totals at the `reach` rows before these, and then at these."""
        totals = rows.cumsum(axis=0, dtype=self._total.dtype) + self._total
        self._total = totals[-1].copy()
        return self._rows.extend(totals)


class Latest:
    """When each column's flag was last set."""

    def __init__(self, columns: int) -> None:
        self._instant = np.full(columns, -NEVER)

    def since(self, time: NDArray[np.int64], flags: NDArray[np.bool_]) -> NDArray[np.int64]:
        """`time` never falls. It is one clock, or a clock for each column."""
        clock = time if time.ndim == 2 else time[:, None]
        latest = np.where(flags, clock, self._instant)
        if len(latest) > 1:
            np.maximum.accumulate(latest, axis=0, out=latest)
        self._instant = latest[-1].copy()
        return clock - latest


class Latch:
    """Hysteresis on scores: on at 1, and off below RELEASE. NaN changes nothing."""

    def __init__(self, columns: int) -> None:
        self._latest = Latest(2 * columns)

    def holds(self, time: NDArray[np.int64], score: NDArray) -> NDArray[np.bool_]:
        since = self._latest.since(time, np.concatenate([score >= 1, score < RELEASE], axis=1))
        return since[:, : score.shape[1]] < since[:, score.shape[1] :]


class Baseline:
    """Each column's median over the last BLOCKS blocks of time, so that a level that lasts half of them is accepted.

    Blocks from before the first row count as `usual`, which also stands in where too few blocks hold data.
    """

    def __init__(self, usual: NDArray, block: int) -> None:
        self._usual = self._level = usual.astype(np.float64)
        self._block = block
        self._number: int | None = None
        self._means = np.tile(self._usual, (BLOCKS, 1))
        self._sum, self._count = np.zeros((2, len(usual)))

    def at(self, time: NDArray[np.int64], value: NDArray) -> NDArray[np.float64]:
        """The level in force at each row, which only earlier blocks decide. `value` is NaN where missing."""
        if not self._block:
            return np.broadcast_to(self._level, value.shape)
        levels, numbers, known = np.empty(value.shape), time // self._block, value == value
        value, start = np.where(known, value, 0), 0
        while start < len(time):
            self._turn_to(int(numbers[start]))
            rows = slice(start, start := int(numbers.searchsorted(numbers[start], side="right")))
            levels[rows] = self._level
            self._sum += value[rows].sum(axis=0)
            self._count += known[rows].sum(axis=0)
        return levels

    def _turn_to(self, number: int) -> None:
        if self._number is not None and number != self._number:
            mean = self._sum / np.where(self._count, self._count, np.nan)
            skipped = np.full((min(number - self._number - 1, BLOCKS), len(mean)), np.nan)
            self._means = np.concatenate([self._means, mean[None], skipped])[-BLOCKS:]
            self._sum, self._count = np.zeros((2, len(mean)))
            ranked, count = np.sort(self._means, axis=0), np.isfinite(self._means).sum(axis=0)
            median = np.take_along_axis(ranked, np.stack([(count - 1) // 2, count // 2]), axis=0).mean(axis=0)
            self._level = np.where(count >= _LEAST_BLOCKS, median, self._usual)
        self._number = number
