"""Finds a table's time column and reads it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from edge_runtime.times import DAY, HOUR, MINUTE
from training.history.daylight_saving import from_wall_clock
from training.history.file import counted
from training.history.header import TIME_NAMES, key
from training.history.layout import Layout, Place, Shape
from training.history.rows import numbered
from training.history.spellings import is_date, is_time
from training.history.table import Table
from training.history.timestamps import NO_TIME, date_and_clock, holds_clocks, read_stamps

_OFFSET = re.compile(r"(?:UTC|GMT)(?: ?(?P<sign>[+-])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?", re.IGNORECASE)
"""In the column's name, as in `Date Time, GMT-05:00`."""


@dataclass
class Timed:
    """A table without the rows that have no time, oldest first if it was written newest first."""

    table: Table
    time: NDArray[np.int64]
    used: list[int]
    """The columns that the time came from."""
    local: bool

    def shape(self, decimal_comma: bool) -> Shape:
        table = self.table
        return Shape(tuple(table.names), tuple(table.units), table.separator, decimal_comma, tuple(self.used))

    def layout(
        self,
        shape: Shape,
        subject: tuple[NDArray[np.int32], list[str]],
        places: dict[str, Place],
        carried: Iterable[int] = (),
    ) -> Layout:
        """`subject` is as `numbered` gives it."""
        table, (which, subjects) = self.table, subject
        return Layout(
            shape=shape,
            cells=tuple(table.columns[: len(shape.header)]),
            times=self.time,
            subject=which,
            subjects=tuple(subjects),
            places=places,
            zone=table.file.site.timezone if self.local else None,
            newest_first=bool(table.lines[0] > table.lines[-1]),
            carried=frozenset(carried),
        )


def timed(table: Table, sensor_column: int | None = None) -> Timed:
    file = table.file
    if not len(table):
        raise file.error("there are no rows below the column names; export it again")
    used = _time_columns(table)
    column = table.columns[used[0]]
    if len(used) == 2:
        column = date_and_clock(column, table.columns[used[1]])
    stamps = read_stamps(column, file)
    time, local = stamps.time, stamps.local
    if named := _OFFSET.search(table.names[used[0]]):
        offset = int(named["hours"] or 0) * HOUR + int(named["minutes"] or 0) * MINUTE
        time[local & (time != NO_TIME)] += offset if named["sign"] == "-" else -offset
        local[:] = False
    if 0 < (unset := (time > -DAY) & (time < 30 * DAY)).sum() < (time > 20 * 365 * DAY).sum():
        file.note(f"dropped {counted(int(unset.sum()), 'row')} dated January 1970, from a clock that was not yet set")
        kept = np.flatnonzero(~unset)
        table, column, time, local = table[kept], column.gather(kept), time[kept], local[kept]
    if len(bad := np.flatnonzero(time == NO_TIME)):
        text, line = str(column[int(bad[0])] or "")[:40], table.lines[bad[0]]
        if len(bad) > max(min(5, len(table) // 2), len(table) // 100):
            problem = f"{text!r} is not a time ({counted(len(bad), 'such row')})"
            raise file.error(f"{problem}; write times as 2026-01-31 14:05:00", line)
        file.note(f"dropped {counted(len(bad), 'row')} with no readable time, the first on line {line}: {text!r}")
        kept = np.flatnonzero(time != NO_TIME)
        table, time, local = table[kept], time[kept], local[kept]
    del column
    if not file.rewritten:  # this text is the bulk of a long table
        table.columns[used[0]] = pl.repeat(None, len(table), eager=True)
    if _newest_first(time, table.columns[sensor_column] if sensor_column is not None else None):
        table, time, local = table[np.arange(len(time))[::-1]], time[::-1].copy(), local[::-1]
    if local.any():
        rows = slice(None) if local.all() else local
        series = None if sensor_column is None else numbered(table.columns[sensor_column], file)[0][rows]
        time[rows] = from_wall_clock(time[rows], table.lines[rows], file, series)
    return Timed(table, time, used, bool(local.any()))


def _newest_first(time: NDArray[np.int64], sensors: pl.Series | None) -> bool:
    back, on = time[1:] < time[:-1], time[1:] > time[:-1]
    if sensors is not None and back.sum() > on.sum() and on.any():  # short runs of one sensor after another
        same = sensors[1:].eq_missing(sensors[:-1]).to_numpy()
        back, on = (back & same, on & same) if same.any() else (back, on)
    return bool(back.sum() > on.sum())


def _time_columns(table: Table) -> list[int]:
    chosen = table.file.site.history.time_column
    keys = [key(name) for name in table.names]
    if chosen and key(chosen) not in keys:  # the setting may be meant for another of the files
        table.file.note(f"has no column {chosen!r}, which history.time_column names")
        chosen = ""

    def examples(column: int) -> list[str]:
        return [text for text in table.columns[column].head(20).cast(pl.String) if text]

    named = [keys.index(name) for name in ([key(chosen)] if chosen else TIME_NAMES) if name in keys]
    tries = [*((n, is_time) for n in named), *((n, is_date) for n in range(len(keys)) if not chosen), (0, is_time)]
    found = next((column for column, fits in tries if any(map(fits, examples(column)))), None)
    if found is None:
        raise table.file.error("found no column of times; write them as 2026-01-31 14:05:00, under the name `time`")
    if not any(":" in text.removesuffix(" 00:00:00") for text in examples(found)):
        for other in dict.fromkeys([*named, *range(found + 1, min(found + 2, len(keys)))]):
            if holds_clocks(table.columns[other]):
                return [found, other]
    return [found]
