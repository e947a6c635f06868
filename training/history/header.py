"""Finds the row of column names among a table's first rows."""

import re
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass

from edge_runtime.data.units import is_unit
from training.history.spellings import is_clock, is_date, is_time
from training.survey.field_names import names_time

HEAD_ROWS = 100
_LAST_TIME_COLUMN = 16
"""Further right, dates are looked for only under a usual name."""
TIME_NAMES = (
    *("time", "timestamp", "datetime", "date_time", "time_stamp", "t_stamp", "ts", "last_changed", "last_updated"),
    *("date", "zeit", "zeitstempel", "datum", "fecha", "tijd", "horodatage", "epoch", "unix_time", "created_at"),
)
_DATE_PARTS = (
    ("year", "yyyy", "yy", "yr", "jahr"),
    ("month", "mo", "mon", "mm", "monat"),
    ("day", "dd", "dy", "tag"),
    ("hour", "hh", "hr", "stunde"),
    ("minute", "min", "mn", "mm"),
    ("second", "sec", "ss"),
)
_BRACKETS = re.compile(r"\s*[\[(]([^\[\]()]*)[\])]$")


@dataclass(frozen=True)
class Header:
    """What stands above a table's data."""

    names: list[str]
    first_row: int
    """Where the data begins."""
    units: list[str]
    titles: int = 0
    """How many rows above the data were passed over."""
    title: str = ""
    """Their text, which may name a time zone."""


def clean(text: str) -> str:
    """A name as it is meant: trimmed, in one Unicode form, without the quote that guards it in a spreadsheet."""
    text = unicodedata.normalize("NFC", text).strip(" \t\r\n\0\u00a0\ufeff")
    return re.sub(r"^'(?='*[=+@-])", "", text)


def key(name: str) -> str:
    """What is compared of a column's name: `Time Stamp (UTC)` is `time_stamp`."""
    name = _BRACKETS.sub("", unicodedata.normalize("NFKC", name).strip()).casefold()
    return re.sub(r"[\W_]+", "_", name).strip("_").removesuffix("_utc")


def gist(text: str) -> str:
    """What is compared of a category or a label, so that `Eco.` is `eco`."""
    return unicodedata.normalize("NFKC", text).casefold().rstrip(".")


def bracketed(name: str) -> str:
    found = _BRACKETS.search(name)
    return found[1].strip() if found else ""


def date_parts(names: list[str]) -> list[int]:
    """The columns of the year, the month, the day and so on, if a table has at least those three."""
    keys = [key(name) for name in names]
    parts: list[int] = []
    for spellings in _DATE_PARTS:
        column = next((n for n, name in enumerate(keys) if name in spellings and n not in parts), None)
        if column is None:
            break
        parts.append(column)
    return parts if len(parts) >= 3 else []


def find_header(rows: list[list[str]], wanted: Collection[str], timed: bool) -> Header | None:
    """The first row that has one of the `wanted` names; failing that, the row above the first run of dates."""
    rows = [[clean(cell) for cell in row] for row in rows]
    filled = [number for number, row in enumerate(rows) if any(row)]
    for place, number in enumerate(filled):
        row = rows[number]
        below = filled[place + 1 : place + 6]
        if timed and (parts := date_parts(row)):
            years = (data for data in below if "".join(rows[data][parts[0] : parts[0] + 1])[:4].isdecimal())
            return _completed(rows, number, next(years, number + 1), parts[0]) if below else Header(row, number + 1, [])
        named = [column for column, cell in enumerate(row) if key(cell) in wanted]
        if not named or sum(map(bool, row)) < 2 or any(map(is_date, row)):
            continue
        if not timed:
            return Header(row, number + 1, [], place)
        if not below:
            return Header(row, number + 1, [], place)
        for data in below:
            cells = rows[data]
            if any(is_time(cell) or is_clock(cell) for column in named for cell in cells[column : column + 2]):
                return _completed(rows, number, data, named[0])
    return (_above_dates(rows, filled) or _above_numbered_times(rows, filled)) if timed else None


def _above_dates(rows: list[list[str]], filled: list[int]) -> Header | None:
    columns = range(min(max(map(len, rows), default=0), _LAST_TIME_COLUMN))
    dated = [[n for n in filled if len(rows[n]) > max(c, 1) and is_date(rows[n][c])] for c in columns]
    dated = dated if any(dated) else [[n for n in filled if len(rows[n]) > 1 and is_time(rows[n][0])]]
    column = max(range(len(dated)), key=lambda c: len(dated[c]))
    if not dated[column]:
        return None
    width = len(rows[dated[column][len(dated[column]) // 2]])
    data = next(number for number in dated[column] if len(rows[number]) >= width - 1)
    above = [number for number in filled if number < data and sum(map(bool, rows[number])) >= min(2, width - 1)]
    if not above:
        return Header([""] * width, data, [])
    has_units = len(above) > 1 and len(rows[above[-2]]) == len(rows[above[-1]]) and _are_units(rows[above[-1]])
    return _completed(rows, above[-1 - has_units], data, column)


def _above_numbered_times(rows: list[list[str]], filled: list[int]) -> Header | None:
    """A time such as 2026013114, under a name such as MESS_DATUM."""
    pairs = ((number, data) for place, number in enumerate(filled) for data in filled[place + 1 : place + 4])
    for number, data in pairs:
        for column, (name, cell) in enumerate(zip(rows[number], rows[data], strict=False)):
            if len(rows[number]) > 1 and names_time(name) and is_time(cell):
                return _completed(rows, number, data, column)
    return None


def _are_units(row: list[str]) -> bool:
    cells = [bracketed(cell) or cell for cell in row if cell]
    return sum(map(is_unit, cells)) > len(cells) / 2


def _names_groups(above: list[str], names: list[str]) -> bool:
    """Unlike a title, such a row is as wide as the header. Home Assistant repeats names without one."""
    return len(above) >= len(names) - 1 and sum(map(bool, above)) > 1 and key(names[0]) != "entity_id"


def _is_late(cells: list[str], column: int) -> bool:
    """Whether the time stands one column to the right of its name."""
    return is_date(cells[column + 1]) or (is_time(cells[column + 1]) and not is_time(cells[column]))


def _completed(rows: list[list[str]], number: int, data: int, time_column: int) -> Header:
    names = rows[number]
    cells = rows[data]
    between = [row for row in rows[number + 1 : data] if any(row)]
    has_digits = any(re.match(r"[-+]?\d", cell) for row in between for cell in row)
    if has_digits:  # a row of data with a bad time, to be reported as one
        between = []
        data = number + 1
    above = rows[number - 1] if number else []
    if between and not _are_units(between[0]) and not all(names[time_column + 1 :]) and all(between[0][1:]):
        above = names
        names = [low or high for high, low in zip(above, between[0], strict=False)]
        between = []
    if len(cells) == len(names) + 1 and not is_date(cells[time_column]) and _is_late(cells, time_column):
        names = ["", *names]  # R writes row numbers with no heading
    has_repeats = len(set(filter(None, names))) < sum(map(bool, names))
    if has_repeats and _names_groups(above, names):
        group = ""
        grouped = []
        for column, name in enumerate(names):
            group = "".join(above[column : column + 1]) or group
            grouped.append(f"{group}/{name}" if group and name and column != time_column else name)
        names = grouped
    units = [bracketed(cell) or cell for cell in between[0]] if between else []
    titles = [" ".join(row) for row in rows[:number] if any(row)]
    return Header(names, data, units, len(titles) + len(between), "\n".join(titles))
