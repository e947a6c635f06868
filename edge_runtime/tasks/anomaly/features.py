"""Steps become the graph's one input: a row of features per step, NaN where one cannot be known."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edge_runtime.bundle.graph import Graph
from edge_runtime.data.sensors import Sensor
from edge_runtime.stream.steps import Steps
from edge_runtime.tasks.anomaly.gate import Gate
from edge_runtime.tasks.anomaly.running import Latest
from edge_runtime.tasks.anomaly.spec import Spec
from edge_runtime.tasks.anomaly.switches import Switches
from edge_runtime.tasks.anomaly.tracks import Tracks
from edge_runtime.times import NEVER

_WARM_UP_STEPS = 4
_FLOATS_AT_ONCE = 2**17


@dataclass(slots=True)
class Seen:
    """The chosen rows of some steps."""

    steps: Steps
    features: NDArray[np.float32]
    reason: NDArray[np.int8]
    """(rows, groups): a position in REASONS, or 0 where the group can be judged."""
    expected: NDArray
    """(rows, 2, tracks): each track's baseline, and what its neighbours expect, in units of its scale."""


class Features:
    def __init__(
        self, spec: Spec, sensors: Sequence[Sensor], step: int, timezone: str, neighbours: Graph | None
    ) -> None:
        self._step, self._time = step, -NEVER
        self.tracks = Tracks(spec, sensors, step, neighbours) if spec.tracks else None
        self.switches = Switches(spec, sensors, step, timezone) if spec.switches else None
        self.shapes = (self.tracks.shapes if self.tracks else {}) | (self.switches.shapes if self.switches else {})
        self.columns: dict[str, slice] = {}
        self.width = 0
        for name, shape in self.shapes.items():
            self.columns[name] = slice(self.width, self.width + math.prod(shape))
            self.width += math.prod(shape)
        self.rows_at_once = max(16, _FLOATS_AT_ONCE // self.width)

        self.group_of = np.zeros(len(sensors), np.intp)
        for number, group in enumerate(spec.groups):
            self.group_of[group.sensors] = number
        sizes = np.array([len(group.sensors) for group in spec.groups])
        self._members = np.concatenate([group.sensors for group in spec.groups])
        self._first_member, self._quorum = sizes.cumsum() - sizes, np.array([group.quorum for group in spec.groups])
        self._gate, self._blind = Gate(spec.groups), Latest(len(sizes))
        self._unwatched = Latest(len(sensors))

    def push(self, steps: Steps, distrusted: NDArray[np.bool_], rows: NDArray[np.intp]) -> Seen:
        """Takes every step, and works out the features of `rows` alone."""
        restarts = (steps.time - np.concatenate([[self._time], steps.time[:-1]]) != self._step)[:, None]
        self._time = int(steps.time[-1])
        reason, gated_off = self._reasons(steps, restarts)
        # No window reaches back into a stop, a pause in the steps, or the time before a sensor's first reading.
        watched = self._unwatched.since(steps.time, restarts | gated_off[:, self.group_of] | np.isnan(steps.last))
        parts, expected = list[NDArray](), np.zeros((len(rows), 2, 0))
        if self.tracks:
            parts, expected = self.tracks.push(steps, watched, distrusted, rows)
        if self.switches:
            parts += self.switches.push(steps, watched, rows)
        flat = [part.reshape(len(rows), math.prod(part.shape[1:])) for part in parts]
        chosen = steps if len(rows) == len(steps) else steps[rows]
        return Seen(chosen, np.concatenate(flat, axis=1, dtype=np.float32), reason[rows], expected)

    def gather(
        self, steps: Steps, fed: NDArray[np.bool_], wanted: NDArray[np.bool_]
    ) -> tuple[NDArray, NDArray, NDArray]:
        """Pushes the steps `fed`. Gives the rows among those `wanted` that can be judged, their features, and for
        which groups they can be."""
        features = np.empty((int(wanted.sum()), self.width), np.float32)
        judged, rows = np.empty((len(features), len(self._quorum)), bool), np.empty(len(features), np.intp)
        trusted, done, fed_rows = np.zeros(len(self.group_of), bool), 0, np.flatnonzero(fed)
        for part in np.array_split(fed_rows, 1 + len(fed_rows) // (4 * self.rows_at_once)):
            seen = self.push(steps[part], trusted, np.flatnonzero(wanted[part]))
            kept = (seen.reason == 0).any(axis=1)
            filled = slice(done, done := done + int(kept.sum()))
            rows[filled], features[filled] = part[wanted[part]][kept], seen.features[kept]
            judged[filled] = seen.reason[kept] == 0
        return rows[:done], features[:done], judged[:done]

    def _reasons(self, steps: Steps, restarts: NDArray[np.bool_]) -> tuple[NDArray[np.int8], NDArray[np.bool_]]:
        present = np.add.reduceat(~np.isnan(steps.value[:, self._members]), self._first_member, axis=1, dtype=np.int32)
        blind = present < self._quorum
        warming = self._blind.since(steps.time, blind | restarts) < _WARM_UP_STEPS * self._step
        reason = warming.astype(np.int8) + blind
        gated_off = np.zeros(reason.shape, bool)
        if len(gated := self._gate.groups):
            gate = self._gate.reasons(steps.time, steps.value, restarts)
            reason[:, gated], gated_off[:, gated] = np.maximum(reason[:, gated], gate), gate > 0
        return reason, gated_off
