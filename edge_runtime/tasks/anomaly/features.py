"""Steps become the graph's one input: a row of features per step, NaN where one cannot be known."""

import math
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from edge_runtime.expectation.comparison import Comparison
from edge_runtime.expectation.gate import Machine
from edge_runtime.expectation.model import Expectation
from edge_runtime.stream.running import Latest
from edge_runtime.tasks.anomaly.spec import Spec
from edge_runtime.tasks.anomaly.switches import Switches
from edge_runtime.tasks.anomaly.tracks import Tracks
from edge_runtime.times import NEVER

_WARM_UP_STEPS = 4


class Reason(IntEnum):
    """Why a group has no verdict."""

    NONE = 0
    WARMING = 1
    MISSING = 2
    SETTLING = 3
    STANDING = 4
    RUN_SENSOR_MISSING = 5


REASONS = ("", "warming up", "most readings are missing", "settling", "not running", "the run sensor is missing")
"""In the order of `Reason`."""
_REASON_OF = {
    Machine.RUNS: Reason.NONE,
    Machine.SETTLES: Reason.SETTLING,
    Machine.STANDS: Reason.STANDING,
    Machine.UNKNOWN: Reason.RUN_SENSOR_MISSING,
}


class Features:
    """Joins the features of tracks and switches. `columns` and `shapes` say where each part lies."""

    def __init__(self, spec: Spec, model: Expectation) -> None:
        sensors = model.sensors
        self._step = model.step
        self.tracks = Tracks(spec, model) if spec.tracks else None
        self.switches = Switches(spec, sensors, model.step, model.timezone) if spec.switches else None
        self.shapes = (self.tracks.shapes if self.tracks else {}) | (self.switches.shapes if self.switches else {})
        self.columns: dict[str, slice] = {}
        self.width = 0
        for name, shape in self.shapes.items():
            self.columns[name] = slice(self.width, self.width + math.prod(shape))
            self.width += math.prod(shape)

        self.group_of = np.zeros(len(sensors), np.intp)
        for number, group in enumerate(spec.groups):
            self.group_of[group.sensors] = number
        sizes = np.array([len(group.sensors) for group in spec.groups])
        self._members = np.concatenate([group.sensors for group in spec.groups])
        self._first_member = sizes.cumsum() - sizes
        judged_share = [np.mean([sensors[index].is_judged for index in group.sensors]) for group in spec.groups]
        # Sensors that the owner has taken out are not awaited. A group with none left has no verdict.
        self._quorum = np.array(
            [group.quorum * share if share else np.inf for group, share in zip(spec.groups, judged_share, strict=True)]
        )
        self._machine_reason = np.array([_REASON_OF[state] for state in Machine], np.int8)
        self._blind = Latest(len(sizes))
        self._unwatched = Latest(len(sensors))
        self.rebased_at = np.full(len(sensors), -NEVER)
        """When each sensor's baseline was last shifted. Its windows start anew from there."""

    def push(self, seen: Comparison) -> tuple[NDArray[np.float32], NDArray[np.int8]]:
        """(rows, width) features, and (rows, groups) of `Reason`."""
        steps = seen.steps
        restarts = seen.restarts[:, None]
        # No window reaches back into a stop, a pause in the steps, or the time before a sensor's first reading.
        watched = self._unwatched.since(steps.time, restarts | (seen.machine > 0) | np.isnan(steps.last))
        parts = []
        if self.tracks:
            parts += self.tracks.push(seen, np.minimum(watched, steps.time[:, None] - self.rebased_at))
        if self.switches:
            parts += self.switches.push(steps, watched)
        flat = [part.reshape(len(steps), math.prod(part.shape[1:])) for part in parts]
        return np.concatenate(flat, axis=1, dtype=np.float32), self._reasons(seen, restarts)

    def _reasons(self, seen: Comparison, restarts: NDArray[np.bool_]) -> NDArray[np.int8]:
        heard = ~np.isnan(seen.steps.value[:, self._members])
        blind = np.add.reduceat(heard, self._first_member, axis=1, dtype=np.int32) < self._quorum
        warming = self._blind.since(seen.steps.time, blind | restarts) < _WARM_UP_STEPS * self._step
        own = np.where(blind, np.int8(Reason.MISSING), warming * np.int8(Reason.WARMING))
        return np.maximum(own, self._machine_reason[seen.machine[:, self._members[self._first_member]]])
