"""Tables of intervals: labels, teach files and incident lists."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from edge_runtime.times import DAY, iso
from training.config.site import Site
from training.history.containers.opening import read_table
from training.history.file import File, counted, some
from training.history.header import gist, key
from training.history.labels import Labels
from training.history.table import Table, is_empty
from training.history.times.daylight_saving import from_wall_clock, passes
from training.history.times.stamps import NO_TIME
from training.history.times.time_columns import date_and_clock, holds_clocks, stated_zone
from training.history.times.timestamps import read_stamps
from training.history.times.zones import place_in_zones
from training.terminal import note

_NAMES = {
    "start": ("start", "start_time", "starttime", "begin", "from", "started", "start_date"),
    "end": ("end", "end_time", "endtime", "stop", "to", "until", "ended", "end_date"),
    "label": ("label", "activity", "class", "name"),
    "sensor": ("sensor", "sensor_name", "sensor_id", "entity_id", "entity", "tag", "tag_name"),
}


@dataclass(frozen=True)
class Interval:
    """One row of a label, teach or incident file."""

    start: int
    end: int
    label: str
    sensor: str
    line: int


def read_labels(path: Path, site: Site) -> Labels:
    """Where intervals overlap, the one that starts later counts. `Meal prep.` and `meal_prep` are one label."""
    rows = read_intervals(path, site)
    if not rows:
        note(f"{Path(path).name}: holds no labels")
    if empty := [row.line for row in rows if row.start == row.end]:
        note(
            f"{Path(path).name}: dropped {counted(len(empty), 'row')} with the end at the start, the first on line "
            f"{empty[0]}; the end is excluded, so a whole day ends on the next"
        )
    counts = Counter(row.label for row in rows)
    commonest = {_gist(label): label for label in reversed(dict(counts.most_common()))}
    spelling = {label: commonest[_gist(label)] for label in counts}
    if others := [label for label in counts if spelling[label] != label]:
        note(f"{Path(path).name}: read {some(others)} as {some([spelling[label] for label in others])}")
    return Labels.flattened([(row.start, row.end, spelling[row.label]) for row in rows])


def _gist(label: str) -> str:
    return " ".join(gist(label).replace("_", " ").split())


def read_intervals(path: Path, site: Site, required: Sequence[str] = ("label",)) -> list[Interval]:
    """The rows of `start,end[,sensor][,label]` in the file's order. Each must have the `required` cells."""
    return _intervals(_table(path, site), required)


def read_lessons(path: Path, site: Site) -> list[Interval]:
    """A row with no sensor teaches another task, so sensors under a strange heading must not be passed over."""
    table = _table(path, site)
    known = {"", "date", *(name for names in _NAMES.values() for name in names)}
    if table.find(_NAMES["sensor"]) is None and (others := [name for name in table.names if key(name) not in known]):
        raise table.file.error(f"there is no column `sensor`; give {some(others)} that name, or add an empty one")
    return _intervals(table, ("label",))


def _table(path: Path, site: Site) -> Table:
    return read_table(File(Path(path), site), _NAMES["start"], timed=False)


def _times(table: Table, side: str) -> tuple[pl.Series, int | None]:
    """The starts or the ends, and the column that gave their dates if they are bare times of day, as in a diary."""
    column = table.column(_NAMES[side])
    dates = table.find([f"{side}_date", "date", "start_date"])
    if dates is None or not holds_clocks(column):
        return column, None
    return date_and_clock(table.columns[dates], column).fill_null(column.cast(pl.String)), dates


def _intervals(table: Table, required: Sequence[str]) -> list[Interval]:
    file = table.file
    start, start_dates = _times(table, "start")
    end, end_dates = _times(table, "end")
    for name in required:
        table.column(_NAMES[name])
    texts = pl.concat([start, end] if start.dtype == end.dtype else [start.cast(pl.String), end.cast(pl.String)])
    stamps = read_stamps(texts, file)  # as one column, so that both have the same order of day and month
    if not stamps.zone and (zone := stated_zone(table, [table.find(_NAMES["start"]) or 0])):
        place_in_zones(stamps, {zone: np.arange(len(texts))}, file)
    time = stamps.time.reshape(2, -1)
    local = stamps.local.reshape(2, -1)
    unread = time == NO_TIME
    has_digit = texts.cast(pl.String).str.contains(r"^\W*\d|\d:\d").fill_null(False).to_numpy().reshape(2, -1)
    blank = (is_empty(texts) | texts.cast(pl.String).str.to_lowercase().eq_missing("end").to_numpy()).reshape(2, -1)
    remark = unread.all(axis=0) & ~has_digit.any(axis=0) & blank.any(axis=0)  # a total, or the header again
    for row, side in np.argwhere((unread & ~remark).T)[:1]:
        problem = f"the {('start', 'end')[side]} {str((start, end)[side][int(row)] or '')[:40]!r} is not a time"
        raise file.error(f"{problem}; write it as 2026-01-31 14:05:00", table.lines[row])
    if remark.any():
        file.note(
            f"dropped {counted(int(remark.sum()), 'row')} with no times, the first on line {table.lines[remark][0]}"
        )
    table = table[np.flatnonzero(~remark)]
    time = time[:, ~remark]
    local = local[:, ~remark]
    if start_dates is not None and start_dates == end_dates and (overnight := time[1] < time[0]).any():
        time[1, overnight] += DAY
        rows_said = counted(int(overnight.sum()), "row")
        file.note(f"read {rows_said} as ending on the next day, the first on line {table.lines[overnight][0]}")
    _localise(time, local, table, stamps.zone)
    labels, sensors = (table.texts(_NAMES[name], name in required) for name in ("label", "sensor"))
    labels = [" ".join(label.split()) for label in labels]  # a pasted one may hold no-break spaces or line breaks
    rows = list(map(Interval, *time.tolist(), labels, sensors, table.lines.tolist()))
    for each in rows:
        if each.end < each.start:
            raise file.error(f"the end {iso(each.end)} is before the start {iso(each.start)}; swap them", each.line)
    for text in file.notes:
        note(text)
    return rows


def _localise(time: NDArray[np.int64], local: NDArray[np.bool_], table: Table, zone: str | None) -> None:
    """Row by row, start then end, is the order in which a repeated hour shows."""
    if local.any():
        wall = time.T[local.T]
        lines = np.repeat(table.lines, 2).reshape(-1, 2)[local.T]
        first, second = passes(wall, lines, table.file, zone)
        is_clear = np.array_equal(first, second)
        time.T[local.T] = first if is_clear else from_wall_clock(wall, lines, table.file, stated_zone=zone)
