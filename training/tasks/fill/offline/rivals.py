"""Rival estimates of each missing cell, from both sides of its gap, as the inputs of the network that weighs them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter1d

from edge_runtime.tasks.fill.features import GapFeatures
from edge_runtime.tasks.fill.kalman import SPANS
from training.models.neighbour_estimate import NeighbourEstimate
from training.models.neighbour_regression import choose_neighbours
from training.models.warp import Warp
from training.tasks.fill.offline.gap_cells import GapCells
from training.tasks.fill.offline.tatd import Decomposition
from training.tasks.fill.smoother import first_guess, smoothed

_QUICK_SPANS = (1, 2)
_MOVERS = 5
_MOVER_ROWS = 4096
_LEAST = np.float32(1e-3)


class _Estimated(NamedTuple):
    """Each is (steps, sensors), and standardised. All but the first have no gaps."""

    standard: NDArray
    expected: NDArray
    spread: NDArray
    """The neighbours' estimate, and its standard deviation."""
    quick: NDArray
    slow: NDArray
    """Smoothed with dynamics that look back a few steps, and many."""
    smoothed: NDArray
    """Their mean."""
    decomposed: NDArray


@dataclass(frozen=True)
class Rivals:
    """Gives the `GapFeatures` of the `wanted` cells of a table of (steps, sensors)."""

    warp: Warp
    decomposition: Decomposition
    groups: Sequence[NDArray[np.intp]]
    clock: NDArray[np.float32]

    def alone(self, value: NDArray, wanted: NDArray[np.bool_], decomposed: bool) -> GapFeatures:
        """The decomposition or the straight line, with nothing to weigh it against. The warp must be linear."""
        standard = self.warp.standard(value)
        cells = GapCells(np.isnan(value), wanted)
        line = np.nan_to_num(cells.line(standard))
        estimate = cells.at(self.decomposition.rebuilt(standard)) if decomposed else line
        return GapFeatures.of(cells.sensor, [estimate, line], np.ones_like(line), cells.to_nearer_end, [])

    def together(self, value: NDArray, wanted: NDArray[np.bool_]) -> GapFeatures:
        missing = np.isnan(value)
        cells = GapCells(missing, wanted)
        tables = self._tables(self.warp.standard(value))
        estimates = self._estimates(value, cells, tables)

        moves = np.abs(np.diff(tables.smoothed, axis=0, prepend=tables.smoothed[:1]))
        recent_moves, usual_moves = (cells.line(uniform_filter1d(moves, span, axis=0)) for span in (7, 97))
        site_moves = uniform_filter1d(moves.mean(1), 3)[cells.row]
        disagreement = np.abs(np.array(estimates, np.float32) - estimates[0]).mean(0)
        unit = 0.5 * disagreement + 0.5 * usual_moves + _LEAST
        sizes = np.array([recent_moves, usual_moves, site_moves, unit, cells.at(tables.spread)])
        context = [
            np.log1p(cells.to_further_end),
            *np.log(sizes.clip(min=0) + _LEAST),
            estimates[0].clip(-8, 8),
            cells.share.clip(0, 1),
            cells.before == cells.after,
            missing.mean(1)[cells.row],
            *self.clock[cells.row].T,
        ]
        return GapFeatures.of(cells.sensor, estimates, unit, cells.to_nearer_end, context)

    def _tables(self, standard: NDArray[np.float32]) -> _Estimated:
        expected, spread, believed = NeighbourEstimate.fit(standard).screen(standard)
        screened = np.where(believed, standard, np.nan)
        quick = first_guess(screened, expected, spread)
        slow = np.empty_like(quick)
        for group in self.groups:
            quick[:, group] = smoothed(quick[:, group], ~believed[:, group], self.clock, _QUICK_SPANS, True, 2)
            slow[:, group] = smoothed(quick[:, group], ~believed[:, group], self.clock, SPANS, False, 1)
        return _Estimated(
            standard, expected, spread, quick, slow, (quick + slow) / 2, self.decomposition.rebuilt(screened)
        )

    def _estimates(self, value: NDArray, cells: GapCells, tables: _Estimated) -> list[NDArray]:
        line = np.nan_to_num(cells.line(tables.standard))
        both = tables.smoothed
        nearby = uniform_filter1d(both, 25, axis=0)
        beyond_the_ends = [np.maximum(cells.before - 1, 0), np.minimum(cells.after + 1, len(value) - 1)]
        return [
            line + cells.off_line(both),
            np.nan_to_num(self.warp.of_cells(cells.line(value), cells.sensor)),
            *(cells.at(table) for table in (tables.quick, tables.slow, tables.decomposed, nearby)),
            *(line + cells.off_line(table) for table in (tables.expected, tables.decomposed)),
            *(both[row, cells.sensor] for row in (cells.before, cells.after, *beyond_the_ends)),
            *(line + slope * cells.off_line(both, mover) for mover, slope in _movers(both, cells.sensor)),
        ]


def _movers(complete: NDArray, sensor: NDArray) -> list[tuple[NDArray, NDArray]]:
    """For each cell's sensor, the few others whose changes best tell its own, and the slope on each."""
    stride = max(1, len(complete) // _MOVER_ROWS)
    moves = complete[2::stride] - complete[:-2:stride]
    size = moves.std(0) + _LEAST
    index, correlation = choose_neighbours(moves / size, _MOVERS)
    slope = correlation[:, 0, 1:] * size[:, None] / size[index]
    return [(index[sensor, n], slope[sensor, n].astype(np.float32)) for n in range(_MOVERS)]
