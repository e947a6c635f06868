"""A bounded sample of the labelled history, as features that are ready for the network."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from edge_runtime.data.history import History
from edge_runtime.tasks.activity.snapshots import Snapshots
from edge_runtime.tasks.activity.spec import TraceSpec
from training.tasks.activity.instants import Instants
from training.tasks.activity.trace_features import TraceFeatures
from training.tasks.activity.tuning import TUNING
from training.tasks.activity.walking import snapshots_at, with_dead_sensors

_MAX_CELLS = 2**27
"""Of two bytes each."""
_READINGS_WALKED = 1_200_000
"""Each pass with outages walks the history again, so a short history can afford more of them."""
_MOST_PASSES = 8
_LEAST_DRAWS_PER_PASS = 5000
_SAMPLE_ROWS = 512


@dataclass(frozen=True)
class Pool:
    """Training rows. One instant may have several: with all its sensors, and with some dead."""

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
class Sampler:
    """Draws rows of a pool by their weight."""

    pool: Pool
    weight: NDArray[np.float64]

    def draw(self, count: int) -> Tensor:
        total = torch.from_numpy(np.cumsum(self.weight))
        return torch.searchsorted(total, torch.rand(count, dtype=total.dtype) * total[-1], right=True)

    def shares(self, labels: int) -> NDArray[np.float64]:
        return np.bincount(self.pool.label, self.weight, labels) / self.weight.sum()


class PoolMaker:
    """Walks a history as the gateway would, and keeps the features at labelled instants."""

    def __init__(self, history: History, spec: TraceSpec, timezone: str, instants: NDArray[np.int64]) -> None:
        """The features are scaled on a sample of `instants`."""
        self.history = history
        self.spec = spec
        self.timezone = timezone
        spread = instants[np.linspace(0, len(instants) - 1, _SAMPLE_ROWS).astype(int)]
        self.sample = Snapshots.joined(list(snapshots_at(history, spec, timezone, spread)))
        self.features = TraceFeatures(history.sensors, spec, self.sample)

    def features_of(self, snapshots: Snapshots) -> tuple[Tensor, ...]:
        return self.features(*map(torch.from_numpy, snapshots.inputs(self.spec.traces)))

    def pool(self, instants: Instants, weight: NDArray, draws: int, dropout: float, seed: int) -> Pool:
        """Draws instants by `weight`, and sees some of them again while up to `dropout` of the sensors are dead."""
        rng = np.random.default_rng(seed)
        shapes = [each.shape[1:] for each in self.features_of(self.sample[:1])]
        draws = min(draws, _MAX_CELLS // sum(shape.numel() for shape in shapes))
        affordable = _READINGS_WALKED // len(self.history.readings)
        passes = max(2, min(affordable, _MOST_PASSES, draws // _LEAST_DRAWS_PER_PASS))
        shares = [1 - TUNING.outage_share, *[TUNING.outage_share / passes] * passes] if dropout else [1.0]
        drawn = [_draw(weight, max(1, round(share * draws)), rng) for share in shares]
        instant, count = (np.concatenate(column) for column in zip(*drawn, strict=True))
        columns = tuple(torch.empty(len(instant), *shape, dtype=torch.half) for shape in shapes)
        done = 0
        for number, (chosen, _) in enumerate(drawn):
            history = with_dead_sensors(self.history, dropout, rng) if number else self.history
            for snapshots in snapshots_at(history, self.spec, self.timezone, instants.time[chosen]):
                for column, part in zip(columns, self.features_of(snapshots), strict=True):
                    column[done : done + len(part)] = part
                done += len(snapshots.now)
        label = torch.from_numpy(instants.label[instant]).long()
        return Pool(columns, label, instant, count.astype(float), np.arange(len(instant)) < len(drawn[0][0]))


def _draw(weight: NDArray, draws: int, rng: np.random.Generator) -> tuple[NDArray, NDArray]:
    """Systematic sampling: positions in rising order, and how often each was drawn."""
    total = np.cumsum(weight)
    return np.unique(total.searchsorted((np.arange(draws) + rng.random()) * total[-1] / draws), return_counts=True)
