"""History files to sensors and readings."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from edge_runtime.data.history import History
from edge_runtime.data.readings import NO_READINGS, Readings
from edge_runtime.data.sensors import Sensor
from edge_runtime.errors import KithError
from training.config.site import SensorSettings, Site
from training.history.exclusions import without_exclusions
from training.history.file import File, some
from training.history.file_per_device import name_by_file
from training.history.formats import read_rows
from training.history.header import clean
from training.history.heartbeats import with_heartbeats
from training.history.labels import Labels
from training.history.layout import Layout
from training.history.merge import merged, renaming
from training.history.rhythm import step_of
from training.history.rows import Rows
from training.history.sensor_readings import SensorReader, configured_sensors
from training.history.strays import without_strays


@dataclass(frozen=True)
class Loaded:
    """A history, and all else that reading its files brought to light."""

    history: History
    step: float
    """Seconds."""
    labels: Labels | None = None
    """Those that the history itself carries."""
    notes: list[str] = field(default_factory=list)
    """What was dropped or changed, and why."""
    layout: Layout | None = None
    """If it was asked for, and the files are tables of one shape."""
    masked: Readings = field(default_factory=lambda: NO_READINGS)
    """Numbers that the files have, and that are missing in `history`: error codes, and what `without` took."""

    def without(self, rows: NDArray[np.bool_]) -> "Loaded":
        """With these of the history's readings missing."""
        readings = self.history.readings
        kept = replace(readings, value=np.where(rows, np.nan, readings.value))
        masked = Readings.joined([self.masked, readings[rows]])
        return replace(self, history=History(self.history.sensors, kept), masked=masked)


def read_history(
    paths: Iterable[Path],
    site: Site,
    known: Sequence[Sensor] | None = None,
    for_training: bool = False,
    with_layout: bool = False,
    mask_codes: bool = False,
    obey_marks: bool = True,
) -> Loaded:
    """With `known`, a bundle's sensors, nothing is inferred and the history has exactly those sensors.

    Error codes are left for the engine to report. With `mask_codes` they are missing instead.
    """
    notes: list[str] = []
    paths = list(paths)
    site = replace(site, sensors=_wired(known or ()) | site.sensors)
    if not paths:
        sensors = tuple(configured_sensors(site).values()) if known is None else tuple(known)
        return Loaded(History(sensors, NO_READINGS), float(site.general.step or step_of(sensors, {})))
    known_names = [sensor.name for sensor in known or ()]
    wanted = _wanted_names(site, known_names)
    parts = _read_files([File(Path(path), site, notes, with_layout, wanted, obey_marks) for path in paths])
    renamed = renaming((name for part in parts for name in part.names), site, known_names)
    spans = [span for part in parts if part.labels for span in part.labels.spans()]
    layout = Layout.joined([part.layout and part.layout.renamed(renamed) for part in parts])
    units = {name: given.unit or "" for name, given in site.sensors.items()}
    rows = merged(parts, renamed, units | {sensor.name: sensor.unit for sensor in known or ()})
    is_for_engine = for_training or known is not None
    if is_for_engine:
        rows = without_strays(rows, notes)
    reader = SensorReader(rows, site, known, mask_codes)
    history = reader.read(notes)
    if not len(history.readings):
        where = ", ".join(map(str, paths))
        if known is not None and not set(known_names) & set(rows.names):
            raise KithError(f"{where}: its sensors ({some(rows.names)}) are not the bundle's ({some(known_names)})")
        raise KithError(f"{where}: found no readings; " + "; ".join([*notes[:3], "export a time that has some"]))
    if is_for_engine:
        history = with_heartbeats(history, {name for name, hint in rows.hints.items() if hint.on_change})
    if for_training and site.history.exclude:
        history = without_exclusions(history, site, notes)
    step = float(site.general.step or step_of(history.sensors, reader.median_gaps))
    labels = Labels.flattened(spans) if spans else None
    return Loaded(history, step, labels, notes, layout, reader.masked(history))


def _read_files(files: list[File]) -> list[Rows]:
    tables = [(file, rows) for file in files for rows in read_rows(file)]
    parts = [rows for _, rows in tables]
    name_by_file([file for file, _ in tables], parts)
    return parts


def _wanted_names(site: Site, known: list[str]) -> frozenset[str]:
    configured = {name: given for name, given in site.sensors.items() if not given.ignore}
    names = [*known, *configured, *(clean(given.history_name) for given in configured.values())]
    return frozenset(name.casefold() for name in names if name)


def _wired(known: Sequence[Sensor]) -> dict[str, SensorSettings]:
    """A capture is decoded by the bundle's sources, also those that training found by itself."""
    return {
        each.name: SensorSettings(kind=each.kind, unit=each.unit, categories=each.categories, source=each.source)
        for each in known
        if each.source
    }
