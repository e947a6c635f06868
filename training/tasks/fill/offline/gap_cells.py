"""Missing cells of a table, with the known cells at the ends of their gaps."""

import numpy as np
from numpy.typing import NDArray


class GapCells:
    """Each array has an entry for each wanted cell. A gap at the table's edge has its one end twice."""

    def __init__(self, missing: NDArray[np.bool_], wanted: NDArray[np.bool_]) -> None:
        rows = len(missing)
        self.row, self.sensor = wanted.nonzero()
        numbers = np.arange(rows, dtype=np.int32)[:, None]
        before = np.maximum.accumulate(np.where(missing, np.int32(-1), numbers), axis=0)[wanted]
        after = np.minimum.accumulate(np.where(missing, np.int32(rows), numbers)[::-1], axis=0)[::-1][wanted]
        self.before = np.where(before < 0, after, before).clip(0, rows - 1)
        self.after = np.where(after == rows, before, after).clip(0, rows - 1)
        self.share = ((self.row - self.before) / np.maximum(self.after - self.before, 1)).astype(np.float32)
        """How far through its gap each cell is."""
        self.to_nearer_end, self.to_further_end = np.sort(np.abs([self.row - self.before, self.after - self.row]), 0)

    def at(self, table: NDArray, sensor: NDArray | None = None) -> NDArray:
        return table[self.row, self.sensor if sensor is None else sensor]

    def line(self, table: NDArray, sensor: NDArray | None = None) -> NDArray:
        """The straight line between the table's values at the ends."""
        sensor = self.sensor if sensor is None else sensor
        first = table[self.before, sensor]
        return first + self.share * (table[self.after, sensor] - first)

    def off_line(self, table: NDArray, sensor: NDArray | None = None) -> NDArray:
        """How far the table departs from that line."""
        return self.at(table, sensor) - self.line(table, sensor)
