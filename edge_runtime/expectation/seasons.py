"""Tells when a slow change is one that sensors share, so that their baselines may hurry after it.

A sensor that drifts alone gets no such help, and soon alarms. It fails where two begin to drift by chance at once.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from edge_runtime.expectation.relations import Relations
from edge_runtime.expectation.spec import ModelledSensor
from edge_runtime.expectation.tuning import TUNING


class SharedDrift:
    """Arrays have an entry for each member."""

    def __init__(self, members: Sequence[ModelledSensor], relations: Relations, judged: NDArray[np.bool_]) -> None:
        self.drift = np.zeros(len(members))
        """A moving mean of the departures that were learned from."""
        self._relations = relations
        self._enough = max(2, TUNING.drifting_share * judged.sum())
        sways = np.array(
            [
                each.sway * (TUNING.wandering_drift_sways if each.wanders else TUNING.steady_drift_sways)
                for each in members
            ]
        )
        self._limit = np.where(judged & np.array([each.rate > 0 for each in members], bool), sways, np.inf)

    def after_block(self, departure: NDArray) -> NDArray[np.bool_]:
        """Takes a block's mean departures, and marks the members that are in a shared drift."""
        self.drift += TUNING.drift_rate * (departure - self.drift)
        drifts = np.abs(self.drift) > self._limit
        relations = self._relations
        with_a_peer = (drifts[relations.peers] & (relations.peer_gains != 0)).any(axis=1)
        shared = drifts & (with_a_peer | (drifts.sum() >= self._enough))
        return shared | (relations.count_in_cluster(shared[None])[0] > 0)
