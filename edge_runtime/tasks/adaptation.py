"""What `forecast` and `fill` learn on the gateway from their own errors: which estimate to believe, and how far.

Both are free of units. Evidence is counted in independent trials, such as forecasts one horizon apart.
"""

from collections.abc import Sequence

import msgspec
import numpy as np
from numpy.typing import NDArray

from edge_runtime.bundle.manifest import Manifest
from edge_runtime.tasks.state import TaskState

COVERAGE = 0.9
_STATE_VERSION = 1
_NEGLIGIBLE = 0.15
"""Of the best mixture's weight. Even a small share of a bad estimate would spoil a very good one."""


class Tuning(msgspec.Struct, frozen=True, kw_only=True):
    """A task's pace of learning. A loss of 1 is one trial lost by the whole error."""

    sharpness: float
    """A mixture's weight falls by e to this power for each unit of loss."""
    widening_rate: float
    """The change in an interval's log width for each trial, per unit of excess misses."""
    most_loss: float = 10.0
    """A mixture falls no further behind the best, so it is soon back in favour when it does well again."""
    most_site_loss: float = 3.0
    """The most that the site's mean loss counts for a sensor, whose own errors must be able to overrule it."""
    usual_rate: float = 0.05
    """How far each trial moves the usual size of a column's errors toward its own."""
    largest_trial: float = 20.0
    """Times that usual size. A wild reading counts as no larger."""
    narrowest: float = 0.3
    widest: float = 30.0
    """Times the width that the model gives."""


class _SavedColumn(msgspec.Struct, array_like=True):
    """One column's share of the saved state."""

    losses: list[float]
    log_widths: list[float]
    usual_size: float = 0.0


class Adaptation:
    """Exponential weights over mixtures of rival estimates, and adaptive conformal intervals (Gibbs and Candès 2021).

    A trial has several cells for each column, such as the steps of a horizon, from the nearest to the furthest.
    It fails to follow a change that is over within a few trials, and it learns nothing while a sensor is silent.
    """

    def __init__(self, tuning: Tuning, mixtures: NDArray, handicaps: NDArray) -> None:
        """`mixtures` is (mixtures, rivals), and `handicaps` (mixtures, columns) are losses that never change."""
        self._tuning = tuning
        self._mixtures = mixtures
        self._handicaps = handicaps
        self.losses: NDArray[np.float64] = np.zeros(handicaps.shape)
        self.log_widths = np.zeros((handicaps.shape[1], 2))
        """For the nearest cell, and for the furthest."""
        self._usual_sizes = np.zeros(handicaps.shape[1])
        """Of each column's errors in a trial; 0 before its first."""
        self._shares: NDArray | None = None

    @property
    def shares(self) -> NDArray[np.float32]:
        """(rivals, columns): each rival's share in the estimate."""
        if self._shares is None:
            site = self.losses.mean(1, keepdims=True)
            site = np.minimum(2 * (site - site.min()), self._tuning.most_site_loss)
            logits = -self._tuning.sharpness * (self.losses + site + self._handicaps)
            weights = (np.exp(logits - logits.max(0)) - _NEGLIGIBLE).clip(0)
            self._shares = (self._mixtures.T @ (weights / weights.sum(0))).astype(np.float32)
        return self._shares

    def widening(self, distance: NDArray, columns: NDArray | slice = slice(None)) -> NDArray[np.float32]:
        """(columns, cells): what intervals are multiplied by. `distance` runs from 0 for the nearest cell to 1."""
        nearest, furthest = self.log_widths[columns].T[..., None]
        return np.exp(nearest + distance * (furthest - nearest), dtype=np.float32)

    def learn(
        self, rivals: NDArray, low: NDArray, high: NDArray, truth: NDArray, distance: NDArray, trials: float
    ) -> None:
        """`rivals` is (rivals, columns, cells), and the interval that was given and the `truth` are (columns, cells).

        Cells whose truth is NaN teach nothing.
        """
        scored = ~np.isnan(truth)
        if not scored.any():
            return
        self.learn_shares(rivals, high - low, truth, trials)
        missed = ~((low <= truth) & (truth <= high))
        nearness = np.stack([1 - distance, distance], 1)  # (cells, 2)
        own = (scored * (missed - (1 - COVERAGE))) @ nearness / nearness.sum(0).clip(1e-9)  # (columns, 2)
        # A sensor whose interval can get no narrower, such as one that never moves, must not narrow the others'.
        limits = np.log([self._tuning.narrowest, self._tuning.widest])
        free = scored.any(1)[:, None] & (np.abs(self.log_widths - limits.mean()) < 0.45 * np.ptp(limits))
        site = (own * free).sum(0) / free.sum(0).clip(1)
        self.log_widths = (self.log_widths + self._tuning.widening_rate * trials * (own + site) / 2).clip(*limits)

    def learn_shares(self, rivals: NDArray, width: NDArray, truth: NDArray, trials: float) -> None:
        misses = rivals.astype(np.float64) - truth  # (rivals, columns, cells)
        scored = np.isfinite(misses.sum(0) + width)
        misses = np.where(scored, misses, 0)
        errors = np.abs(self._mixtures @ misses.reshape(len(misses), -1)).reshape(-1, *truth.shape).sum(2)
        # Beside the interval or the worst error, each loss is at most 1, and so no one wild reading decides.
        size = np.maximum(errors.max(0), np.where(scored, width, 0).sum(1) / 2)
        losses = self.losses + trials * self._importance(size) * errors / (size + 1e-300)
        self.losses = np.minimum(losses - losses.min(0), self._tuning.most_loss)
        self._shares = None

    def _importance(self, size: NDArray[np.float64]) -> NDArray[np.float64]:
        """How much each column's trial counts, by the `size` of its errors beside the usual one, which it updates.

        If all counted alike, the last value would win on a spiky sensor's many calm trials, and then hold each spike.
        """
        usual = np.where(self._usual_sizes > 0, self._usual_sizes, size)
        size = np.minimum(size, self._tuning.largest_trial * usual)
        self._usual_sizes = usual + self._tuning.usual_rate * (size > 0) * (size - usual)
        return np.sqrt(size / (self._usual_sizes + 1e-300))

    def saved(self, names: Sequence[str], manifest: Manifest, time: int) -> TaskState:
        """`names` has each column's sensor."""
        by_sensor: dict[str, list[_SavedColumn]] = {}
        fields = self.losses.T.round(4).tolist(), self.log_widths.round(4).tolist(), self._usual_sizes.tolist()
        for name, losses, log_widths, usual_size in zip(names, *fields, strict=True):
            by_sensor.setdefault(name, []).append(_SavedColumn(losses, log_widths, usual_size))
        return TaskState(version=_STATE_VERSION, time=time, by_sensor=by_sensor, site=manifest.trained_on)

    def restore(self, state: TaskState, names: Sequence[str], manifest: Manifest) -> bool:
        """Says whether it did. What was learned holds for one training, so a bundle of another starts afresh."""
        if tuple(state.site or ()) != (manifest.trained_on or ()):
            return False
        by_sensor = state.sensors_as(list[_SavedColumn])
        losses = self.losses.copy()
        log_widths = self.log_widths.copy()
        usual_sizes = self._usual_sizes.copy()
        for column, name in enumerate(names):
            if by_sensor.get(name):
                learned = by_sensor[name].pop(0)
                losses[:, column] = learned.losses
                log_widths[column] = learned.log_widths
                usual_sizes[column] = learned.usual_size
        self.losses = losses
        self.log_widths = log_widths
        self._usual_sizes = usual_sizes
        self._shares = None
        return True
