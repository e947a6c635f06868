"""Steps become the rows of evidence that the encoder's windows are cut from."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edge_runtime.bundle.graph import Graph
from edge_runtime.expectation.comparison import Comparison
from edge_runtime.expectation.model import Expectation
from edge_runtime.tasks.faults.changes import Changes
from edge_runtime.tasks.faults.spec import CHANNELS, FROZEN, SEEN, Watched
from edge_runtime.times import SECOND

_LARGEST = 1e20


class EvidenceRows(NamedTuple):
    """Each is (steps, watched), but for the first."""

    channels: NDArray[np.float32]
    """(steps, watched, CHANNELS)"""
    residual: NDArray[np.float32]
    """Each reading less its neighbours' estimate, in its own unit. NaN where it or they are missing."""
    familiar: NDArray[np.float32]
    """1 within the range that the site was trained on, and falling towards 0 as the neighbours leave it."""
    judged: NDArray[np.bool_]
    """The sensor is there, and its machine runs."""


def graph_inputs(seen: Comparison, change: NDArray, distrusted: NDArray[np.bool_]) -> dict[str, NDArray]:
    """All that a graph `faults.evidence` may take. The first four are of all sensors, and the others of members."""
    offered = {
        "value": seen.steps.value.clip(-_LARGEST, _LARGEST),
        "change": change.clip(-_LARGEST, _LARGEST),
        "repeats": np.zeros_like(change),
        "distrusted": np.broadcast_to(distrusted, change.shape),
        "profile_change": seen.change - seen.own_change,
        "estimated_change": seen.estimated_change,
        "shared_change": seen.shared_change,
        "unrest": seen.unrest,
        "offset": seen.offset,
        "spread": seen.spread,
    }
    return {name: array.astype(np.float32, copy=False) for name, array in offered.items()}


class Evidence:
    """The live stream, a taught example and training each have one."""

    def __init__(self, graph: Graph, watched: Sequence[Watched], model: Expectation) -> None:
        self.columns = np.array([each.sensor for each in watched])
        self.distrusted = np.zeros(len(model.sensors), bool)
        self._graph = graph
        self._model = model
        self._is_judged = np.array([model.sensors[each.sensor].is_judged for each in watched])
        self._changes = Changes(model.sensors, model.step / SECOND)
        self._member_sensors = model.inputs.sensors
        self._can_stick = np.flatnonzero([each.sensor in model.member_of for each in watched])
        self._members = [model.member_of[sensor] for sensor in self.columns[self._can_stick].tolist()]

    def healthy_residual(self, column: int) -> float:
        """Where a watched sensor's residual belongs in this season. NaN if the bundle's residual is not the model's."""
        model = self._model
        if "offset" not in self._graph.inputs:
            return math.nan
        member = model.member_of[int(self.columns[column])]
        return float(model.inputs.scale[member] * model.baselines.unshared(less=model.shifts)[member])

    def push(self, seen: Comparison) -> EvidenceRows:
        standing = seen.machine > 0
        change, reported = self._changes.of(seen.steps, standing)
        change[:, self._member_sensors] = np.where(seen.wakes, np.nan, change[:, self._member_sensors])
        offered = graph_inputs(seen, change, self.distrusted)
        # An amendment lists new sensors after those that the graph knows.
        found = self._graph.run_named(
            {name: offered[name][:, : shape[1]] for name, shape in self._graph.shapes.items()}
        )
        rows = np.zeros((len(change), len(self.columns), CHANNELS), np.float32)
        rows[..., :SEEN] = found["compared"]
        rows[..., SEEN] = reported[:, self.columns]
        rows[:, self._can_stick, FROZEN] = seen.stillness[:, self._members] >= 1
        founded = found["founded"] > 0
        judged = ~(np.isnan(seen.steps.value) | standing)[:, self.columns] & self._is_judged
        residual = np.where(founded, found["residual"], np.float32(np.nan))
        return EvidenceRows(rows, residual, np.where(founded, found["founded"], 1), judged)
