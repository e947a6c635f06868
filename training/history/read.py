"""History files to sensors and readings."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec
import numpy as np

from edge_runtime.data.history import History
from edge_runtime.data.readings import NO_READINGS, UNHEARD, Readings
from edge_runtime.data.sensors import Sensor
from edge_runtime.data.validity import plain_error_codes
from edge_runtime.errors import KithError
from training.config.site import SensorSettings, Site
from training.history.exclusions import without_exclusions
from training.history.file import File, counted, some
from training.history.formats import read_rows
from training.history.infer import declared, inferred, usual, values_of
from training.history.labels import Labels
from training.history.layout import Layout
from training.history.merge import Merged, idle_cells, merged, renaming, repeats
from training.history.rhythm import EVENT_STEP, gaps_of, step_of
from training.history.rows import Hint, rows_by_sensor
from training.history.series import MAX_CATEGORIES, Series
from training.history.strays import without_strays


@dataclass(frozen=True)
class Loaded:
    history: History
    step: float
    """Seconds."""
    labels: Labels | None = None
    """Those that the history itself carries."""
    notes: list[str] = field(default_factory=list)
    """What was dropped or changed, and why."""
    layout: Layout | None = None
    """If it was asked for, and the files are tables of one shape."""


def read_history(
    paths: Iterable[Path],
    site: Site,
    known: Sequence[Sensor] | None = None,
    for_training: bool = False,
    with_layout: bool = False,
) -> Loaded:
    """With `known`, a bundle's sensors, nothing is inferred and the history has exactly those sensors."""
    notes: list[str] = []
    paths = list(paths)
    site = replace(site, sensors=_wired(known or ()) | site.sensors)
    parts = [read_rows(File(Path(path), site, notes, with_layout)) for path in paths]
    if not parts:
        sensors = tuple(_configured(site).values()) if known is None else tuple(known)
        return Loaded(History(sensors, NO_READINGS), float(site.general.step or step_of(sensors, {})))
    renamed = renaming((name for part in parts for name in part.names), site, (each.name for each in known or ()))
    spans = [span for part in parts if part.labels for span in part.labels.spans()]
    layout = Layout.joined([part.layout and part.layout.renamed(renamed) for part in parts])
    rows = merged(parts, renamed)
    if for_training or known is not None:
        rows = without_strays(rows, notes)
    history, paces = _history(rows, site, known, notes)
    if not len(history.readings):
        where, wanted = ", ".join(map(str, paths)), [sensor.name for sensor in known or ()]
        if known is not None and not set(wanted) & set(rows.names):
            raise KithError(f"{where}: its sensors ({some(rows.names)}) are not the bundle's ({some(wanted)})")
        raise KithError(f"{where}: found no readings; " + "; ".join([*notes[:3], "export a time that has some"]))
    if for_training and site.history.exclude:
        history = without_exclusions(history, site, notes)
    step = float(site.general.step or step_of(history.sensors, paces))
    return Loaded(history, step, Labels.flattened(spans) if spans else None, notes, layout)


def _wired(known: Sequence[Sensor]) -> dict[str, SensorSettings]:
    """A capture is decoded by the bundle's sources, also those that training found by itself."""
    return {
        sensor.name: SensorSettings(kind=sensor.kind, categories=sensor.categories, source=sensor.source)
        for sensor in known
        if sensor.source
    }


def _configured(site: Site) -> dict[str, Sensor]:
    return {name: declared(name, given, Hint()) for name, given in sorted(site.sensors.items()) if not given.ignore}


def _history(
    rows: Merged, site: Site, known: Sequence[Sensor] | None, notes: list[str]
) -> tuple[History, dict[str, float]]:
    """Reads each sensor's cells. Also gives each sensor's median gap."""
    sensors = _configured(site) if known is None else {sensor.name: sensor for sensor in known}
    paces: dict[str, float] = {}
    remarks: dict[str, list[str]] = defaultdict(list)
    keep, duplicates = np.zeros(len(rows.time), bool), 0
    for name, own in zip(rows.names, rows_by_sensor(rows.sensor, len(rows.names)), strict=True):
        given = site.sensors.get(name, SensorSettings())
        # A gateway's marks of unheard time say nothing about how a sensor reports.
        marks, own = own[rows.origin[own] >= UNHEARD], own[rows.origin[own] < UNHEARD]
        if given.ignore or not len(own):
            continue
        series = Series(rows.time[own], rows.value[own], rows.word[own], rows.words)
        if known is None:
            hint = rows.hints.get(name, Hint())
            sensor, value = inferred(name, given, hint, series, name in rows.wide, site.history.missing)
            if name not in site.sensors and (reason := _useless(sensor, value)):
                remarks[reason].append(name)
                continue
        elif name in sensors:
            sensor = sensors[name]
            # The bundle's own codes are left for its engine to report, as on a gateway.
            value, _ = values_of(sensor, series, tuple(set(site.history.missing) - set(sensor.missing)))
        else:
            remarks["left out, as the bundle has no such sensor"].append(name)
            continue
        for remark in series.notes:
            remarks[remark].append(name)
        rows.value[own] = value
        if len(marks):
            held = Series(rows.time[marks], rows.value[marks], rows.word[marks], rows.words)
            rows.value[marks] = values_of(sensor, held, ())[0]
            keep[marks] = True
        said = ~idle_cells(series.time, series.word, sensor.period)
        own, time, value = own[said], series.time[said], value[said]
        again = repeats(time, value, rows.file[own])
        keep[own[~again]], duplicates = True, duplicates + int(again.sum())
        if known is None:
            valid = np.where(plain_error_codes(sensor, value), np.nan, value)
            sensors[name] = msgspec.structs.replace(
                sensor, usual=usual(time, valid, int(rows.time[-1]), sensor.max_age)
            )
        gaps = gaps_of(time)
        paces[name] = float(np.median(gaps)) if len(gaps) else EVENT_STEP
    notes += [f"{some(names)}: {remark}" for remark, names in remarks.items()]
    if duplicates:
        notes.append(f"dropped {counted(duplicates, 'repeated reading')} with the same time, sensor and value")
    listed = tuple(sensors[name] for name in (sorted(sensors) if known is None else sensors))
    if unheard := sorted(set(sensors) - set(rows.names)):
        notes.append(f"{some(unheard)}: not in the history")
    position = {sensor.name: index for index, sensor in enumerate(listed)}
    sensor_of = np.array([position.get(name, -1) for name in rows.names], np.int32)[rows.sensor]
    readings = Readings(rows.time, sensor_of, rows.value, rows.origin)
    return History(listed, readings if keep.all() else readings[keep]), paces


def _useless(sensor: Sensor, value: np.ndarray) -> str:
    if len(sensor.categories) > MAX_CATEGORIES:
        return f"left out as free text, with more than {MAX_CATEGORIES} different values"
    return "left out for having no value at all" if np.isnan(value).all() else ""
