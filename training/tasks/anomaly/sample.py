"""The rows that training learns from, with the features that the gateway would compute for them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edge_runtime.tasks.anomaly.features import Features
from edge_runtime.tasks.anomaly.spec import Spec
from training.models.expectation.fitting import FittedExpectation

_MOST_FLOATS = 2**25
_STRETCHES = 48
_LATE_SHARE = 8
_LATE_STRETCHES = 12


@dataclass(frozen=True)
class Sample:
    """Steps in which some group can be judged."""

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


def take_sample(fitted: FittedExpectation, spec: Spec, lead: int) -> Sample:
    """All the steps if they fit, or else stretches spread over the history. Features look back `lead` steps."""
    steps = fitted.steps
    model = fitted.start()
    layout = Features(spec, model)
    length = max(16, _MOST_FLOATS // layout.width // _STRETCHES)
    chosen, fed = np.full((2, len(steps)), len(steps) <= length * _STRETCHES)
    if not chosen.any():
        watched = [index for group in spec.groups for index in group.sensors]
        for start in _starts(len(steps), length, int(np.isnan(steps.last)[:, watched].argmin(axis=0).max())):
            chosen[start : start + length] = True
            fed[max(0, start - lead) : start + length] = True
    features = np.empty((int(chosen.sum()), layout.width), np.float32)
    rows = []
    judged = []
    done = 0
    for first, stop in np.flatnonzero(np.diff(fed, prepend=False, append=False)).reshape(-1, 2).tolist():
        for seen in fitted.through(model, slice(first, stop)):
            block, reason = layout.push(seen)
            kept = np.flatnonzero(chosen[first : first + len(block)] & (reason == 0).any(axis=1))
            features[done : done + len(kept)] = block[kept]
            rows.append(first + kept)
            judged.append(reason[kept] == 0)
            done += len(kept)
            first += len(block)
    return Sample(layout, np.concatenate(rows), features[:done], np.concatenate(judged))


def _starts(steps: int, length: int, newest: int) -> list[int]:
    """They lie ever closer towards the end if a sensor began there, at step `newest`, or it might be missed."""
    rng = np.random.default_rng(0)
    starts: list[int] = []
    span = steps
    count = _STRETCHES
    while span >= steps - newest:
        # Uneven starts keep the stretches from all falling on the same hour of the day.
        room = span / count
        offsets = np.arange(count) * room + rng.random(count) * max(0, room - length)
        starts += (steps - span + offsets).astype(int).tolist()
        span = span // _LATE_SHARE
        count = _LATE_STRETCHES
    return starts
