"""Finds sensors whose live readings have fewer decimals than those that were trained on."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from edge_runtime.expectation.spec import ModelledSensor
from edge_runtime.stream.running import Latest, Totals

_GRIDS = 4
"""The powers of ten that are tried, downwards from the largest that is under the sensor's scale."""
_CONVINCING = 8
"""This many changed readings in a row, all on a grid, are no chance."""
_FLOAT32_STEP = 2e-7


class Rounding:
    """Rounding that training never saw would look like a relation that has broken for good."""

    def __init__(self, members: Sequence[ModelledSensor]) -> None:
        scale = np.array([each.scale for each in members])
        trained = np.array([each.resolution or np.inf for each in members])
        size = np.abs([each.centre for each in members]) + 4 * scale
        grids = 10.0 ** (np.floor(np.log10(scale)) - np.arange(_GRIDS)[:, None])  # (grids, members)
        possible = (grids > 3 * trained) & (grids > 20 * _FLOAT32_STEP * size)
        self._member = np.nonzero(possible)[1]
        self._grid = grids[possible]
        self._standard_grid = self._grid / scale[self._member]
        self._changes = Totals(0, len(self._grid))
        self._off_grid = Latest(len(self._grid))

    def push(self, value: NDArray, change: NDArray) -> NDArray[np.float64] | None:
        """For (rows, members) readings and changes: the standard size of each one's new rounding, if any has one."""
        if not len(self._grid):
            return None
        reading = value[:, self._member]
        tells = (change[:, self._member] != 0) & (np.abs(reading) > 0)
        counts = reading / self._grid
        off_grid = tells & (np.abs(counts - counts.round()) > 0.05)
        changes = self._changes.extend(tells)
        rounded = (self._off_grid.since(changes, off_grid) >= _CONVINCING) & (changes > 0)
        if not rounded.any():
            return None
        size = np.zeros(value.shape)
        np.maximum.at(size.T, self._member, (rounded * self._standard_grid).T)
        return size
