"""site.toml: all that a user can say about a site. Every key has a default."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec
from tzlocal import get_localzone_name

from edge_runtime.bundle.alert_settings import AlertSettings
from edge_runtime.data.roles import Role
from edge_runtime.data.sensors import Kind, Sensor
from edge_runtime.data.source import Source
from edge_runtime.errors import KithError
from edge_runtime.settings import Section, gather, typed
from edge_runtime.tasks import TASKS
from edge_runtime.tasks.results import Result
from edge_runtime.times import Duration, zone
from training.config.history_settings import HistorySettings
from training.roles.role import NO_ROLE, parse_role, roles_of

T = TypeVar("T")


class General(Section, frozen=True, kw_only=True):
    """The `[site]` table."""

    name: str = "site"
    timezone: str = ""
    """Empty is the workstation's."""
    step: Duration | None = None
    seed: Annotated[int, msgspec.Meta(ge=0)] = 0

    def __post_init__(self) -> None:
        if self.step is not None and not 0.001 <= self.step <= 31 * 86400:
            raise ValueError("`step` must be between 1ms and 31d")


class SensorSettings(Section, frozen=True, kw_only=True):
    """What is left out is inferred from the history."""

    kind: Kind | None = None
    unit: str | None = None
    place: str | None = None
    role: str = ""
    """What it watches in a home, such as "bed pressure", or "none"."""
    quantity: str | None = None
    period: Duration | None = None
    max_age: Duration | None = None
    """0 holds the last value for ever."""
    categories: tuple[str, ...] = ()
    low: float | None = None
    high: float | None = None
    lasting: Duration = Duration(0)
    """How long `low` or `high` must stay crossed before the alert opens."""
    valid: tuple[float, float] | None = None
    """The lowest and highest number that can be a reading."""
    angle: bool | None = None
    history_name: str = ""
    """Its name in history files, where that differs."""
    ignore: bool = False
    watch_only: bool = False
    """It is held to its limits, but raises no anomaly or fault."""
    source: Source | None = None

    def __post_init__(self) -> None:
        if self.role and self.role.casefold() != NO_ROLE:
            parse_role(self.role)
        if self.low is not None and self.high is not None and self.low > self.high:
            raise ValueError("`low` is above `high`, so every value would raise an alert")
        if self.lasting and self.low is None and self.high is None:
            raise ValueError("`lasting` is how long a limit must stay crossed; give `low` or `high` too")
        if self.valid and self.valid[0] >= self.valid[1]:
            raise ValueError("`valid` is the lowest and then the highest possible reading, such as [0, 14]")


class _Tables(Section, frozen=True, kw_only=True):
    site: General = General()
    history: HistorySettings = HistorySettings()
    alerts: AlertSettings = AlertSettings()
    sensors: dict[str, Any] = {}  # noqa: RUF012 (msgspec copies it)


@dataclass(frozen=True)
class Site:
    """The whole file, checked, with its overrides applied."""

    general: General
    timezone: str
    history: HistorySettings
    alerts: AlertSettings
    sensors: dict[str, SensorSettings]
    table: dict[str, Any]
    """The settings as the user gave them."""
    folder: Path
    """Relative paths in the settings start here."""
    configs: tuple[Path, ...] = ()

    @classmethod
    def load(
        cls, paths: Iterable[Path] = (), overrides: Iterable[str] = (), base: dict[str, Any] | None = None
    ) -> "Site":
        paths = list(paths)
        overrides = list(overrides)
        where = " with ".join([*map(str, paths), *(["--set"] if overrides else [])])
        site = cls.from_table(gather(paths, overrides, base), where or "settings", paths[0].parent if paths else Path())
        return replace(site, configs=tuple(paths))

    @classmethod
    def from_table(cls, table: dict[str, Any], where: str = "settings", folder: Path = Path()) -> "Site":
        tables = typed({key: value for key, value in table.items() if key not in TASKS}, _Tables, where)
        sensors = {
            name: typed(given, SensorSettings, where, f'sensors."{name}"') for name, given in tables.sensors.items()
        }
        for task in set(TASKS) & set(table):
            typed(table[task], settings_class(task), where, task)
        for rule in (rule for rule in tables.alerts.rules if rule.task):
            if rule.task not in TASKS:
                raise KithError(f"{where}: the rule {rule.name!r} needs a task out of {', '.join(TASKS)}")
            if rule.field not in (fields := set(result_class(rule.task).__struct_fields__) - {"time"}):
                raise KithError(
                    f"{where}: the rule {rule.name!r}: {rule.task} results have no field {rule.field!r}; "
                    f"set `field` to one of {', '.join(sorted(fields))}"
                )
        timezone = tables.site.timezone or get_localzone_name() or "UTC"
        try:
            zone(timezone)
        except KithError as error:
            raise KithError(f"{where}: site.timezone: {error}") from None
        return cls(tables.site, timezone, tables.history, tables.alerts, sensors, table, folder)

    def task(self, name: str, kind: type[T]) -> T:
        """The table `[name]` as that task's `Settings`."""
        return typed(self.table.get(name, {}), kind, "settings", name)

    def roles(self, sensors: Sequence[Sensor]) -> dict[str, Role]:
        """Of those of `sensors` that show what people do indoors, by name and in their order."""
        return roles_of(sensors, {name: given.role for name, given in self.sensors.items()})

    @property
    def history_files(self) -> tuple[Path, ...]:
        return tuple(self.folder / name for name in self.history.files)

    @property
    def labels_file(self) -> Path | None:
        return self.folder / self.history.labels if self.history.labels else None

    def task_files(self, tasks: Iterable[str] = TASKS) -> list[Path]:
        """Those that these tasks' settings name, as they are written there."""
        values = (each for task in tasks for each in msgspec.structs.astuple(self.task(task, settings_class(task))))
        return [value for value in values if isinstance(value, Path)]

    def own_files(self) -> list[Path]:
        """The configs and the files that they name, as far as they exist. No output may replace one."""
        named = [*self.history_files, self.labels_file, *(self.folder / file for file in self.task_files())]
        return [path for path in (*self.configs, *named) if path and path.exists()]


def settings_class(task: str) -> Any:
    return import_module(f"training.tasks.{task}.settings").Settings


def result_class(task: str) -> type[Result]:
    package = import_module(f"edge_runtime.tasks.{task}").__name__
    return next(kind for kind in Result.__subclasses__() if kind.__module__.startswith(f"{package}."))
