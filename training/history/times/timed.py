"""Reads a table's times. That takes two steps, since a repeated hour is settled series by series."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from edge_runtime.errors import KithError
from edge_runtime.times import DAY, HOUR, MINUTE
from training.history.file import counted
from training.history.layout import Layout, Place, Shape
from training.history.spellings import is_time
from training.history.table import Table, examples
from training.history.times.daylight_saving import from_wall_clock, passes
from training.history.times.stamps import NO_TIME, Stamps
from training.history.times.time_columns import (
    TimeColumns,
    find_time_columns,
    holds_dates,
    stated_zone,
    with_time_of_day,
    zone_column,
    zone_in_title,
)
from training.history.times.timestamps import read_stamps
from training.history.times.zones import place_in_zones, rows_of_each_zone
from training.survey.field_names import names_time

_ROWS_COMPARED = 50


@dataclass
class StampedTable:
    """A table without the rows that have no time, and its times as they were written."""

    table: Table
    stamps: Stamps
    time_columns: list[int]
    zone_column: int | None

    @property
    def used(self) -> list[int]:
        return self.time_columns if self.zone_column is None else [*self.time_columns, self.zone_column]

    def in_repeated_hour(self, rows: NDArray[np.intp]) -> NDArray[np.bool_]:
        stamps = self.stamps[rows]
        repeated = np.zeros(len(rows), bool)
        if stamps.local.any():
            lines = self.table.lines[rows][stamps.local]
            first, second = passes(stamps.time[stamps.local], lines, self.table.file, stamps.zone)
            repeated[stamps.local] = first != second
        return repeated


@dataclass
class TimedTable:
    """A table with an instant for each row, oldest first if it was written newest first."""

    table: Table
    time: NDArray[np.int64]
    series: NDArray[np.int32] | None
    """Each row's series, as it was given, in the rows' present order."""
    time_columns: list[int]
    zone_column: int | None
    zone: str | None
    """Of the times that were written with no offset."""

    def layout(
        self,
        subjects: list[str],
        places: dict[str, Place],
        carried: Iterable[int],
        decimal_comma: bool,
        **shape: object,
    ) -> Layout | None:
        """`subjects` names the series, and `shape` has further fields of a Shape. None if it cannot be written back."""
        table = self.table
        if len(self.time_columns) > 2 or not table.file.rewritten:
            return None
        plain = Shape(tuple(table.names), tuple(table.units), table.separator, decimal_comma, tuple(self.time_columns))
        return Layout(
            shape=replace(plain, **shape),  # type: ignore[arg-type]
            cells=tuple(table.columns),
            times=self.time,
            subject=np.zeros(len(table), np.int32) if self.series is None else self.series,
            subjects=tuple(subjects),
            places=places,
            zone=self.zone,
            newest_first=bool(table.lines[0] > table.lines[-1]),
            carried=frozenset([*carried, *([] if self.zone_column is None else [self.zone_column])]),
        )


def stamped(table: Table, zone: str | None = None) -> StampedTable:
    """`zone` is the one that the file's format implies."""
    file = table.file
    if not len(table):
        raise file.error("there are no rows below the column names; export it again")
    columns = find_time_columns(table)
    stamps = _stamps(table, columns)
    may_choose = stamps.local.any() and not stamps.zone and not file.site.history.time_column
    if may_choose and (twin := _zoned_twin(table, columns, stamps)):
        columns = twin
        stamps = _stamps(table, columns)
    table, stamps = _without_bad_times(table, stamps, columns.cells)
    zones = zone_column(table, columns.positions)
    if stamps.local.any() and not stamps.zone:
        if zones is not None:
            place_in_zones(stamps, rows_of_each_zone(table.columns[zones].cast(pl.String), file), file)
        elif zone := zone or zone_in_title(table):
            file.note(f"read its times as {zone}")
            place_in_zones(stamps, {zone: np.arange(len(table))}, file)
    if not file.rewritten:  # this text is the bulk of a long table
        table.columns[columns.positions[0]] = pl.repeat(None, len(table), eager=True)
    return StampedTable(table, stamps, columns.positions, zones)


def timed(found: StampedTable, series: NDArray[np.int32] | None = None) -> TimedTable:
    """`series` numbers each row's sensor or device, where the table has several."""
    table = found.table
    stamps = found.stamps
    if _newest_first(stamps.time, series):
        backwards = np.arange(len(table))[::-1]
        table = table[backwards]
        stamps = stamps[backwards]
        series = None if series is None else series[backwards]
    zone = None
    if stamps.local.any():
        zone = stamps.zone or table.file.site.timezone
        rows = slice(None) if stamps.local.all() else stamps.local
        own = None if series is None else series[rows]
        stamps.time[rows] = from_wall_clock(stamps.time[rows], table.lines[rows], table.file, own, stamps.zone)
    return TimedTable(table, stamps.time, series, found.time_columns, found.zone_column, zone)


def _stamps(table: Table, columns: TimeColumns) -> Stamps:
    stamps = read_stamps(columns.cells, table.file)
    if stamps.local.any() and not stamps.zone and (zone := stated_zone(table, columns.positions)):
        place_in_zones(stamps, {zone: np.arange(len(table))}, table.file)
    return stamps


def _zoned_twin(table: Table, local: TimeColumns, stamps: Stamps) -> TimeColumns | None:
    """Another column with the same times in a zone that it states, such as UTC beside the local time."""
    head = replace(table[np.arange(min(len(table), _ROWS_COMPARED))], file=replace(table.file, notes=[]))
    for column, name in enumerate(table.names):
        cells = head.columns[column]
        if column in local.positions or not (
            (names_time(name) and any(map(is_time, examples(cells)))) or holds_dates(cells)
        ):
            continue
        try:
            other = _stamps(head, with_time_of_day(head, column, []))
        except KithError:  # its first rows alone do not show the order of its dates
            continue
        both = (other.time != NO_TIME) & (stamps.time[: len(head)] != NO_TIME)
        shifts = np.unique((other.time - stamps.time[: len(head)])[both])
        is_offset = 0 < len(shifts) <= 2 and not (shifts % (15 * MINUTE)).any() and np.abs(shifts).max() <= 14 * HOUR
        if is_offset and not other.local[both].any():
            return with_time_of_day(table, column, [])
    return None


def _without_bad_times(table: Table, stamps: Stamps, cells: pl.Series) -> tuple[Table, Stamps]:
    file = table.file
    time = stamps.time
    kept = time != NO_TIME
    if len(bad := np.flatnonzero(~kept)):
        text = str(cells[int(bad[0])] or "")[:40]
        line = table.lines[bad[0]]
        if len(bad) > max(min(5, len(table) // 2), len(table) // 100):
            problem = f"{text!r} is not a time ({counted(len(bad), 'such row')})"
            raise file.error(f"{problem}; write times as 2026-01-31 14:05:00", line)
        file.note(f"dropped {counted(len(bad), 'row')} with no readable time, the first on line {line}: {text!r}")
    unset = (time > -DAY) & (time < 30 * DAY)
    if 0 < unset.sum() < (time > 20 * 365 * DAY).sum():
        file.note(f"dropped {counted(int(unset.sum()), 'row')} dated January 1970, from a clock that was not yet set")
        kept &= ~unset
    if kept.all():
        return table, stamps
    rows = np.flatnonzero(kept)
    return table[rows], stamps[rows]


def _newest_first(time: NDArray[np.int64], series: NDArray[np.int32] | None) -> bool:
    back = time[1:] < time[:-1]
    on = time[1:] > time[:-1]
    if series is not None and back.sum() > on.sum() and on.any():  # short runs of one sensor after another
        same = series[1:] == series[:-1]
        back, on = (back & same, on & same) if same.any() else (back, on)
    return bool(back.sum() > on.sum())
