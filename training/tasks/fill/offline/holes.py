"""Where a history lacks readings: the instants that `kith fill` writes, and the grid that it estimates them on."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edge_runtime.data.history import History
from edge_runtime.data.sensors import Sensor
from edge_runtime.errors import KithError
from edge_runtime.times import iso, micros, spoken
from training.history.layout import Layout
from training.history.rhythm import beat, gaps_of
from training.history.rows import rows_by_sensor

_CELLS_PER_READING = 20
_CELLS_ANYWAY = 5_000_000
"""A history may grow to this many cells, or to `_CELLS_PER_READING` times its readings."""


@dataclass(frozen=True)
class Grid:
    """Slot n is the step centred on `origin + n * step`."""

    origin: int
    step: int
    slots: int

    def slot(self, time: NDArray[np.int64]) -> NDArray[np.int64]:
        return ((time - self.origin + self.step // 2) // self.step).clip(0, self.slots - 1)

    @property
    def times(self) -> NDArray[np.int64]:
        return self.origin + self.step * np.arange(self.slots)


@dataclass(frozen=True)
class SensorSeries:
    """One sensor's readings, NaN where it was reported missing, and the instants that it lacks."""

    sensor: Sensor
    time: NDArray[np.int64]
    value: NDArray[np.float64]
    holes: NDArray[np.int64]
    holds: bool
    """It reports on change, so its last reading stands until the next."""

    def measured(self) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        known = ~np.isnan(self.value)
        return self.time[known], self.value[known]

    def standing(self, time: NDArray[np.int64]) -> NDArray[np.float64]:
        """The newest reading at each time; NaN before the first and while it is reported missing."""
        return np.append(self.value, np.nan)[self.time.searchsorted(time, "right") - 1]


@dataclass(frozen=True)
class _Sheet:
    """The rows that some sensors share: all of a wide table's, or one device's."""

    rows: NDArray[np.int64]
    sensors: list[int]
    step: float
    regular: bool

    @classmethod
    def of(cls, times: NDArray[np.int64], sensors: list[int], site_step: float) -> "_Sheet":
        rows = np.unique(times)
        period, on_beat = beat(gaps_of(rows))
        return cls(rows, sensors, period if on_beat >= 0.5 else site_step, on_beat >= 0.5)


def find_holes(
    history: History, step: float, layout: Layout | None, max_gap: float | None
) -> tuple[Grid, list[SensorSeries]]:
    """Sensors that share rows lack their empty cells and skipped rows. Others lack skipped beats and empty readings."""
    readings = history.readings
    sheets = _sheets(history, layout, step)
    start = min([history.start, *(int(sheet.rows[0]) for sheet in sheets)])
    end = max([history.end, *(int(sheet.rows[-1]) for sheet in sheets)])
    most = max(_CELLS_ANYWAY, _CELLS_PER_READING * len(readings))
    times = readings.time
    if len(sheets) == 1:
        times = sheets[0].rows
        step = sheets[0].step
    grid = _grid(times, start, end, micros(step), most // len(history.sensors))
    sheet_of = {n: sheet for sheet in sheets for n in sheet.sensors}
    tracks = []
    room = most
    for n, own in enumerate(rows_by_sensor(readings.sensor, len(history.sensors))):
        sensor = history.sensors[n]
        sheet = sheet_of.get(n)
        time = readings.time[own]
        value = readings.value[own]
        holds = not (sensor.period or (sheet and sheet.regular))
        fillable = sensor.kind != "event" and not np.isnan(value).all()
        holes = time[:0]
        period = micros(sensor.period or (sheet.step if sheet else step))
        if fillable and (not sheet or period >= micros(sheet.step) / 2):
            starts, counts = _skipped(time, np.isnan(value) | (not holds), period, start, end, max_gap)
            if (room := room - int(counts.sum())) < 0:
                raise KithError(_too_many(sensor, starts, counts, period, most))
            holes = np.repeat(starts, counts) + period * (
                np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)
            )
        if fillable:
            holes = np.concatenate([holes, time[np.isnan(value)]])
        tracks.append(SensorSeries(sensor, time, value, np.unique(holes), holds))
    wanted = [track.holes for track in tracks]
    for sheet in sheets:
        slots = _grid(sheet.rows, start, end, micros(sheet.step), most // len(sheet.sensors))
        rows = _with_skipped_rows(sheet.rows, np.concatenate([wanted[n] for n in sheet.sensors]), slots)
        for n in sheet.sensors:
            wanted[n] = rows
    return grid, [_settled(track, own, start, end, max_gap) for track, own in zip(tracks, wanted, strict=True)]


def _sheets(history: History, layout: Layout | None, step: float) -> list[_Sheet]:
    if not (layout and layout.shape.dense):
        return []
    members = defaultdict(list)
    for n, sensor in enumerate(history.sensors):
        if place := layout.places.get(sensor.name):
            members[place.subject].append(n)
    owns = zip(layout.subjects, rows_by_sensor(layout.subject, len(layout.subjects)), strict=True)
    return [_Sheet.of(layout.times[own], members[subject], step) for subject, own in owns if subject in members]


def _grid(times: NDArray[np.int64], start: int, end: int, step: int, most_slots: int) -> Grid:
    step *= max(1, -(-(end - start) // (step * most_slots)))
    phases, counts = np.unique(times[:: 1 + len(times) // 10_000] % step, return_counts=True)
    phase = int(phases[counts.argmax()])
    origin = phase + step * ((start - phase + step // 2) // step)
    return Grid(origin, step, (end - origin + step // 2) // step + 1)


def _skipped(
    time: NDArray[np.int64], expects_more: NDArray[np.bool_], period: int, start: int, end: int, max_gap: float | None
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The first instant of each run of skipped beats, and their number."""
    leading = (time[0] - start) // period if expects_more.all() else 0
    between = (np.diff(time) + period // 2) // period - 1
    counts = np.concatenate([[leading], np.append(between, (end - time[-1]) // period).clip(min=0) * expects_more])
    if max_gap:
        counts[counts * period > micros(max_gap)] = 0
    return np.append(time[0] - leading * period, time + period), counts


def _too_many(sensor: Sensor, starts: NDArray, counts: NDArray, period: int, most: int) -> str:
    longest = int(counts.argmax())
    return (
        f"filling would add over {most:,} readings: {sensor.name} alone is silent for "
        f"{spoken(counts[longest] * period / 1e6)} from {iso(int(starts[longest]))}. Mend that time if it is a "
        "mistake, or leave long gaps open with --set fill.max_gap=1d"
    )


def _with_skipped_rows(rows: NDArray[np.int64], holes: NDArray[np.int64], grid: Grid) -> NDArray[np.int64]:
    """Adds a row on each slot that has a hole and no row within half a step."""
    nearest = np.append(rows, rows[-1])[rows.searchsorted(holes - grid.step // 2)]
    lacking = np.unique(holes[np.abs(nearest - holes) > grid.step // 2])
    _, first = np.unique(grid.slot(lacking), return_index=True)
    return np.union1d(rows, lacking[first])


def _settled(
    track: SensorSeries, wanted: NDArray[np.int64], start: int, end: int, max_gap: float | None
) -> SensorSeries:
    """The track with those of the `wanted` instants that it has no value for, and that may be filled."""
    time, _ = track.measured()
    if track.sensor.kind == "event" or not len(time):
        return SensorSeries(track.sensor, track.time, track.value, wanted[:0], track.holds)
    after = time.searchsorted(wanted)
    edges = np.concatenate([[start], time, [end]])
    open_ = np.append(time, start - 1)[after] != wanted
    if max_gap:
        lost = edges[after + 1] - edges[after] - micros(track.sensor.period or 0)
        open_ &= (lost <= micros(max_gap)) | (track.holds & ~np.isnan(track.standing(wanted)))
    return SensorSeries(track.sensor, track.time, track.value, wanted[open_], track.holds)
