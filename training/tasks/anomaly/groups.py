"""Which sensors are scored together, and when."""

from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from edge_runtime.data.sensors import Sensor
from edge_runtime.errors import KithError
from edge_runtime.expectation import NAME
from edge_runtime.expectation.spec import RunSensor
from edge_runtime.tasks.anomaly.spec import Group
from training.core.fit import seed_everything
from training.core.job import Job
from training.models.expectation.fitting import FittedExpectation, Pace, fit_expectation
from training.tasks.anomaly.settings import Settings


def resolve_groups(settings: Settings, sensors: Sequence[Sensor]) -> list[Group]:
    """Every sensor is in one group at most. Run sensors and ignored ones are in none."""
    names = [sensor.name for sensor in sensors]
    owner = dict.fromkeys(_matching(settings.ignore, names, "anomaly.ignore"), "")
    groups = {}
    for name, given in settings.groups.items():
        if given.run_sensor and given.run_sensor not in names:
            raise KithError(
                f"anomaly.groups.{name}.run_sensor: there is no sensor {given.run_sensor!r}; check its name"
            )
        if given.run_sensor:
            owner[names.index(given.run_sensor)] = ""
        groups[name] = Group(name=name, sensors=[])
    for name, given in settings.groups.items():
        for index in _matching(given.sensors, names, f"anomaly.groups.{name}.sensors"):
            if owner.setdefault(index, name) not in ("", name):
                raise KithError(f"anomaly.groups: {names[index]} is in both {owner[index]} and {name}; keep it in one")
    for index, sensor in enumerate(sensors):
        if index not in owner:
            name = (sensor.place if settings.group_by == "place" else "") or "site"
            owner[index] = f"{name} (other)" if name in settings.groups else name
        if name := owner[index]:
            groups.setdefault(name, Group(name=name, sensors=[])).sensors.append(index)
    return list(groups.values())


def expectation_of(job: Job) -> FittedExpectation:
    """The site's one expectation model, which the settings of this task shape. It is fitted for the first who asks."""
    history, fitted = job.shared.get(NAME, (None, None))
    if history is not job.history:
        settings = job.site.task("anomaly", Settings)
        sensors = job.history.sensors
        names = [sensor.name for sensor in sensors]
        run_sensors = [
            RunSensor(
                sensor=names.index(given.run_sensor),
                sensors=group.sensors,
                above=given.running_above,
                settle=float(given.settle),
            )
            for group in resolve_groups(settings, sensors)
            if (given := settings.groups.get(group.name)) and given.run_sensor
        ]
        seed_everything(job.site.general.seed)
        fitted = fit_expectation(job, run_sensors, Pace.of(job.step, settings.accept_after))
        seed_everything(job.site.general.seed)  # so that no task depends on who asked first
        job.shared[NAME] = job.history, fitted
    return fitted


def _matching(patterns: Iterable[str], names: list[str], key: str) -> list[int]:
    found: set[int] = set()
    for pattern in patterns:
        hits = (
            [names.index(pattern)] if pattern in names else [n for n, s in enumerate(names) if fnmatchcase(s, pattern)]
        )
        if not hits:
            raise KithError(f"{key}: no sensor matches {pattern!r}; check it against the names that `kith init` lists")
        found.update(hits)
    return sorted(found)
