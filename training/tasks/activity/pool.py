"""A bounded sample of the labelled history, as features that are ready for the network."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from edge_runtime.data.history import History
from edge_runtime.tasks.activity.spec import Inputs
from edge_runtime.tasks.activity.traces import Moments
from training.tasks.activity.examples import Instants, moments_at, with_outages
from training.tasks.activity.trace_features import TraceFeatures

_MAX_CELLS = 2**27
"""Of two bytes each."""
_OUTAGE_SHARE = 0.33
_READINGS_WALKED = 1_200_000
"""Each pass with outages walks the history again, so a short history can afford more of them."""
_MOST_PASSES = 8


@dataclass(frozen=True)
class Pool:
    features: tuple[Tensor, ...]
    """Half precision, in the order of the network's arguments."""
    label: Tensor
    instant: NDArray[np.intp]
    """Positions in the `Instants` that it was drawn from."""
    weight: NDArray[np.float64]
    intact: NDArray[np.bool_]
    """Whether every sensor was working."""

    def rows(self, which: Tensor) -> list[Tensor]:
        return [each.index_select(0, which).float() for each in self.features]


@dataclass(frozen=True)
class Source:
    """All that examples are made from."""

    history: History
    inputs: Inputs
    timezone: str
    instants: Instants

    def sample(self, rows: int) -> Moments:
        """The graph's inputs at a few instants, evenly spread."""
        times = self.instants.time[np.linspace(0, len(self.instants.time) - 1, rows).astype(int)]
        parts = [each.inputs() for each in moments_at(self.history, self.inputs, self.timezone, times)]
        now, stamps, held, *window = (np.concatenate(column) for column in zip(*parts, strict=True))
        return Moments(now, stamps, held, window[0] if window else None)

    def pool(
        self, features: TraceFeatures, sample: Moments, weight: NDArray, draws: int, dropout: float, seed: int
    ) -> Pool:
        """Draws instants by `weight`, and sees some of them again while up to `dropout` of the sensors are dead."""
        rng, shapes = np.random.default_rng(seed), [each.shape[1:] for each in as_features(features, sample[:1])]
        draws = min(draws, _MAX_CELLS // sum(shape.numel() for shape in shapes))
        passes = max(2, min(_READINGS_WALKED // len(self.history.readings), _MOST_PASSES, draws // 5000))
        shares = [1 - _OUTAGE_SHARE, *[_OUTAGE_SHARE / passes] * passes] if dropout else [1.0]
        drawn = [_draw(weight, max(1, round(share * draws)), rng) for share in shares]
        instant, count = (np.concatenate(column) for column in zip(*drawn, strict=True))
        columns, done = tuple(torch.empty(len(instant), *shape, dtype=torch.half) for shape in shapes), 0
        for number, (chosen, _) in enumerate(drawn):
            history = with_outages(self.history, dropout, rng) if number else self.history
            for moments in moments_at(history, self.inputs, self.timezone, self.instants.time[chosen]):
                for column, part in zip(columns, as_features(features, moments), strict=True):
                    column[done : done + len(part)] = part
                done += len(moments.now)
        label = torch.from_numpy(self.instants.label[instant]).long()
        return Pool(columns, label, instant, count.astype(float), np.arange(len(instant)) < len(drawn[0][0]))


def as_features(features: TraceFeatures, moments: Moments) -> tuple[Tensor, ...]:
    return features(*map(torch.from_numpy, moments.inputs(features.traces)))


def _draw(weight: NDArray, draws: int, rng: np.random.Generator) -> tuple[NDArray, NDArray]:
    """Systematic sampling: positions in rising order, and how often each was drawn."""
    total = np.cumsum(weight)
    return np.unique(total.searchsorted((np.arange(draws) + rng.random()) * total[-1] / draws), return_counts=True)
