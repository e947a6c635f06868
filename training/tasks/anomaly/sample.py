"""The rows that training learns from, with the features that the gateway would compute for them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edge_runtime.graph import Graph
from edge_runtime.tasks.anomaly.features import Features
from edge_runtime.tasks.anomaly.spec import Spec
from edge_runtime.times import micros
from training.job import Job

_STRETCHES = 48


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
        # Uneven starts keep the stretches from all falling on the same hour of the day.
        room = len(steps) / _STRETCHES
        starts = np.arange(_STRETCHES) * room + np.random.default_rng(0).random(_STRETCHES) * (room - length)
        for start in starts.astype(int).tolist():
            chosen[start : start + length] = True
            fed[max(0, start - round(lookback / job.step)) : start + length] = True
    return Sample(layout, *layout.gather(steps, fed, chosen))
