"""How long each measurement has kept one value while the others moved on.

This is how a flat battery shows in a sensor that reports on change. Time counts as far as the other sensors changed in
it, so a calm night, a stopped plant and a cut link all count for little.

It fails on a sensor that may rightly rest for days, and on one that dies at a value where it may rest.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from edge_runtime.expectation.spec import ModelledSensor
from edge_runtime.expectation.tuning import TUNING
from edge_runtime.stream.holding import newest


class Stillness:
    """Arrays have an entry for each member."""

    def __init__(self, members: Sequence[ModelledSensor], measures: NDArray[np.bool_], step_seconds: float) -> None:
        """`measures` marks the members whose changes show that time goes by."""
        self.value = np.full(len(members), np.nan, np.float32)
        self.steps = np.zeros(len(members))
        """For how long the sensor has kept that value."""
        self.longest = np.array([np.inf if each.longest_still is None else each.longest_still for each in members])
        self.longest_seen = np.zeros(len(members))
        self._leeway = float(np.clip(TUNING.still_leeway_most_seconds / step_seconds, *TUNING.still_leeway_most_steps))
        self._measures = measures
        self._busy = max(1.0, TUNING.busy_share * (measures.sum() - 1))
        self._resting = np.full(
            (max((len(each.resting) for each in members), default=0), 1, len(members)), np.nan, np.float32
        )
        for column, member in enumerate(members):
            self._resting[: len(member.resting), 0, column] = member.resting

    @property
    def limit(self) -> NDArray[np.float64]:
        return TUNING.still_margin * self.longest + np.minimum(
            np.maximum(TUNING.still_leeway_times * self.longest, TUNING.still_leeway_least_steps), self._leeway
        )

    def push(self, value: NDArray[np.float32]) -> NDArray[np.float64]:
        """For (rows, members) readings with NaN for missing, how long each has been kept."""
        heard = value == value
        held = np.concatenate([self.value[None], newest(value, heard, self.value)])
        moved = (held[1:] != held[:-1]) & heard & self._measures
        pace = np.minimum((moved.sum(axis=1, keepdims=True) - moved) / self._busy, 1) if self._measures.sum() > 1 else 1
        elapsed = self.steps + np.cumsum(pace * heard, axis=0)
        starts_over = moved | (value == self._resting).any(axis=0)
        steps = elapsed - np.maximum.accumulate(elapsed * starts_over, axis=0)
        ended = np.concatenate([self.steps[None], steps[:-1]]) * moved
        ordinary = ended * (ended < TUNING.still_habit * self.limit)
        np.maximum(self.longest_seen, ordinary.max(axis=0), out=self.longest_seen)
        self.value = held[-1].copy()
        self.steps = steps[-1].copy()
        return steps

    def close_block(self) -> None:
        np.maximum(self.longest, self.longest_seen, out=self.longest)
