"""Steps become the rows of evidence that the encoder's windows are cut from."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edge_runtime.bundle.graph import Graph
from edge_runtime.tasks.faults.changes import Moves
from edge_runtime.tasks.faults.spec import CHANNELS, FROZEN, SEEN, Watched

_LARGEST = 1e20


class Rows(NamedTuple):
    channels: NDArray[np.float32]
    """(steps, watched, CHANNELS)"""
    residual: NDArray[np.float32]
    """(steps, watched): each reading less its neighbours' estimate. NaN where it or they are missing."""
    familiar: NDArray[np.float32]
    """1 within the range that the site was trained on, and falling towards 0 as the neighbours leave it."""


class Evidence:
    """Keeps no state, so the live stream, a taught example and training can all pass through it."""

    def __init__(self, neighbours: Graph, watched: Sequence[Watched]) -> None:
        self._neighbours = neighbours
        self.columns = np.array([each.sensor for each in watched])
        self._patience = np.array([each.patience or np.inf for each in watched])

    def rows(self, value: NDArray, moves: Moves, distrusted: NDArray[np.bool_]) -> Rows:
        barred = np.broadcast_to(distrusted.astype(np.float32), value.shape)
        compared, residual, founded, others_repeats = self._neighbours.run(
            value.clip(-_LARGEST, _LARGEST),
            moves.change.clip(-_LARGEST, _LARGEST),
            moves.repeats.astype(np.float32),
            barred,
        )
        repeats = moves.repeats[:, self.columns]
        rows = np.empty((*repeats.shape, CHANNELS), np.float32)
        rows[..., :SEEN] = compared
        rows[..., SEEN] = moves.seen[:, self.columns]
        # When its neighbours came to rest with it, the plant has stopped, not the sensor.
        rows[..., FROZEN] = (repeats >= self._patience) & (2 * others_repeats < repeats)
        return Rows(rows, np.where(founded > 0, residual, np.float32(np.nan)), np.where(founded > 0, founded, 1))
