"""The merged cells of all files to sensors and their readings, one sensor at a time."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from edge_runtime.data.history import History
from edge_runtime.data.readings import UNHEARD, Readings
from edge_runtime.data.sensors import Sensor
from edge_runtime.data.validity import plain_error_codes
from training.config.site import SensorSettings, Site
from training.history.conflicts import check_conflicts
from training.history.file import counted, some
from training.history.infer import declared, inferred, usual, values_of
from training.history.merge import Merged, idle_cells, repeats
from training.history.rhythm import EVENT_STEP, gaps_of
from training.history.rows import Hint, rows_by_sensor
from training.history.series import MAX_CATEGORIES, Series


def configured_sensors(site: Site) -> dict[str, Sensor]:
    return {name: declared(name, given, Hint()) for name, given in sorted(site.sensors.items()) if not given.ignore}


class SensorReader:
    """Infers each sensor, or takes it from the `known` ones of a bundle, and turns its cells into values.

    Error codes stay as they were written, for the engine to report, unless `mask_codes` is set.
    """

    def __init__(self, rows: Merged, site: Site, known: Sequence[Sensor] | None, mask_codes: bool) -> None:
        self._rows = rows
        self._site = site
        self._infers = known is None
        self._mask_codes = mask_codes
        self._sensors = configured_sensors(site) if known is None else {sensor.name: sensor for sensor in known}
        self._kept = np.zeros(len(rows.time), bool)
        self._remarks: dict[str, list[str]] = defaultdict(list)
        """The names of the sensors that each is about."""
        self._repeats = 0
        self.median_gaps: dict[str, float] = {}
        self._masked: dict[str, tuple[NDArray[np.int64], NDArray[np.float64]]] = {}

    def read(self, notes: list[str]) -> History:
        rows = self._rows
        for name, own in zip(rows.names, rows_by_sensor(rows.sensor, len(rows.names)), strict=True):
            # A gateway's marks of unheard time say nothing about how a sensor reports.
            is_mark = rows.origin[own] >= UNHEARD
            if not is_mark.all() and not self._site.sensors.get(name, SensorSettings()).ignore:
                self._read_sensor(name, own[~is_mark], own[is_mark])
        notes += [f"{some(names)}: {remark}" for remark, names in self._remarks.items()]
        if self._repeats:
            notes.append(f"dropped {counted(self._repeats, 'repeated reading')} with the same time, sensor and value")
        if unheard := sorted(set(self._sensors) - set(rows.names)):
            notes.append(f"{some(unheard)}: not in the history")
        listed = tuple(self._sensors[name] for name in (sorted(self._sensors) if self._infers else self._sensors))
        position = {sensor.name: index for index, sensor in enumerate(listed)}
        sensor_of = np.array([position.get(name, -1) for name in rows.names], np.int32)[rows.sensor]
        readings = Readings(rows.time, sensor_of, rows.value, rows.origin)
        return History(listed, readings if self._kept.all() else readings[self._kept])

    def masked(self, history: History) -> Readings:
        """The numbers that `mask_codes` took out of the `history` that was read, as they were written."""
        found = [(n, *self._masked[each.name]) for n, each in enumerate(history.sensors) if each.name in self._masked]
        return Readings.joined([Readings.of(time, np.full(len(time), n), value) for n, time, value in found])

    def _read_sensor(self, name: str, own: NDArray[np.intp], marks: NDArray[np.intp]) -> None:
        rows = self._rows
        series = Series(rows.time[own], rows.value[own], rows.word[own], rows.words)
        if (found := self._sensor_and_values(name, series)) is None:
            return
        sensor, value = found
        if len(marks):
            held = Series(rows.time[marks], rows.value[marks], rows.word[marks], rows.words)
            rows.value[marks], _ = values_of(sensor, held, ())
            self._kept[marks] = True
        codes = plain_error_codes(sensor, value) if self._infers else np.zeros(len(value), bool)
        valid = np.where(codes, np.nan, value)
        if codes.any():
            listed = ", ".join(f"{code:g}" for code in np.unique(value[codes])[:5])
            series.notes.append(f"took {listed} for an error code or an impossible value, which counts as missing")
        if self._mask_codes:
            written = np.where(codes, value, series.value)
            is_masked = codes | (np.isnan(value) & np.isin(written, self._site.history.missing))
            self._masked[name] = series.time[is_masked], written[is_masked]
        rows.value[own] = valid if self._mask_codes else value
        said = ~idle_cells(series.time, series.word, sensor.period)
        own = own[said]
        time = series.time[said]
        value = value[said]
        valid = valid[said]
        again = repeats(time, value, rows.file[own])
        self._kept[own[~again]] = True
        self._repeats += int(again.sum())
        allowed = self._site.history.conflicts == "keep"
        if conflicts := check_conflicts(sensor, time[~again], valid[~again], allowed):
            series.notes.append(conflicts)
        for remark in series.notes:
            self._remarks[remark].append(name)
        if self._infers:
            self._sensors[name] = replace(sensor, usual=usual(time, valid, int(rows.time[-1]), sensor.max_age))
        gaps = gaps_of(time)
        self.median_gaps[name] = float(np.median(gaps)) if len(gaps) else EVENT_STEP

    def _sensor_and_values(self, name: str, series: Series) -> tuple[Sensor, NDArray[np.float64]] | None:
        """None for a sensor that is left out."""
        site = self._site
        if self._infers:
            given = site.sensors.get(name, SensorSettings())
            hint = self._rows.hints.get(name, Hint())
            sensor, value = inferred(name, given, hint, series, name in self._rows.wide, site)
            reason = "" if name in site.sensors else _why_useless(sensor, value)
        elif name in self._sensors:
            sensor = self._sensors[name]
            # The bundle's own codes are left for its engine to report, as on a gateway.
            value, _ = values_of(sensor, series, tuple(set(site.history.missing) - set(sensor.missing)))
            reason = ""
        else:
            reason = "left out, as the bundle has no such sensor"
        if reason:
            self._remarks[reason].append(name)
            return None
        return sensor, value


def _why_useless(sensor: Sensor, value: NDArray[np.float64]) -> str:
    if len(sensor.categories) > MAX_CATEGORIES:
        return f"left out as free text, with more than {MAX_CATEGORIES} different values"
    return "left out for having no value at all" if np.isnan(value).all() else ""
