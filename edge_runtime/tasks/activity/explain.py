"""Which sensors decided an activity: those without which its score falls the most."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from edge_runtime.tasks.activity.snapshots import Snapshots

_NAMED = 3
_TRIED = 4
"""The latest to fire of the discrete sensors, and as many of the others. Each costs a run of the graph."""
_LEAST_FALL = 0.005
_LEAST_SHARE_OF_LARGEST_FALL = 0.2


class ActivityExplainer:
    """Masks recent sensors one at a time. It misses a sensor that decided by having been quiet for long."""

    def __init__(self, names: Sequence[str], discrete: Sequence[bool]) -> None:
        self._names = names
        groups = np.flatnonzero(discrete), np.flatnonzero(np.logical_not(discrete))
        self._groups = [group for group in groups if len(group)]

    def deciders(
        self, snapshots: Snapshots, labels: list[int], scores: list[float], score: Callable[[Snapshots], NDArray]
    ) -> list[tuple[str, ...]]:
        """For each snapshot, given its label and that label's score. `score` runs the graph."""
        tried = np.concatenate([self._latest(snapshots, group) for group in self._groups], axis=1)  # (moments, n)
        rows = np.arange(len(labels)).repeat(tried.shape[1])
        masked = score(snapshots.without(rows, tried.ravel()))[np.arange(len(rows)), np.array(labels)[rows]]
        falls = np.array(scores)[:, None] - masked.reshape(tried.shape)
        return list(map(self._weightiest, tried.tolist(), falls.tolist()))

    def _latest(self, snapshots: Snapshots, group: NDArray[np.intp]) -> NDArray[np.intp]:
        fired = snapshots.stamps[:, group, 0]
        return group[(-fired).argsort(axis=1, kind="stable")[:, :_TRIED]]

    def _weightiest(self, sensors: list[int], falls: list[float]) -> tuple[str, ...]:
        least = max(_LEAST_FALL, _LEAST_SHARE_OF_LARGEST_FALL * max(falls))
        ranked = sorted(zip(falls, sensors, strict=True), reverse=True)[:_NAMED]
        # Where several sensors agree, none is missed alone. Then it was the latest event that tipped the balance.
        return tuple(self._names[sensor] for fall, sensor in ranked if fall >= least) or (self._names[sensors[0]],)
