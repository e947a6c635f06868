"""Which of a table's columns give its times: one, a date and a time of day, or a column for each part."""

import re
from typing import NamedTuple

import polars as pl

from training.history.header import TIME_NAMES, date_parts, key
from training.history.spellings import is_clock, is_date, is_time
from training.history.table import Table, examples
from training.history.times.zones import zone_in, zone_named
from training.survey.field_names import names_time

_HOUR_NAMES = ("hour", "hr", "hh", "hhmm", "hour_ending", "stunde", "heure", "hora", "uur", "time", "zeit", "uhrzeit")
_ZONE_COLUMN = re.compile(r"(.*_)?(tz|time_?zone|zeitzone|(utc|gmt)_?offset|time_datum)(_cd|_code|_name|_offset)?")
_MAYBE_ZONE_COLUMN = ("", "zone", "offset")


class TimeColumns(NamedTuple):
    """The columns that a table's times come from, and their cells as one column."""

    positions: list[int]
    cells: pl.Series


def find_time_columns(table: Table) -> TimeColumns:
    chosen = table.file.site.history.time_column
    keys = [key(name) for name in table.names]
    if chosen and key(chosen) not in keys:  # the setting may be meant for another of the files
        table.file.note(f"has no column {chosen!r}, which history.time_column names")
        chosen = ""
    named = [keys.index(name) for name in ([key(chosen)] if chosen else TIME_NAMES) if name in keys]
    dated = (n for n in range(len(keys)) if not chosen and holds_dates(table.columns[n]))
    timed = [n for n in named if any(map(is_time, examples(table.columns[n])))]
    # A column of 10.05.12 may hold either, so it is the date only if no other column is.
    found = next((n for n in timed if not holds_clocks(table.columns[n])), None)
    found = next(dated, None) if found is None else found
    if found is None and (parts := date_parts(table.names)):
        return TimeColumns(parts, _from_parts([table.columns[n] for n in parts]))
    if found is None:
        otherwise_named = (n for n, name in enumerate(table.names) if names_time(name))
        found = next((n for n in (*timed, *otherwise_named, 0) if any(map(is_time, examples(table.columns[n])))), None)
    if found is None:
        raise table.file.error("found no column of times; write them as 2026-01-31 14:05:00, under the name `time`")
    return with_time_of_day(table, found, named)


def with_time_of_day(table: Table, dates: int, named: list[int]) -> TimeColumns:
    """Where the column `dates` has no more than dates, another may have the rest. The `named` ones come first."""
    column = table.columns[dates]
    if all(_is_bare_date(text.removesuffix(" 00:00:00")) for text in examples(column)):
        beside = [n for n in (dates + 1, dates - 1) if 0 <= n < len(table.names)]
        also_named = [n for n, name in enumerate(table.names) if names_time(name)]
        for other in dict.fromkeys([*named, *beside, *also_named]):
            if other != dates and holds_clocks(table.columns[other]):
                return TimeColumns([dates, other], date_and_clock(column, table.columns[other]))
        hours = table.find(_HOUR_NAMES)
        if hours is not None and hours != dates and (clocks := _from_hours(table.columns[hours])) is not None:
            return TimeColumns([dates, hours], date_and_clock(column, clocks))
    return TimeColumns([dates], column)


def stated_zone(table: Table, positions: list[int]) -> str | None:
    """One that the time columns' headings or units name."""
    headings = [texts[n] for texts in (table.names, table.units) for n in positions if n < len(texts)]
    return zone_in(headings, table.file)


def zone_in_title(table: Table) -> str | None:
    said = re.search(r"(?is)(?:time.?zone|zeitzone|times? (?:is|are|in)\b)(.*)", table.title)
    return zone_in([said[1]], table.file) if said else None


def zone_column(table: Table, positions: list[int]) -> int | None:
    for column, name in enumerate(table.names):
        is_named = _ZONE_COLUMN.fullmatch(key(name))
        if column in positions or not (is_named or (key(name) in _MAYBE_ZONE_COLUMN and column - 1 in positions)):
            continue
        cells = examples(table.columns[column])
        zones = [cell for cell in cells if zone_named(cell, table.file) is not None]
        if 2 * sum(bool(is_named or re.search("[A-Z:]", cell)) for cell in zones) > len(cells):
            return column
        if cells and is_named:
            table.file.note(f"CHECK: {name!r} has zones such as {cells[0][:40]!r} that are unknown; set site.timezone")
    return None


def date_and_clock(dates: pl.Series, clocks: pl.Series) -> pl.Series:
    """Two columns as one. A workbook gives a date a time of day, and a time of day a date."""
    days = dates.cast(pl.String).str.replace(" 00:00:00$", "").str.replace(r"^(\d{4})(\d\d)(\d\d)$", "${1}-${2}-${3}")
    return days + " " + _clock_texts(clocks)


def holds_clocks(column: pl.Series) -> bool:
    cells = _clock_texts(pl.Series(examples(column), dtype=pl.String)).to_list()
    with_dots = [cell for cell in cells if is_clock(cell) and is_date(cell)]
    if with_dots:  # no date has a part that is 00, or a last part that changes from row to row
        return any(re.search(r"(^|\.)00\b", cell) for cell in with_dots) or len({cell[-2:] for cell in with_dots}) > 2
    return any(map(is_clock, cells))


def holds_dates(column: pl.Series) -> bool:
    cells = examples(column)
    return 2 * sum(map(is_date, cells)) >= len(cells) > 0 and not holds_clocks(column)


def _is_bare_date(text: str) -> bool:
    return not re.search(r":|[ T_]\d\d?[.h-]\d\d", text.strip())


def _clock_texts(clocks: pl.Series) -> pl.Series:
    """Without the first day of either of a workbook's calendars."""
    return clocks.cast(pl.String).str.replace("^(1899-12-3[01]|1904-01-01) ", "")


def _from_hours(column: pl.Series) -> pl.Series | None:
    """Times of day that are written 14, 14.30 or 1430."""
    texts = column.cast(pl.String).str.strip_chars()
    if texts.str.contains(r"^\d\d?\.[0-5]\d$").all():
        return texts.str.replace(".", ":", literal=True)
    numbers = texts.cast(pl.Int32, strict=False)
    if 2 * numbers.null_count() > len(numbers) or not numbers.is_between(0, 2400).all():
        return None
    return _clock(numbers, numbers * 0) if (numbers <= 24).all() else _clock(numbers // 100, numbers % 100)


def _from_parts(parts: list[pl.Series]) -> pl.Series:
    """The year, month and day, and as many of the hour, minute and second as there are."""
    numbers = [
        part.cast(pl.String).str.strip_chars().cast(pl.Float64, strict=False).cast(pl.Int32, strict=False)
        for part in parts
    ]
    year, month, day, hour, minute, second = [*numbers, *[numbers[0] * 0] * 3][:6]
    clock = _from_hours(hour) if len(parts) == 4 else None
    clock = _clock(hour, minute) + ":" + _two_digits(second) if clock is None else clock
    return year.cast(pl.String) + "-" + _two_digits(month) + "-" + _two_digits(day) + " " + clock


def _clock(hours: pl.Series, minutes: pl.Series) -> pl.Series:
    return _two_digits(hours) + ":" + _two_digits(minutes)


def _two_digits(numbers: pl.Series) -> pl.Series:
    return numbers.cast(pl.String).str.zfill(2)
