"""Carries a silent sensor along with its neighbours, so that the network's windows have no holes."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edge_runtime.stream.holding import newest

_ROUNDS = 3
"""A silent neighbour's move is an estimate too, so the moves are worked out this many times over."""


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

    def __init__(self, weights: BridgeWeights) -> None:
        self._weights = weights
        self._level = np.array(weights.centre)
        self._anchor = np.array(weights.centre)
        self._was_known = np.zeros(len(weights.centre), bool)

    def push(self, value: NDArray[np.float32]) -> NDArray[np.float32]:
        """`value` (steps, sensors) with an estimate for each NaN."""
        weights = self._weights
        filled = value.astype(np.float64)
        known = ~np.isnan(filled)
        # The jump of a sensor that has just come back is the estimate's error, and tells its neighbours nothing.
        unsure = ~(known & np.concatenate([self._was_known[None], known[:-1]]))
        anchor = newest(filled, known, self._anchor)
        lowest, highest = anchor - weights.reach, anchor + weights.reach
        for row in np.flatnonzero(~known.all(1)).tolist():
            before = filled[row - 1] if row else self._level
            pull = np.vecdot(weights.on_levels, (before - weights.centre)[weights.index])
            move = np.where(unsure[row], 0, filled[row] - before)
            for _ in range(_ROUNDS):
                np.copyto(move, pull + np.vecdot(weights.on_moves, move[weights.index]), where=unsure[row])
            np.copyto(filled[row], np.minimum(np.maximum(before + move, lowest[row]), highest[row]), where=~known[row])
        self._level = filled[-1].copy()
        self._anchor = anchor[-1].copy()
        self._was_known = known[-1].copy()
        return filled.astype(np.float32)
