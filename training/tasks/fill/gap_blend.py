"""Weighs rival estimates of a missing reading, and says how sure the result is. It learns on gaps made on purpose.

It is the mean of several small networks. Each never saw one fold of the gaps, so every gap also serves as a test.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from edge_runtime.tasks.fill.evidence import Clues
from training.core.fit import Plan, fit
from training.models.warp import Warp

COVERAGE = 0.9
FOLDS = 5
_TAIL = (1 - COVERAGE) / 2
_WIDTH, _EMBEDDING, _BATCH = 48, 8, 192
_CHECKED = 3000
_AT_ONCE = 2**11
_ENOUGH_CELLS = 30
_CLEAR_GAIN = 0.9
_AGES = torch.tensor([1, 4, 16, 64, 256]).log1p()


class GapBlend(nn.Module):
    mean: Tensor
    deviation: Tensor
    least: Tensor
    most: Tensor
    """The context's range in training. Beyond it the networks would only guess."""
    trust: Tensor
    """Per sensor: 1, or 0 where the plain estimate did about as well."""
    stretch: Tensor
    """Per sensor, what its intervals are widened by."""
    reach: Tensor
    """What the interval's two sides are widened by, at each of the `_AGES`."""

    def __init__(self, warp: Warp, clues: Clues) -> None:
        super().__init__()
        sensors, rivals = len(warp.table), clues.estimates.shape[1] - 1
        context = torch.from_numpy(clues.context)
        self.warp = warp
        self.register_buffer("mean", context.mean(0))
        self.register_buffer("deviation", context.std(0, correction=0) + 1e-3)
        self.register_buffer("least", context.amin(0))
        self.register_buffer("most", context.amax(0))
        self.register_buffer("trust", torch.ones(sensors))
        self.register_buffer("stretch", torch.ones(sensors))
        self.register_buffer("reach", torch.ones(len(_AGES), 2))
        self.embedding = nn.Parameter(torch.zeros(FOLDS * sensors, _EMBEDDING))
        sizes = list(pairwise([rivals + context.shape[1] + _EMBEDDING, _WIDTH, _WIDTH, rivals + 3]))
        self.weights = nn.ParameterList(torch.randn(FOLDS, *size) / (2 * size[0]) ** 0.5 for size in sizes)
        self.biases = nn.ParameterList(torch.zeros(FOLDS, 1, size[1]) for size in sizes)
        nn.init.zeros_(self.weights[-1])  # training starts from the first estimate

    def forward(self, sensor: Tensor, estimates: Tensor, unit: Tensor, context: Tensor) -> tuple[Tensor, ...]:
        """Takes `Clues`, and gives the value, low and high in the sensor's unit."""
        middle, below, above = (each.mean(0) for each in self.standard(sensor, estimates, unit, context))
        middle = torch.where(self.trust[sensor] > 0, middle, estimates[:, 1])
        down, up = (self.stretch[sensor, None] * (_nearness(context) @ self.reach)).unbind(1)
        ends = torch.stack([middle, middle - down * below, middle + up * above])
        return tuple(self.warp.undo(ends, sensor, estimates[:, 1]).unbind(0))

    def standard(self, sensor: Tensor, estimates: Tensor, unit: Tensor, context: Tensor) -> tuple[Tensor, ...]:
        """The median and the interval's extent below and above it, each (FOLDS, cells).

        The inputs are the same cells for every network, or have a first axis that gives each its own.
        """
        apart = ((estimates[..., 1:] - estimates[..., :1]) / unit[..., None]).clamp(-30, 30)
        context = (context.maximum(self.least).minimum(self.most) - self.mean) / self.deviation
        embedding = nn.functional.embedding(sensor + len(self.trust) * torch.arange(FOLDS)[:, None], self.embedding)
        shared = torch.cat([3 * apart / (2 + apart.abs()), context], -1)
        out = torch.cat([shared.expand(FOLDS, -1, -1), embedding], -1)
        for layer, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            out = (out.relu() if layer else out) @ weight + bias
        middle = estimates[..., 0] + unit * (0.3 * (out[..., 3:] * apart).sum(-1) + out[..., 2])
        extent = unit[..., None] * out[..., :2].clamp(-8, 6).exp()
        return middle, extent[..., 0], extent[..., 1]

    def apply_to(self, clues: Clues) -> NDArray[np.float32]:
        """`forward` for arrays: (3, cells)."""
        return _in_parts(self, clues)

    def unseen(self, clues: Clues, fold: NDArray) -> NDArray[np.float32]:
        """`standard` as (3, cells), each cell by the network that did not learn from its fold."""
        return _in_parts(self.standard, clues)[:, fold, np.arange(len(fold))]

    def settle_trust(self, clues: Clues, truth: NDArray, unseen: NDArray) -> None:
        # Long gaps are few, and would decide by luck alone.
        misses = np.abs(truth - [unseen[0], clues.estimates[:, 1]]) * np.exp(-0.7 * clues.context[:, 0])
        ours, plain, cells = (np.bincount(clues.sensor, each, len(self.trust)) for each in (*misses, None))
        site_gains = ours.sum() < _CLEAR_GAIN * plain.sum()
        self.trust.copy_(torch.from_numpy(np.where(cells >= _ENOUGH_CELLS, ours < _CLEAR_GAIN * plain, site_gains)))

    def calibrate(self, clues: Clues, truth: NDArray, unseen: NDArray, aim: float = COVERAGE) -> None:
        """Widens the intervals until they hold the share `aim` of `truth`, in short gaps and in long ones."""
        middle, below, above = unseen
        error = truth - np.where(self.trust.numpy()[clues.sensor] > 0, middle, clues.estimates[:, 1])
        sides = np.column_stack([-error / below, error / above])
        size = sides.max(1).clip(max=10)
        total, cells = (np.bincount(clues.sensor, each, len(self.trust)) for each in (size, None))
        stretch = (total / (size.mean() + 1e-9) + _ENOUGH_CELLS) / (cells + _ENOUGH_CELLS)
        self.stretch.copy_(torch.from_numpy(stretch))
        sides /= stretch[clues.sensor, None]
        nearness = _nearness(torch.from_numpy(clues.context)).numpy().T + _ENOUGH_CELLS / len(sides)
        reach = np.array(
            [np.quantile(sides, (1 + aim) / 2, 0, method="inverted_cdf", weights=near) for near in nearness]
        )
        self.reach.copy_(torch.tensor(reach).clamp(min=0.01))


def joined(parts: Sequence[Clues]) -> Clues:
    return Clues(*map(np.concatenate, zip(*parts, strict=True)))


def picked(clues: Clues, cells: NDArray) -> Clues:
    return Clues(*(column[cells] for column in clues))


def trained_blend(
    title: str, warp: Warp, clues: Clues, truth: NDArray, fold: NDArray, steps: int, aim: float = COVERAGE
) -> GapBlend:
    """`truth` is standardised. Every `fold` below FOLDS must have cells."""
    blend = GapBlend(warp, clues)
    # The error that counts is in the sensor's own unit, where a warped sensor's high readings lie further apart.
    near, far = (warp.raw(clues.estimates[:, 0] + shift, clues.sensor) for shift in (-0.5, 0.5))
    usual = np.bincount(clues.sensor, far - near) / np.maximum(np.bincount(clues.sensor), 1)
    weight = ((far - near) / (usual[clues.sensor] + 1e-30)).clip(0.1, 10).astype(np.float32)
    columns = [torch.from_numpy(column) for column in (truth, weight, *clues)]
    learning = [torch.from_numpy(np.flatnonzero(fold != n)) for n in range(FOLDS)]
    checked = _drawn([torch.from_numpy(np.flatnonzero(fold == n)) for n in range(FOLDS)], _CHECKED)

    def loss(cells: Tensor) -> Tensor:
        wanted, heavy, *given = (
            column.index_select(0, cells.flatten()).unflatten(0, cells.shape) for column in columns
        )
        middle, below, above = blend.standard(*given)
        error = (wanted - middle).detach()
        missed = _TAIL * (below + above) + (-error - below).relu() + (error - above).relu()
        return (heavy * (wanted - middle).abs() + missed).mean()

    plan = Plan(steps, learning_rate=6e-3, weight_decay=0.1, checks=16, patience=8, averaging=0.98)
    fit(title, blend, lambda: loss(_drawn(learning, _BATCH)), lambda: loss(checked).item(), plan)
    unseen = blend.unseen(clues, fold)
    blend.settle_trust(clues, truth, unseen)
    blend.calibrate(clues, truth, unseen, aim)
    return blend


def _drawn(pools: Sequence[Tensor], count: int) -> Tensor:
    return torch.stack([pool[torch.randint(len(pool), (count,))] for pool in pools])


def _in_parts(call: Callable[..., tuple[Tensor, ...]], clues: Clues) -> NDArray[np.float32]:
    parts = zip(*(torch.from_numpy(column).split(_AT_ONCE) for column in clues), strict=True)
    with torch.no_grad():
        return torch.cat([torch.stack(call(*part)) for part in parts], -1).numpy()


def _nearness(context: Tensor) -> Tensor:
    """(cells, ages): shares that sum to 1."""
    return (-2 * (context[:, :1] - _AGES).square()).softmax(1)
