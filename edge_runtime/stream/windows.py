"""Fixed-length windows over rows that arrive in batches of any size."""

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import DTypeLike, NDArray


class Windows:
    """Keeps the last `length - 1` rows, so that every new row ends a full window. Rows before the first are `fill`."""

    def __init__(
        self, length: int, row_shape: tuple[int, ...], fill: float = np.nan, dtype: DTypeLike = np.float32
    ) -> None:
        self.length = length
        self._rows = np.full((length - 1, *row_shape), fill, dtype)
        self._end = length - 1

    def extend(self, rows: NDArray) -> NDArray:
        """The `length - 1` rows before `rows`, and then `rows`. The view stays valid after later calls."""
        kept = self.length - 1
        if self._end + len(rows) > len(self._rows):
            # Spare room makes appending one row cost one row, however long the window.
            room = np.empty((kept + max(len(rows), kept // 4, 8), *self._rows.shape[1:]), self._rows.dtype)
            room[:kept] = self._rows[self._end - kept : self._end]
            self._rows = room
            self._end = kept
        start = self._end
        self._end = self._end + len(rows)
        self._rows[start : self._end] = rows
        return self._rows[start - kept : self._end]

    def push(self, rows: NDArray) -> NDArray:
        """A read-only view shaped (len(rows), length, *row_shape), oldest row first."""
        span = self.extend(rows)
        shape = (len(rows), self.length, *span.shape[1:])
        return as_strided(span, shape, (span.strides[0], *span.strides), writeable=False)
