"""Which sensors decided an activity: those without which its score falls the most."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from edge_runtime.tasks.activity.traces import Moments

NAMED = 3
_TRIED = 8
"""Of the sensors that pace the event clocks, and as many of the others. Each costs a run of the graph."""
_LEAST_FALL, _LEAST_SHARE = 0.005, 0.2


class Explainer:
    def __init__(self, names: Sequence[str], paces: Sequence[bool], tried: int = _TRIED) -> None:
        self._names, self._tried = names, tried
        groups = np.flatnonzero(paces), np.flatnonzero(np.logical_not(paces))
        self._groups = [group for group in groups if len(group)]

    def deciders(
        self, moments: Moments, labels: list[int], scores: list[float], score: Callable[[Moments], NDArray]
    ) -> list[tuple[str, ...]]:
        """For each moment, given its label and that label's score. `score` runs the graph."""
        tried = np.concatenate([self._latest(moments, group) for group in self._groups], axis=1)
        rows = np.arange(len(labels)).repeat(tried.shape[1])
        masked = score(moments.without(rows, tried.ravel()))[np.arange(len(rows)), np.array(labels)[rows]]
        return [
            self._weightiest(sensors, [whole - each for each in without])
            for sensors, whole, without in zip(
                tried.tolist(), scores, masked.reshape(tried.shape).tolist(), strict=True
            )
        ]

    def _latest(self, moments: Moments, group: NDArray[np.intp]) -> NDArray[np.intp]:
        fired = moments.stamps[:, group, 0]
        return group[(-fired).argsort(axis=1, kind="stable")[:, : self._tried]]

    def _weightiest(self, sensors: list[int], falls: list[float]) -> tuple[str, ...]:
        least = max(_LEAST_FALL, _LEAST_SHARE * max(falls))
        ranked = sorted(zip(falls, sensors, strict=True), reverse=True)[:NAMED]
        # Where several sensors agree, none is missed alone. Then it was the latest event that tipped the balance.
        return tuple(self._names[sensor] for fall, sensor in ranked if fall >= least) or (self._names[sensors[0]],)
