"""The shape of a history file, kept so that `kith fill` can write the same shape."""

from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray


@dataclass(frozen=True)
class Layout:
    wide: bool = False
    header: tuple[str, ...] = ("time", "sensor", "value")
    order: tuple[int, ...] = (0, 1, 2)
    """Where the time stands in `header`, and in a long table the sensor and the value."""
    separator: str = ","
    decimal_comma: bool = False
    zone: str | None = None
    """The zone of times that were written without one."""
    times: NDArray[np.int64] = field(default_factory=lambda: np.zeros(0, np.int64))
    """Of a wide table's rows, empty ones included."""
    cells: tuple[pl.Series, ...] = ()
    """A wide table's columns as they were read."""
    sensors: tuple[str | None, ...] = ()
    """The sensor in each column of a wide table."""

    @staticmethod
    def joined(parts: "list[Layout]") -> "Layout":
        """Wide tables with the same columns make one; any other mix is long."""
        first = parts[0]
        if any((part.header, part.decimal_comma) != (first.header, first.decimal_comma) for part in parts):
            return Layout()
        if not first.wide or len(parts) == 1:
            return first
        columns = zip(*(part.cells for part in parts), strict=True)
        cells = tuple(pl.concat([piece.cast(pl.String) for piece in pieces]) for pieces in columns)
        times, rows = np.unique(np.concatenate([part.times for part in parts]), return_index=True)
        return replace(first, times=times, cells=tuple(column.gather(rows) for column in cells))
