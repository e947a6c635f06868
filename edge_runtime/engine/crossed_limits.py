"""Raises a concern while a limit is crossed. That needs no model, so every bundle has it."""

import numpy as np
from numpy.typing import NDArray

from edge_runtime.bundle.bundle import Bundle
from edge_runtime.stream.steps import Steps
from edge_runtime.tasks.base import Task
from edge_runtime.tasks.limits import Limits, amount
from edge_runtime.tasks.results import Concern, Edges, Output

LIMIT = "limit/"


class CrossedLimits(Task):
    def __init__(self, bundle: Bundle) -> None:
        self._limits = Limits(bundle.manifest.sensors, bundle.manifest.step)
        self._changes = Edges(len(self._limits))
        pairs = zip(self._limits.sensors, self._limits.sides, strict=True)
        self._keys = [f"{LIMIT}{sensor.name}/{side}" for sensor, side in pairs]
        self.keys = frozenset(self._keys)

    def on_steps(self, steps: Steps, distrusted: NDArray[np.bool_], out: Output) -> None:
        limits = self._limits
        now = limits.signed(steps)
        crossed = now > limits.limit
        for row, column in self._changes.find(crossed, ~np.isnan(now)):
            sensor, seen = limits.sensors[column], limits.by_name(column, now[row, column])
            message = f"{sensor.name} is {limits.phrases[column]}, at {amount(seen[sensor.name], sensor)}"
            out.concerns.append(
                Concern(
                    key=self._keys[column],
                    time=int(steps.time[row]),
                    active=bool(crossed[row, column]),
                    message=message + limits.ending(column, distrusted) if crossed[row, column] else "",
                    severity="critical",
                    sensors=(sensor.name,),
                    seen=seen,
                    clear_after=limits.clear_after,
                )
            )
