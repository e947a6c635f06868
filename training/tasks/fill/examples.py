"""Runs the gateway's own code through made-up outages, each time with dynamics that never saw that stretch."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edge_runtime.tasks.fill.features import GapFeatures, RunningFeatures, Screening
from edge_runtime.tasks.fill.kalman import SPANS
from training.core.job import NotEnoughData
from training.tasks.fill.gap_blend import FOLDS, joined, picked
from training.tasks.fill.made_up_outages import made_up_outages
from training.tasks.fill.site_dynamics import fit_dynamics
from training.tasks.fill.tuning import TUNING

_TOO_SPARSE = "it needs readings spread over more of the history"
_MOST_ROUNDS = 40
_ROWS_AT_ONCE = 256
_MOST_CELLS = 400_000


@dataclass(frozen=True)
class MemberTable:
    """The history of the modelled sensors, as (steps, members)."""

    screen: Screening
    members: Sequence[int]
    groups: Sequence[slice]
    value: NDArray[np.float32]
    complete: NDArray[np.float32]
    """`value`, standardised and with its real gaps filled."""
    clock: NDArray[np.float32]
    is_measurement: NDArray[np.bool_]

    def dynamics(self, rows: NDArray[np.bool_]) -> list[NDArray]:
        return [fit_dynamics(self.complete[:, group], self.clock, SPANS, rows=rows) for group in self.groups]

    def examples(self, rows: int, seconds: float, rng: np.random.Generator) -> tuple[GapFeatures, NDArray, NDArray]:
        """The features, standardised truth and fold of hidden readings within the first `rows`, in about `seconds`."""
        found = list(self._in_outages(rows, seconds, rng))
        if not found:
            raise NotEnoughData(_TOO_SPARSE)
        features = joined([each for _, each in found])
        # A long outage's late steps are many and much alike; thinning them leaves room for the early ones.
        chance = np.exp(-0.4 * features.log_distance)
        kept = rng.random(len(chance)) < chance * min(2.5, _MOST_CELLS / chance.sum())
        features = picked(features, kept)
        row = np.concatenate([at for at, _ in found])[kept]
        folds = np.quantile(row, np.arange(1, FOLDS) / FOLDS).searchsorted(row) if len(row) else row
        if len(np.unique(folds)) < FOLDS:
            raise NotEnoughData(_TOO_SPARSE)
        return features, self.complete[row, features.sensor], folds

    def _in_outages(self, rows: int, seconds: float, rng: np.random.Generator) -> Iterator[tuple[NDArray, GapFeatures]]:
        fold = rows // FOLDS
        allowed = seconds / FOLDS / self._seconds_per_row()
        length = int(min(fold, max(allowed, 60)))
        for start in range(0, fold * FOLDS, fold):
            others = np.arange(len(self.value)) < rows
            others[max(0, start - fold // 2) : start + fold + fold // 2] = False  # a bundle outlives its history
            dynamics = self.dynamics(others)
            for _ in range(int(np.clip(allowed // length, 1, _MOST_ROUNDS))):
                first = start + int(rng.integers(fold - length + 1))
                yield from self._in_stretch(first, made_up_outages(length, self.members, rng), dynamics)

    def _in_stretch(
        self, first: int, hidden: NDArray[np.bool_], dynamics: Sequence[NDArray]
    ) -> Iterator[tuple[NDArray, GapFeatures]]:
        """The rows and the features of the readings that are `hidden` from the row `first` on."""
        value = self.value[first : first + len(hidden)]
        clock = self.clock[first : first + len(hidden)]
        heard = np.where(hidden, np.nan, value)
        wanted = hidden & ~np.isnan(value) & self.is_measurement
        running = RunningFeatures(self.screen, dynamics)
        nobody = np.zeros(len(self.members), bool)
        for row in range(0, len(hidden), _ROWS_AT_ONCE):
            some = slice(row, row + _ROWS_AT_ONCE)
            at, features = running.push(heard[some], nobody, clock[some], wanted[some])
            if features is not None:
                yield first + row + at, features

    def _seconds_per_row(self) -> float:
        """A model of the filter's cost, since a clock would make training depend on the machine's load."""
        micros = float(len(self.members))
        for group in self.groups:
            gone = np.isnan(self.value[:, group])
            renewed = np.diff(gone, axis=0).any(1)
            really_silent = gone[1:].sum(1)
            silent = np.where(renewed, really_silent, really_silent.clip(max=12)) + TUNING.outage_share * gone.shape[1]
            micros += float(np.mean(70 + 1.2 * silent**2))
        return 1e-6 * micros
