"""Rival estimates of each missing cell, from both sides of its gap, as the inputs of the network that weighs them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter1d

from edge_runtime.tasks.fill.evidence import Clues
from edge_runtime.tasks.fill.tracker import SPANS
from training.models.neighbour_estimate import NeighbourEstimate
from training.models.neighbour_regression import choose_neighbours
from training.models.warp import Warp
from training.tasks.fill.offline.gaps import ends
from training.tasks.fill.offline.tatd import Decomposition
from training.tasks.fill.smoother import first_guess, smoothed

_QUICK_SPANS = (1, 2)
_MOVERS = 5
_MOVER_ROWS = 4096
_LEAST = np.float32(1e-3)


class Cells:
    """Some missing cells, and the known cells at the two ends of their gaps. A gap at an edge has one end twice."""

    def __init__(self, missing: NDArray[np.bool_], wanted: NDArray[np.bool_]) -> None:
        self.row, self.sensor = wanted.nonzero()
        before, after = (side[wanted] for side in ends(missing))
        self.before, self.after = np.where(before < 0, after, before), np.where(after == len(missing), before, after)
        self.before, self.after = self.before.clip(0, len(missing) - 1), self.after.clip(0, len(missing) - 1)
        self.share = ((self.row - self.before) / np.maximum(self.after - self.before, 1)).astype(np.float32)
        self.distances = np.sort(np.abs([self.row - self.before, self.after - self.row]), axis=0)

    def at(self, table: NDArray, sensor: NDArray | None = None) -> NDArray:
        return table[self.row, self.sensor if sensor is None else sensor]

    def line(self, table: NDArray, sensor: NDArray | None = None) -> NDArray:
        """The straight line between the table's values at the ends."""
        sensor = self.sensor if sensor is None else sensor
        first = table[self.before, sensor]
        return first + self.share * (table[self.after, sensor] - first)

    def bulge(self, table: NDArray, sensor: NDArray | None = None) -> NDArray:
        """How far the table departs from that line."""
        return self.at(table, sensor) - self.line(table, sensor)


@dataclass(frozen=True)
class Rivals:
    warp: Warp
    decomposition: Decomposition
    groups: Sequence[NDArray[np.intp]]
    clock: NDArray[np.float32]

    def alone(self, value: NDArray, wanted: NDArray[np.bool_], decomposed: bool) -> Clues:
        """The decomposition or the straight line, with nothing to weigh it against. The warp must be linear."""
        standard, cells = self.warp.standard(value), Cells(np.isnan(value), wanted)
        line = np.nan_to_num(cells.line(standard))
        estimate = cells.at(self.decomposition.rebuilt(standard)) if decomposed else line
        context = np.log1p(cells.distances[:1].T, dtype=np.float32)
        return Clues(cells.sensor, np.column_stack([estimate, line]), np.ones_like(line), context)

    def together(self, value: NDArray, wanted: NDArray[np.bool_]) -> Clues:
        missing, standard = np.isnan(value), self.warp.standard(value)
        cells = Cells(missing, wanted)
        line = np.nan_to_num(cells.line(standard))
        expected, spread, believed = NeighbourEstimate.fit(standard).screen(standard)
        quick = first_guess(np.where(believed, standard, np.nan), expected, spread)
        slow = np.empty_like(quick)
        for group in self.groups:
            quick[:, group] = smoothed(quick[:, group], ~believed[:, group], self.clock, _QUICK_SPANS, True, 2)
            slow[:, group] = smoothed(quick[:, group], ~believed[:, group], self.clock, SPANS, False, 1)
        both = (quick + slow) / 2
        decomposed = self.decomposition.rebuilt(np.where(believed, standard, np.nan))
        nearby = uniform_filter1d(both, 25, axis=0)
        further = [np.maximum(cells.before - 1, 0), np.minimum(cells.after + 1, len(value) - 1)]
        estimates = [
            line + cells.bulge(both),
            np.nan_to_num(self.warp.of_cells(cells.line(value), cells.sensor)),
            *(cells.at(table) for table in (quick, slow, decomposed, nearby)),
            *(line + cells.bulge(table) for table in (expected, decomposed)),
            *(both[row, cells.sensor] for row in (cells.before, cells.after, *further)),
            *(line + slope * cells.bulge(both, mover) for mover, slope in _movers(both, cells.sensor)),
        ]
        moves = np.abs(np.diff(both, axis=0, prepend=both[:1]))
        restless = [cells.line(uniform_filter1d(moves, span, axis=0)) for span in (7, 97)]
        site = uniform_filter1d(moves.mean(1), 3)[cells.row]
        table = np.stack(estimates, 1, dtype=np.float32)
        unit = 0.5 * np.abs(table - table[:, :1]).mean(1) + 0.5 * restless[1] + _LEAST
        sizes = np.log(np.array([*restless, site, unit, cells.at(spread)]).clip(min=0) + _LEAST)
        context = [*np.log1p(cells.distances), *sizes, table[:, 0].clip(-8, 8), cells.share.clip(0, 1)]
        context += [cells.before == cells.after, missing.mean(1)[cells.row], *self.clock[cells.row].T]
        return Clues(cells.sensor, table, unit, np.stack(context, 1, dtype=np.float32))


def _movers(complete: NDArray, sensor: NDArray) -> list[tuple[NDArray, NDArray]]:
    """For each cell's sensor, the few others whose changes best tell its own, and the slope on each."""
    stride = max(1, len(complete) // _MOVER_ROWS)
    moves = complete[2::stride] - complete[:-2:stride]
    size = moves.std(0) + _LEAST
    index, correlation = choose_neighbours(moves / size, _MOVERS)
    slope = correlation[:, 0, 1:] * size[:, None] / size[index]
    return [(index[sensor, n], slope[sensor, n].astype(np.float32)) for n in range(_MOVERS)]
