"""Runs the gateway's own code through made-up outages, each time with dynamics that never saw that stretch."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edge_runtime.tasks.fill.evidence import Clues, Evidence, Screen
from edge_runtime.tasks.fill.tracker import SPANS
from training.core.job import NotEnoughData
from training.tasks.fill.gap_blend import FOLDS, joined, picked
from training.tasks.fill.outages import outages
from training.tasks.fill.site_dynamics import fit_dynamics

_TOO_SPARSE = "it needs readings spread over more of the history"
_MOST_ROUNDS = 40
_ROWS_AT_ONCE = 256
_MOST_CELLS = 400_000


@dataclass(frozen=True)
class Rehearsal:
    screen: Screen
    groups: Sequence[slice]
    value: NDArray[np.float32]
    complete: NDArray[np.float32]
    """`value`, standardised and with its real gaps filled."""
    clock: NDArray[np.float32]
    is_measurement: NDArray[np.bool_]

    def dynamics(self, rows: NDArray[np.bool_]) -> list[NDArray]:
        return [fit_dynamics(self.complete[:, group], self.clock, SPANS, rows=rows) for group in self.groups]

    def run(self, rows: int, effort: float, rng: np.random.Generator) -> tuple[Clues, NDArray, NDArray]:
        """Clues, standardised truth and the fold of hidden readings within the first `rows`.

        `effort` is about how many seconds it may take.
        """
        count, fold = self.value.shape[1], rows // FOLDS
        allowed = effort / FOLDS / self._seconds_per_row()
        length = int(min(fold, max(allowed, 60)))
        parts, truths, times = [], [], []
        for start in range(0, fold * FOLDS, fold):
            others = np.arange(len(self.value)) < rows
            others[max(0, start - fold // 2) : start + fold + fold // 2] = False  # a bundle outlives its history
            dynamics = self.dynamics(others)
            for _ in range(int(np.clip(allowed // length, 1, _MOST_ROUNDS))):
                first = start + rng.integers(fold - length + 1)
                value, clock = self.value[first : first + length], self.clock[first : first + length]
                hidden = outages(length, count, rng)
                seen, evidence = np.where(hidden, np.nan, value), Evidence(self.screen, dynamics)
                wanted = hidden & ~np.isnan(value) & self.is_measurement
                for row in range(0, length, _ROWS_AT_ONCE):
                    some = slice(row, row + _ROWS_AT_ONCE)
                    at, clues = evidence.gather(seen[some], np.zeros(count, bool), clock[some], wanted[some])
                    if clues is not None:
                        parts.append(clues)
                        times.append(first + row + at)
                        truths.append(self.complete[times[-1], clues.sensor])
        if not parts:
            raise NotEnoughData(_TOO_SPARSE)
        clues, time = joined(parts), np.concatenate(times)
        # A long outage's late steps are many and much alike; thinning them leaves room for the early ones.
        chance = np.exp(-0.4 * clues.context[:, 0])
        kept = rng.random(len(time)) < chance * min(2.5, _MOST_CELLS / chance.sum())
        time = time[kept]
        folds = np.quantile(time, np.arange(1, FOLDS) / FOLDS).searchsorted(time) if len(time) else time
        if len(np.unique(folds)) < FOLDS:
            raise NotEnoughData(_TOO_SPARSE)
        return picked(clues, kept), np.concatenate(truths)[kept], folds

    def _seconds_per_row(self) -> float:
        """A model of the filter's cost, since a clock would make training depend on the machine's load."""
        gone = np.isnan(self.value)
        renewed = [(np.diff(gone[:, group], axis=0).any(1), gone[1:, group]) for group in self.groups]
        silent = [
            np.where(changed, each.sum(1), each.sum(1).clip(max=12)) + 0.1 * each.shape[1] for changed, each in renewed
        ]
        return 1e-6 * (self.value.shape[1] + sum(float(np.mean(70 + 1.2 * each**2)) for each in silent))
