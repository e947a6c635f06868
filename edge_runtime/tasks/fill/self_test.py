"""A real gap never shows how wrong its estimates were. So the gateway hides a few sensors from a copy of its model."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from edge_runtime.bundle.graph import Graph
from edge_runtime.tasks.adaptation import Adaptation, Tuning
from edge_runtime.tasks.fill.features import GapFeatures, RunningFeatures

TUNING = Tuning(sharpness=1.0, widening_rate=0.5)
"""Chosen on a house and on city air; docs/methods/fill.md lists the sets."""
CYCLE = 127
"""Steps from one made-up outage to the next. It is a prime, so that they start at all times of day."""
_SCORED_AGES = np.array([1, 2, 4, 8, 16, 24, 32, 48, 64])
_LENGTH = int(_SCORED_AGES[-1])
_MOST_HIDDEN = 8
_LEAST_TURNS = 6
"""Sensors take turns to be hidden, so that no more than a sixth of a site is."""
_MIXTURES = np.array([[1, 0], [0.5, 0.5], [0, 1]])
"""Shares of the model and of the last value."""
_HANDICAPS = 4 * _MIXTURES[:, 1:]
"""Training has already chosen the last value where the model was no better."""


@dataclass(frozen=True)
class _Outage:
    features: RunningFeatures
    first: int
    """The number of its first step."""
    hidden: NDArray[np.bool_]
    last: NDArray[np.float32]
    cells: NDArray[np.float32]
    """(5, members, scored ages): the model's estimate, the last value, the interval's two ends and the truth."""


class SelfTest:
    """Corrects the graph's estimates by what made-up outages showed. Their times depend on the step's number alone."""

    def __init__(self, blend: Graph, members: NDArray[np.intp], is_measurement: NDArray[np.bool_]) -> None:
        self.adaptation = Adaptation(TUNING, _MIXTURES, np.tile(_HANDICAPS, len(members)))
        self.learned_until: int | None = None
        """The number of the last step that a restored state has seen. Warming makes the later outages again."""
        self._blend = blend
        sensors, rank = np.unique(members[is_measurement], return_inverse=True)
        self._turns = max(min(len(sensors), _LEAST_TURNS), -(-len(sensors) // _MOST_HIDDEN))
        self._turn = np.full(len(members), -1)
        self._turn[is_measurement] = rank % self._turns
        self._outage: _Outage | None = None

    def estimates(self, features: GapFeatures, last: NDArray[np.float32]) -> NDArray[np.float32]:
        """(3, cells): the value, low and high. `last` is each cell's last reading, or NaN."""
        return self._corrected(np.array(self._blend.run(*features)), features, last)

    def parts(self, numbers: NDArray[np.int64]) -> list[slice]:
        """Cuts steps so that an outage can start only with a part's first, and is learned from only then."""
        starts = np.flatnonzero(numbers % CYCLE == 0).tolist()
        return [slice(*pair) for pair in pairwise(sorted({0, *starts, len(numbers)}))]

    def begin(self, number: int, features: RunningFeatures, last: NDArray[np.float32], is_warming: bool) -> None:
        """Before the step `number`: learns from the outage before, and starts one. `last` is the step before's."""
        if is_warming and (self.learned_until is None or number <= self.learned_until - CYCLE):
            return
        if self._outage:
            model, plain, low, high, truth = self._outage.cells
            self.adaptation.learn(np.stack([model, plain]), low, high, truth, _distance(np.log1p(_SCORED_AGES)), 1)
        hidden = (self._turn == number // CYCLE % self._turns) & ~np.isnan(last)
        cells = np.full((5, len(last), len(_SCORED_AGES)), np.nan, np.float32)
        self._outage = _Outage(features.fork(), number, hidden, last, cells) if hidden.any() else None

    def push(self, numbers: NDArray[np.int64], value: NDArray, distrusted: NDArray[np.bool_], clock: NDArray) -> None:
        if (outage := self._outage) is None:
            return
        ages = numbers - outage.first + 1
        if not (count := np.count_nonzero(ages <= _LENGTH)):
            return
        value = value[:count]
        wanted = np.isin(ages[:count], _SCORED_AGES)[:, None] & outage.hidden & ~distrusted & ~np.isnan(value)
        rows, features = outage.features.push(np.where(outage.hidden, np.nan, value), distrusted, clock[:count], wanted)
        if features is not None:
            member = features.sensor
            drafts = np.array(self._blend.run(*features))
            _, low, high = self._corrected(drafts, features, outage.last[member])
            found = drafts[0], outage.last[member], low, high, value[rows, member]
            outage.cells[:, member, _SCORED_AGES.searchsorted(ages[rows])] = found

    def _corrected(self, drafts: NDArray, features: GapFeatures, last: NDArray) -> NDArray[np.float32]:
        middle = drafts[0] + self.adaptation.shares[1, features.sensor] * np.nan_to_num(last - drafts[0])
        widening = self.adaptation.widening(_distance(features.log_distance)[:, None], features.sensor)[:, 0]
        return middle + (drafts - drafts[0]) * widening


def _distance(log_distance: NDArray) -> NDArray:
    """From 0 for a gap's first step to 1 for the last that is tried, and beyond."""
    return ((log_distance - np.log(2)) / np.log((1 + _LENGTH) / 2)).clip(0, 1)
