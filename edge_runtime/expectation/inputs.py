"""Steps become the standard readings and changes that the model works on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edge_runtime.data.angles import full_turns, shorter_way
from edge_runtime.data.sensors import Sensor
from edge_runtime.expectation.gate import Gate
from edge_runtime.expectation.spec import Spec
from edge_runtime.stream.current import Current
from edge_runtime.stream.steps import Steps
from edge_runtime.times import NEVER, SECOND

FURTHEST = 1e4
"""Standard units. Further out, float32 would lose the other sensors' part in a sum."""


@dataclass(slots=True)
class Standard:
    """As in `Comparison`, and the readings in their own units."""

    restarts: NDArray[np.bool_]
    machine: NDArray[np.int8]
    value: NDArray[np.float32]
    reading: NDArray[np.float32]
    change: NDArray[np.float32]


class Standardiser:
    """A reading that is overdue, or from a machine that stands, counts as missing."""

    def __init__(self, spec: Spec, sensors: Sequence[Sensor], step: int) -> None:
        self.sensors = np.array([each.sensor for each in spec.members], np.intp)
        self.centre = np.array([each.centre for each in spec.members])
        self.scale = np.array([each.scale for each in spec.members])
        self.turns = full_turns(sensors)[self.sensors] / self.scale
        """An angle's full turn in standard units, and 0 for any other member."""
        self._step = step
        self._current = Current(sensors, self.sensors.tolist(), step / SECOND)
        self._gate = Gate(spec.run_sensors, len(sensors))
        self._gated = bool(spec.run_sensors)
        self._time = -NEVER
        self._previous = np.full((1, len(self.sensors)), np.nan, np.float32)

    def standard(self, value: NDArray) -> NDArray[np.float32]:
        return ((value - self.centre) / self.scale).clip(-FURTHEST, FURTHEST).astype(np.float32)

    def push(self, steps: Steps) -> Standard:
        restarts = steps.time - np.concatenate([[self._time], steps.time[:-1]]) != self._step
        machine = self._gate.states(steps, restarts)
        value = self._current(steps)
        if self._gated:
            value[machine[:, self.sensors] > 0] = np.nan
        reading = self.standard(value)
        change = shorter_way(reading - np.concatenate([self._previous, reading[:-1]]), self.turns)
        change[restarts] = np.nan
        self._time = int(steps.time[-1])
        self._previous = reading[-1:]
        return Standard(restarts, machine, value, reading, change)
