"""Which sensors are scored together, and when."""

from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

import numpy as np
from numpy.typing import NDArray

from edge_runtime.data.sensors import Sensor
from edge_runtime.errors import KithError
from edge_runtime.tasks.anomaly.gate import Gate
from edge_runtime.tasks.anomaly.spec import Group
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
        run_sensor = names.index(given.run_sensor) if given.run_sensor else None
        if run_sensor is not None:
            owner[run_sensor] = ""
        groups[name] = Group(
            name=name, sensors=[], run_sensor=run_sensor, running_above=given.running_above, settle=float(given.settle)
        )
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


def running(group: Group, time: NDArray[np.int64], value: NDArray) -> NDArray[np.bool_]:
    """The steps in which the group runs and has settled."""
    if group.run_sensor is None:
        return np.ones(len(time), bool)
    return Gate([group]).reasons(time, value, np.arange(len(time))[:, None] == 0)[:, 0] == 0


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
