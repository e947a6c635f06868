"""Carries a silent sensor along with its neighbours, so that the network's windows have no holes."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edge_runtime.stream.holding import newest
from edge_runtime.stream.windows import Windows

_ROUNDS = 3
"""A silent neighbour's move is an estimate too, so the moves are worked out this many times over."""
_THINNING = 5
"""The mean of every fifth recent step is as good as that of all."""


@dataclass(frozen=True)
class BridgeWeights:
    """A linear model of each sensor's move in one step. Rows are sensors, and units are the sensors' own."""

    index: NDArray[np.int64]
    """Each sensor, then its neighbours."""
    on_moves: NDArray[np.float64]
    """Per column of `index`: on that sensor's move in the same step."""
    on_levels: NDArray[np.float64]
    """Per column of `index`: on that sensor's distance from `centre` a step earlier."""
    centre: NDArray[np.float64]
    reach: NDArray[np.float64]
    """An estimate stays this close to the sensor's last reading."""

    @classmethod
    def holding(cls, centre: NDArray[np.float64]) -> "BridgeWeights":
        """Holds the last value, and `centre` until there is one."""
        nothing = np.zeros((len(centre), 1))
        return cls(np.arange(len(centre))[:, None], nothing, nothing, centre, nothing[:, 0])


class Bridge:
    """It fails where the silent sensor does something that no neighbour shows."""

    def __init__(self, weights: BridgeWeights, recent_steps: int) -> None:
        """Sensors drift apart with the seasons. So a silent one is drawn toward where it stood among its neighbours
        in the `recent_steps` before its silence, or with 0 of them, in training.
        """
        count = len(weights.centre)
        self._weights = weights
        self._recent_steps = recent_steps
        self._levels = Windows(max(1, recent_steps) + 1, (count,), 0, np.float64)
        """Readings and estimates, less their `centre`."""
        self._recent_pull = np.zeros(count)
        self._anchor = np.zeros(count)
        self._was_known = np.zeros(count, bool)

    def push(self, value: NDArray[np.float32]) -> NDArray[np.float32]:
        """`value` (steps, sensors) with an estimate for each NaN."""
        weights = self._weights
        levels = self._levels.extend(value - weights.centre)
        kept = len(levels) - len(value)
        filled = levels[kept:]  # a view, so the estimates are remembered too
        known = ~np.isnan(filled)
        was_known = np.concatenate([self._was_known[None], known[:-1]])
        falls_silent = was_known & ~known
        # The jump of a sensor that has just come back is the estimate's error, and tells its neighbours nothing.
        unsure = ~(known & was_known)
        anchor = newest(filled, known, self._anchor)
        lowest = anchor - weights.reach
        highest = anchor + weights.reach
        for row in np.flatnonzero(~known.all(1)).tolist():
            if self._recent_steps and falls_silent[row].any():
                recent = levels[row : row + kept : _THINNING].mean(0)
                np.copyto(self._recent_pull, self._pull(recent), where=falls_silent[row])
            before = levels[kept + row - 1]
            pull = self._pull(before) - self._recent_pull
            move = np.where(unsure[row], 0, filled[row] - before)
            for _ in range(_ROUNDS):
                np.copyto(move, pull + np.vecdot(weights.on_moves, move[weights.index]), where=unsure[row])
            np.copyto(filled[row], np.minimum(np.maximum(before + move, lowest[row]), highest[row]), where=~known[row])
        self._anchor = anchor[-1].copy()
        self._was_known = known[-1].copy()
        return (filled + weights.centre).astype(np.float32)

    def _pull(self, level: NDArray[np.float64]) -> NDArray[np.float64]:
        """The move that the distances between the sensors' levels ask of each."""
        return np.vecdot(self._weights.on_levels, level[self._weights.index])
