"""The rows that training learns from, with the features that the gateway would compute for them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edge_runtime.bundle.graph import Graph
from edge_runtime.tasks.anomaly.features import Features
from edge_runtime.tasks.anomaly.spec import Spec
from edge_runtime.times import micros
from training.core.job import Job

_STRETCHES = 48
_LATE_SHARE, _LATE_STRETCHES = 8, 12


@dataclass(frozen=True)
class Sample:
    layout: Features
    row: NDArray[np.intp]
    """Positions among the history's steps."""
    features: NDArray[np.float32]
    judged: NDArray[np.bool_]
    """(rows, groups)"""

    def __len__(self) -> int:
        return len(self.row)

    def __getitem__(self, rows: slice | NDArray) -> "Sample":
        return Sample(self.layout, self.row[rows], self.features[rows], self.judged[rows])

    def part(self, name: str) -> NDArray[np.float32]:
        return self.features[:, self.layout.columns[name]].reshape(len(self), *self.layout.shapes[name])


def take_sample(job: Job, spec: Spec, neighbours: Graph | None, lookback: float, most_floats: int) -> Sample:
    """All the steps if they fit, or else stretches of them that are spread over the whole history."""
    steps, sensors = job.steps, job.history.sensors
    layout = Features(spec, sensors, micros(job.step), job.site.timezone, neighbours)
    length = max(16, most_floats // layout.width // _STRETCHES)
    chosen, fed = np.full((2, len(steps)), len(steps) <= length * _STRETCHES)
    if not chosen.any():
        watched = [index for group in spec.groups for index in group.sensors]
        for start in _starts(len(steps), length, int(np.isnan(steps.last)[:, watched].argmin(axis=0).max())):
            chosen[start : start + length] = True
            fed[max(0, start - round(lookback / job.step)) : start + length] = True
    return Sample(layout, *layout.gather(steps, fed, chosen))


def _starts(steps: int, length: int, newest: int) -> list[int]:
    """They lie ever closer towards the end if a sensor began there, at step `newest`, or it might be missed."""
    rng, starts, span, count = np.random.default_rng(0), list[int](), steps, _STRETCHES
    while span >= steps - newest:
        # Uneven starts keep the stretches from all falling on the same hour of the day.
        room = span / count
        starts += (
            (steps - span + np.arange(count) * room + rng.random(count) * max(0, room - length)).astype(int).tolist()
        )
        span, count = span // _LATE_SHARE, _LATE_STRETCHES
    return starts
