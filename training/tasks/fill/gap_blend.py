"""Weighs rival estimates of a missing reading, and says how sure the result is. It learns on gaps made on purpose.

It is the mean of several small networks. Each never saw one fold of the gaps, so every gap also serves as a test.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from edge_runtime.tasks.adaptation import COVERAGE
from edge_runtime.tasks.fill.features import GapFeatures
from training.core.fit import Plan, fit
from training.core.intervals import Misses, calibrate, interval_loss
from training.models.warp import Warp
from training.tasks.fill.tuning import TUNING

FOLDS = 5
_CHECKED = 3000
_AT_ONCE = 2**11
_ENOUGH_CELLS = 30
_LOG_DISTANCES = torch.tensor([1, 4, 16, 64, 256]).log1p()
"""Steps from the nearest reading at which intervals are calibrated."""


class GapBlend(nn.Module):
    """It fails in a gap longer than any that was made for it, and where no estimate that it weighs is any good."""

    mean: Tensor
    deviation: Tensor
    least: Tensor
    most: Tensor
    """The context's range in training. Beyond it the networks would only guess."""
    beats_plain: Tensor
    """Per sensor: 1, or 0 where the plain estimate did about as well, and is given in its place."""
    by_sensor: Tensor
    by_distance: Tensor
    """The intervals' `Calibration`."""

    def __init__(self, warp: Warp, features: GapFeatures) -> None:
        super().__init__()
        sensors = len(warp.table)
        rivals = features.estimates.shape[1] - 1
        context = torch.from_numpy(features.context)
        self.warp = warp
        self.register_buffer("mean", context.mean(0))
        self.register_buffer("deviation", context.std(0, correction=0) + 1e-3)
        self.register_buffer("least", context.amin(0))
        self.register_buffer("most", context.amax(0))
        self.register_buffer("beats_plain", torch.ones(sensors))
        self.register_buffer("by_sensor", torch.ones(sensors))
        self.register_buffer("by_distance", torch.ones(len(_LOG_DISTANCES), 2))
        self.embedding = nn.Parameter(torch.zeros(FOLDS * sensors, TUNING.embedding))
        sizes = list(pairwise([rivals + context.shape[1] + TUNING.embedding, TUNING.width, TUNING.width, rivals + 3]))
        self.weights = nn.ParameterList(torch.randn(FOLDS, *size) / (2 * size[0]) ** 0.5 for size in sizes)
        self.biases = nn.ParameterList(torch.zeros(FOLDS, 1, size[1]) for size in sizes)
        nn.init.zeros_(self.weights[-1])  # training starts from the first estimate

    def forward(self, sensor: Tensor, estimates: Tensor, unit: Tensor, context: Tensor) -> tuple[Tensor, ...]:
        """Takes `GapFeatures`, and gives the value, low and high in the sensor's unit."""
        middle, below, above = (each.mean(0) for each in self.standard(sensor, estimates, unit, context))
        plain = estimates[:, 1]
        middle = torch.where(self.beats_plain[sensor] > 0, middle, plain)
        down, up = (self.by_sensor[sensor, None] * (_nearness(context[:, 0]) @ self.by_distance)).unbind(1)
        ends = torch.stack([middle, middle - down * below, middle + up * above])
        return tuple(self.warp.undo(ends, sensor).unbind(0))

    def standard(self, sensor: Tensor, estimates: Tensor, unit: Tensor, context: Tensor) -> tuple[Tensor, ...]:
        """The median and the interval's reach below and above it, each (FOLDS, cells).

        The inputs are the same cells for every network, or have a first axis that gives each its own.
        """
        apart = ((estimates[..., 1:] - estimates[..., :1]) / unit[..., None]).clamp(-30, 30)  # (..., cells, rivals)
        context = (context.maximum(self.least).minimum(self.most) - self.mean) / self.deviation
        rows = sensor + len(self.beats_plain) * torch.arange(FOLDS)[:, None]
        shared = torch.cat([3 * apart / (2 + apart.abs()), context], -1)
        out = torch.cat([shared.expand(FOLDS, -1, -1), nn.functional.embedding(rows, self.embedding)], -1)
        for layer, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            out = (out.relu() if layer else out) @ weight + bias  # (FOLDS, cells, n)
        log_reach = out[..., :2]
        shift = out[..., 2]
        gates = out[..., 3:]
        middle = estimates[..., 0] + unit * (0.3 * (gates * apart).sum(-1) + shift)
        reach = unit[..., None] * log_reach.clamp(-8, 6).exp()
        return middle, reach[..., 0], reach[..., 1]

    def apply_to(self, features: GapFeatures) -> NDArray[np.float32]:
        """`forward` for arrays: (3, cells)."""
        return _in_parts(self, features)

    def unseen(self, features: GapFeatures, fold: NDArray) -> NDArray[np.float32]:
        """`standard` as (3, cells), each cell by the network that did not learn from its fold."""
        return _in_parts(self.standard, features)[:, fold, np.arange(len(fold))]

    def compare_with_plain(self, features: GapFeatures, truth: NDArray, unseen: NDArray) -> None:
        # Long gaps are few, and would decide by luck alone.
        errors = np.abs(truth - [unseen[0], features.plain_estimate]) * np.exp(-0.7 * features.log_distance)
        ours, plain, cells = (np.bincount(features.sensor, each, len(self.beats_plain)) for each in (*errors, None))
        site_gains = ours.sum() < TUNING.clear_gain * plain.sum()
        gains = np.where(cells >= _ENOUGH_CELLS, ours < TUNING.clear_gain * plain, site_gains)
        self.beats_plain.copy_(torch.from_numpy(gains))

    def calibrate(self, features: GapFeatures, truth: NDArray, unseen: NDArray, aim: float = COVERAGE) -> None:
        """Widens the intervals until they hold the share `aim` of `truth`, in short gaps and in long ones."""
        middle, below, above = unseen
        given = np.where(self.beats_plain.numpy()[features.sensor] > 0, middle, features.plain_estimate)
        nearness = _nearness(torch.from_numpy(features.log_distance)).numpy()
        found = calibrate(Misses(features.sensor, truth - given, below, above, nearness), len(self.by_sensor), aim)
        self.by_sensor.copy_(torch.from_numpy(found.by_sensor))
        self.by_distance.copy_(torch.from_numpy(found.by_distance))


def joined(parts: Sequence[GapFeatures]) -> GapFeatures:
    return GapFeatures(*map(np.concatenate, zip(*parts, strict=True)))


def picked(features: GapFeatures, cells: NDArray) -> GapFeatures:
    return GapFeatures(*(column[cells] for column in features))


def trained_blend(
    title: str, warp: Warp, features: GapFeatures, truth: NDArray, fold: NDArray, steps: int, aim: float = COVERAGE
) -> GapBlend:
    """`truth` is standardised. Every `fold` below FOLDS must have cells."""
    blend = GapBlend(warp, features)
    # The error that counts is in the sensor's own unit, where a warped sensor's high readings lie further apart.
    near, far = (warp.raw(features.first_estimate + shift, features.sensor) for shift in (-0.5, 0.5))
    usual = np.bincount(features.sensor, far - near) / np.maximum(np.bincount(features.sensor), 1)
    weight = ((far - near) / (usual[features.sensor] + 1e-30)).clip(0.1, 10).astype(np.float32)
    columns = [torch.from_numpy(column) for column in (truth, weight, *features)]
    learning = [torch.from_numpy(np.flatnonzero(fold != n)) for n in range(FOLDS)]
    checked = _drawn([torch.from_numpy(np.flatnonzero(fold == n)) for n in range(FOLDS)], _CHECKED)

    def loss(cells: Tensor) -> Tensor:
        """`cells` is (FOLDS, batch)."""
        taken = (column.index_select(0, cells.flatten()).unflatten(0, cells.shape) for column in columns)
        wanted, importance, *given = taken
        middle, below, above = blend.standard(*given)
        error = wanted - middle
        return (importance * error.abs() + interval_loss(error, below, above)).mean()

    plan = Plan(steps, TUNING.learning_rate, TUNING.weight_decay, checks=16, patience=8, averaging=0.98)
    fit(title, blend, lambda: loss(_drawn(learning, TUNING.batch)), lambda: loss(checked).item(), plan)
    unseen = blend.unseen(features, fold)
    blend.compare_with_plain(features, truth, unseen)
    blend.calibrate(features, truth, unseen, aim)
    return blend


def _drawn(pools: Sequence[Tensor], count: int) -> Tensor:
    return torch.stack([pool[torch.randint(len(pool), (count,))] for pool in pools])


def _in_parts(call: Callable[..., tuple[Tensor, ...]], features: GapFeatures) -> NDArray[np.float32]:
    parts = zip(*(torch.from_numpy(column).split(_AT_ONCE) for column in features), strict=True)
    with torch.no_grad():
        return torch.cat([torch.stack(call(*part)) for part in parts], -1).numpy()


def _nearness(log_distance: Tensor) -> Tensor:
    """(cells, distances): shares that sum to 1."""
    return (-2 * (log_distance[:, None] - _LOG_DISTANCES).square()).softmax(1)
