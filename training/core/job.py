"""What a task is given to train on or be scored on, and what training gives back."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import msgspec
from numpy.typing import NDArray

from edge_runtime.bundle.bundle import Bundle
from edge_runtime.bundle.graph import FrozenGraph
from edge_runtime.bundle.manifest import Manifest, TaskEntry
from edge_runtime.data.history import History
from edge_runtime.data.sensors import Sensor
from edge_runtime.expectation import NAME as EXPECTATION
from edge_runtime.stream.step_grid import all_steps
from edge_runtime.stream.steps import Steps
from edge_runtime.times import micros
from training.config.site import Site
from training.history.labels import Labels


class NotEnoughData(Exception):
    """The history cannot support this task. The message says what it needs."""


@dataclass(frozen=True)
class Part:
    """One task's share of a bundle. Names are as in `Bundle`."""

    entry: TaskEntry
    graphs: dict[str, FrozenGraph]
    arrays: dict[str, NDArray] = field(default_factory=dict)
    expectation: "Part | None" = None
    """The expectation model, if the task reads it. All tasks of a job have the same one."""


@dataclass(frozen=True)
class Job:
    """A site's settings and history, on one step."""

    site: Site
    history: History
    step: float
    """Seconds."""
    labels: Labels | None = None
    budget_share: float = 1.0
    """How much of the site's false-alarm budget anomaly and faults divide. In a home, care has the rest."""
    shared: dict[str, Any] = field(default_factory=dict, repr=False, compare=False)
    """What one task has fitted and another can use."""

    @cached_property
    def steps(self) -> Steps:
        return all_steps(self.history, micros(self.step))

    def bundle(self, parts: dict[str, Part], failed: dict[str, str] | None = None) -> Bundle:
        if expectation := next((part.expectation for part in parts.values() if part.expectation), None):
            parts = parts | {EXPECTATION: expectation}
        roles = self.site.roles(self.history.sensors)
        sensors = (msgspec.structs.replace(each, role=roles.get(each.name)) for each in self.history.sensors)
        manifest = Manifest(
            site=self.site.general.name,
            timezone=self.site.timezone,
            step=self.step,
            sensors=tuple(map(self._with_declared_codes, sensors)),
            tasks={name: part.entry for name, part in parts.items() if name != EXPECTATION},
            expectation=parts[EXPECTATION].entry if EXPECTATION in parts else None,
            failed=failed or {},
            alerts=self.site.alerts,
            trained_on=(self.history.start, self.history.end) if len(self.history.readings) else None,
            config=self.site.table,
        )
        graphs = {name: graph for part in parts.values() for name, graph in part.graphs.items()}
        arrays = {name: array for part in parts.values() for name, array in part.arrays.items()}
        return Bundle(manifest, graphs, arrays)

    def _with_declared_codes(self, sensor: Sensor) -> Sensor:
        if sensor.kind not in ("measurement", "counter"):
            return sensor
        return msgspec.structs.replace(sensor, missing=sensor.missing or self.site.history.missing)
