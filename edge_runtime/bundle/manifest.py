"""manifest.json: all of a bundle that is not a graph or an array."""

from typing import Annotated, Any

import msgspec

from edge_runtime.bundle.alert_settings import AlertSettings
from edge_runtime.data.sensors import MAX_SENSORS, Sensor

FORMAT = 2


class Score(msgspec.Struct, frozen=True, omit_defaults=True):
    """One figure, beside what a simple method reached on the same data."""

    name: str
    value: float
    baseline: float | None = None
    baseline_name: str = ""
    unit: str = ""
    higher_is_better: bool = False


class TaskEntry(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What the manifest says of one task."""

    lookback: float
    """Seconds of recording that bring a new engine to the results of one that never stopped."""
    spec: dict[str, Any]
    """The task's own typed record, as `settings.plain` gives it."""
    neighbours: dict[str, list[str]] = {}
    scores: list[Score] = []
    """Measured on the time that training held out."""
    notes: list[str] = []
    lost_to_baseline: bool = False


class Manifest(msgspec.Struct, frozen=True, kw_only=True):
    """The site, its sensors, its alert settings and an entry for each task."""

    format: int = FORMAT
    site: str
    timezone: str
    step: Annotated[float, msgspec.Meta(ge=0.001, le=31 * 86400)]
    sensors: Annotated[tuple[Sensor, ...], msgspec.Meta(min_length=1, max_length=MAX_SENSORS)]
    tasks: dict[str, TaskEntry] = {}
    expectation: TaskEntry | None = None
    """The model that `anomaly` and `faults` share. Its graph and arrays are named as if it were a task."""
    failed: dict[str, str] = {}
    """The tasks whose training failed, each with the reason."""
    alerts: AlertSettings = AlertSettings()
    trained_on: tuple[int, int] | None = None
    """The first and last instant of the training history."""
    config: dict[str, Any] = {}
    """The site's settings, so that `kith evaluate --folds` can train the same way again."""

    def may_alert(self, task: str) -> bool:
        return not self.tasks[task].lost_to_baseline or task in self.alerts.despite_baseline
