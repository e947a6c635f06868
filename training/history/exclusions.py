"""`history.exclude`: times that training must not learn from, such as a breakdown or building work."""

from fnmatch import fnmatchcase

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from edge_runtime.data.history import History
from edge_runtime.data.readings import RETAINED, Readings
from edge_runtime.errors import KithError
from edge_runtime.times import iso
from training.config.history_settings import Exclusion
from training.config.site import Site
from training.history.file import counted
from training.history.infer import usual
from training.history.rows import rows_by_sensor
from training.history.typed_time import parse_time


def without_exclusions(history: History, site: Site, notes: list[str]) -> History:
    spans: dict[int, list[tuple[int, int]]] = {}
    for number, exclusion in enumerate(site.history.exclude):
        start, end, chosen = _resolved(exclusion, f"history.exclude[{number}]", history, site)
        for index in chosen:
            spans.setdefault(index, []).append((start, end))
    kept, count = without_spans(history, spans)
    notes.append(f"history.exclude: left {counted(count, 'reading')} out of training")
    return kept


def without_spans(history: History, spans: dict[int, list[tuple[int, int]]]) -> tuple[History, int]:
    """Each sensor is missing from each of its starts, and has its value of that moment back at each end.

    `spans` are by the sensor's position. It also gives the number of readings left out.
    """
    readings = history.readings
    sensors = list(history.sensors)
    keep = np.ones(len(readings), bool)
    marks = []
    rows_of = rows_by_sensor(readings.sensor, len(sensors))
    for index, own_spans in spans.items():
        own = rows_of[index]
        time = readings.time[own]
        value = readings.value[own]
        sensor = sensors[index]
        inside = [(start, end) for start, end in own_spans if start <= history.end and end > history.start]
        for start, end in _united([(max(start, history.start), end) for start, end in inside]):
            first, last = time.searchsorted([start, end])
            keep[own[first:last]] = False
            marks.append(Readings.of([start], [index], [np.nan]))
            if last and end <= history.end and (not sensor.max_age or end - time[last - 1] < sensor.max_age * 1e6):
                marks.append(
                    Readings.of([end], [index], [0 if sensor.kind == "event" else value[last - 1]], [RETAINED])
                )
        sensors[index] = replace(
            sensor, usual=usual(time, np.where(keep[own], value, np.nan), history.end, sensor.max_age)
        )
    kept = Readings.joined([*marks, readings[keep]]).in_time_order()
    return History(tuple(sensors), kept), int((~keep).sum())


def excluded_readings(history: History, site: Site) -> NDArray[np.bool_]:
    """Marks the measured values that `history.exclude` names. Events stay, as nothing could take their place."""
    readings = history.readings
    excluded = np.zeros(len(readings), bool)
    for number, exclusion in enumerate(site.history.exclude):
        start, end, chosen = _resolved(exclusion, f"history.exclude[{number}]", history, site)
        rows = slice(*readings.time.searchsorted([start, end]))
        excluded[rows] |= np.isin(readings.sensor[rows], [n for n in chosen if history.sensors[n].kind != "event"])
    return excluded & ~np.isnan(readings.value)


def _resolved(exclusion: Exclusion, where: str, history: History, site: Site) -> tuple[int, int, set[int]]:
    try:
        start, end = (parse_time(str(given), site) for given in (exclusion.start, exclusion.end))
    except KithError as error:
        raise KithError(f"{where}: {error}") from None
    if end <= start:
        raise KithError(f"{where}: the end {iso(end)} is not after the start {iso(start)}")
    chosen: set[int] = set()
    for pattern in exclusion.sensors or ["*"]:
        found = {n for n, each in enumerate(history.sensors) if each.name == pattern or fnmatchcase(each.name, pattern)}
        if not found:
            raise KithError(f"{where}: no sensor matches {pattern!r}; write a name, or a pattern such as 'pump/*'")
        chosen |= found
    return start, end, chosen


def _united(spans: list[tuple[int, int]]) -> list[tuple[int, int]]:
    united: list[tuple[int, int]] = []
    for start, end in sorted(spans):
        if united and start <= united[-1][1]:
            united[-1] = united[-1][0], max(end, united[-1][1])
        else:
            united.append((start, end))
    return united
