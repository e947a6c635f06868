"""Runs a bundle's forecast graphs: the site's own, and the pretrained one for sensors that training did not know."""

from collections.abc import Sequence
from dataclasses import fields

import msgspec
import numpy as np
from numpy.typing import NDArray

from edge_runtime.bundle.bundle import Bundle
from edge_runtime.stream.current import Current
from edge_runtime.stream.steps import Steps
from edge_runtime.tasks.angle_parts import AngleParts, with_angles_twice
from edge_runtime.tasks.forecast.bridge import BridgeWeights
from edge_runtime.tasks.forecast.inputs import InputBuilder
from edge_runtime.tasks.forecast.spec import VIEWS, Spec

NEWCOMERS = "forecast.newcomers"
"""The graph that forecasts any one sensor from its own past. Its batch axis runs over steps and sensors."""


class _Group:
    """Sensors that share one graph."""

    def __init__(self, bundle: Bundle, spec: Spec, bridge: BridgeWeights, graph: str) -> None:
        manifest = bundle.manifest
        self._graph = bundle.graph(graph)
        self._one_by_one = graph == NEWCOMERS
        self._nodes = np.array(spec.nodes)
        self._columns = len(spec.decimals)
        self._horizon = spec.horizon
        self._kept_channels = np.r_[:VIEWS, spec.first_slot_lag : spec.channels]
        self._current = Current(manifest.sensors, spec.nodes, manifest.step)
        self._angles = AngleParts(manifest.sensors, spec.nodes)
        self._inputs = InputBuilder(spec, bridge, manifest.step, manifest.timezone)

    def push(self, steps: Steps, distrusted: NDArray[np.bool_], wanted: NDArray[np.bool_]) -> tuple[NDArray, ...]:
        value = self._angles.split(self._current(steps))
        inputs = self._inputs.push(steps.time, value, distrusted[self._nodes], wanted)
        if not len(inputs):
            answer = np.zeros((0, 4, self._columns, self._horizon), np.float32)
        elif self._one_by_one:
            answer = self._graph.run(inputs.reshape(-1, 1, inputs.shape[2]))[0]
            answer = answer.reshape(len(inputs), self._columns, -1, self._horizon).swapaxes(1, 2)
        else:
            answer = self._graph.run(inputs)[0]
        if answer.shape[1] == 3:  # a graph with no pretrained network
            answer = answer[:, [0, 1, 2, 0]]
        return value[:, : self._columns], inputs[:, : self._columns, self._kept_channels], answer


class Drafting:
    """Its columns are the sensors with a forecast, an angle twice: those that were trained on, then the newcomers."""

    def __init__(self, bundle: Bundle, spec: Spec) -> None:
        bridge = BridgeWeights(*(bundle.arrays[f"forecast.{part.name}"] for part in fields(BridgeWeights)))
        self._groups = [_Group(bundle, spec, bridge, "forecast")]
        self.columns = spec.nodes[: len(spec.decimals)]
        if spec.serves_newcomers and (newcomers := _newcomers(bundle, self.columns)):
            alone = msgspec.structs.replace(spec, nodes=newcomers, decimals=[0] * len(newcomers))
            self._groups.append(_Group(bundle, alone, BridgeWeights.holding(np.zeros(len(newcomers))), NEWCOMERS))
            self.columns = self.columns + newcomers

    def push(self, steps: Steps, distrusted: NDArray[np.bool_], wanted: NDArray[np.bool_]) -> Sequence[NDArray]:
        """Gives the readings (steps, columns), and for the `wanted` steps the inputs and the graphs' answer.

        The inputs are (steps, columns, channels) without the views. The answer is (steps, 4, columns, horizon): the
        site's forecast, its low and high ends, and the pretrained network's forecast.
        """
        parts = [group.push(steps, distrusted, wanted) for group in self._groups]
        if len(parts) == 1:
            return parts[0]
        return [np.concatenate(part, axis) for part, axis in zip(zip(*parts, strict=True), (1, 1, 2), strict=True)]


def _newcomers(bundle: Bundle, trained: Sequence[int]) -> list[int]:
    sensors = bundle.manifest.sensors
    measured = {position for position, sensor in enumerate(sensors) if sensor.kind == "measurement"}
    return with_angles_twice(sensors, sorted(measured.difference(trained)))
