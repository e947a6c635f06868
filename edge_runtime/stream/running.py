"""Running quantities over steps, which come out the same however the steps are cut into batches."""

import numpy as np
from numpy.typing import DTypeLike, NDArray

from edge_runtime.stream.windows import Windows
from edge_runtime.times import NEVER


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
        self.instant = np.full(columns, -NEVER)

    def since(self, time: NDArray[np.int64], flags: NDArray[np.bool_]) -> NDArray[np.int64]:
        """`time` never falls. It is one clock, or a clock for each column."""
        clock = time if time.ndim == 2 else time[:, None]
        latest = np.where(flags, clock, self.instant)
        if len(latest) > 1:
            np.maximum.accumulate(latest, axis=0, out=latest)
        self.instant = latest[-1].copy()
        return clock - latest
