"""Columns that are about the file or its logger, and would make junk sensors."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from edge_runtime.times import DAY
from training.history.header import clean, gist, key
from training.history.spellings import EPOCH_SECONDS
from training.history.table import Table, examples, holds_decimals, holds_names, is_empty, numbers_in
from training.history.times.time_columns import holds_clocks, holds_dates
from training.history.times.timed import StampedTable
from training.survey.field_names import describes_device, names_identifier, names_row_number, names_time

IDS = "ids"
_REMARKS = {"remark", "remarks", "comment", "comments", "note", "notes", "bemerkung", "kommentar", "description"}
_MAYBE_REMARKS = {"status", "message", "info", "log", "text"}
_CALENDAR = {"year", "month", "day", "hour", "minute", "second", "weekday", "day_of_week", "doy", "day_of_year", "week"}
_PLAIN_NUMBER = re.compile(r"\s*[-+]?\d*[.,]?\d+\s*")
_DIGITS_OF_AN_EPOCH = 9
_ROWS_LOOKED_AT = 1000
_MOST_SPELLINGS = 5
_LEAST_ROWS = 4
"""With fewer, a column that counts or never changes may do so by chance."""


def why_no_reading(found: StampedTable, column: int) -> str:
    """What a column holds, if that is neither readings nor the names of series."""
    table = found.table
    name = table.names[column]
    cells = table.columns[column]
    if not name:
        return "no name"
    if is_remark(name) or (key(name) in _MAYBE_REMARKS and _is_now_and_then(cells)):
        return "remarks"
    if key(name) in _CALENDAR or _holds_times(name, cells.head(_ROWS_LOOKED_AT), found.stamps.time[:_ROWS_LOOKED_AT]):
        return "times"
    is_first = column == 0 and len(table.names) > len(found.used) + 1
    return "row numbers" if (is_first or names_row_number(name)) and _counts_rows(name, cells, found) else ""


def why_only_description(table: Table, column: int, series: NDArray[np.int32] | None) -> str:
    """What a column holds, if it tells which device a row is from, or where that is, but splits no series."""
    name = table.names[column]
    cells = table.columns[column]
    if names_identifier(name) and not holds_decimals(cells):
        return IDS
    count = 1 if series is None else int(series.max()) + 1
    if len(table) < _LEAST_ROWS * count or not (describes_device(name) or holds_names(cells)):
        return ""
    filled = np.flatnonzero(~is_empty(cells))
    return "always the same" if is_constant(cells.gather(filled), None if series is None else series[filled]) else ""


def is_remark(name: str) -> bool:
    return key(name) in _REMARKS


def is_constant(cells: pl.Series, series: NDArray[np.int32] | None) -> bool:
    """Whether each series has one value in the column, however it is spelt."""
    pairs = pl.DataFrame({"cell": cells}).with_columns(series=0 if series is None else series).unique()
    if pairs.height > _MOST_SPELLINGS * pairs["series"].n_unique():
        return False
    meanings = {(own, gist(clean(cell or ""))) for cell, own in pairs.cast({"cell": pl.String}).iter_rows()}
    return len(meanings) == pairs["series"].n_unique()


def note_left_out(table: Table, reasons: dict[int, str]) -> None:
    """`reasons` are by column. One that is empty is not worth a word."""
    filled = [column for column in sorted(reasons) if examples(table.columns[column])]
    listed = [f"{table.names[column][:40] or column + 1!r} ({reasons[column]})" for column in filled]
    if listed:
        more = f" and {len(listed) - 12} more" if len(listed) > 12 else ""
        table.file.note(f"left out the column{'s' * (len(listed) > 1)} {', '.join(listed[:12])}{more}")


def note_counting(table: Table, columns: Sequence[int]) -> None:
    """Such a column may be a pulse counter, so it is kept."""
    for column in columns if len(table) >= 2 * _LEAST_ROWS else ():
        cells = table.columns[column]
        if all(text.isdecimal() for text in examples(cells)) and (_steps(cells) == 1).all():
            table.file.note(f"CHECK: {table.names[column]!r} rises by 1 in each row; ignore it if it only numbers them")


def _is_now_and_then(cells: pl.Series) -> bool:
    """Mostly empty, and unlike a state it holds lists, or rarely says the same again."""
    filled = cells.filter(~is_empty(cells))
    is_free_text = 2 * filled.n_unique() > len(filled) or any("," in text for text in examples(filled))
    return 2 * len(filled) < len(cells) and is_free_text


def _holds_times(name: str, cells: pl.Series, time: NDArray[np.int64]) -> bool:
    plain_numbers = [text for text in examples(cells) if _PLAIN_NUMBER.fullmatch(text)]
    if plain_numbers and len(plain_numbers[0]) < _DIGITS_OF_AN_EPOCH and not names_time(name):
        return False
    # A reading of eight digits looks like a date by chance.
    if (not plain_numbers or names_time(name)) and (holds_dates(cells) or holds_clocks(cells)):
        return True
    numbers = numbers_in(cells)
    known = np.isfinite(numbers)
    numbers = numbers[known]
    time = time[known]
    if not len(numbers):
        return False
    is_epoch = (np.abs(numbers * micros - time).max() < DAY for micros in (1e6, 1e3, 1, 1e-3))
    if numbers.min() > EPOCH_SECONDS[0] and any(is_epoch):
        return True
    if not names_time(name) or len(name) < 2 or len(numbers) < _LEAST_ROWS or not (np.ptp(numbers) and np.ptp(time)):
        return False
    return bool(np.corrcoef(numbers, time - time[0])[0, 1] > 0.99999)  # the time since the logger started


def _counts_rows(name: str, cells: pl.Series, found: StampedTable) -> bool:
    """Up or down by one, or under a name that says so, by more where rows are missing. It may start again."""
    steps = _steps(cells)
    if not len(steps) or np.isnan(steps).any():
        return False
    if not names_row_number(name):
        return len(steps) >= _LEAST_ROWS and bool((np.abs(steps) == 1).all()) and len(np.unique(steps)) == 1
    is_one_time = len(np.unique(found.stamps.time[:_ROWS_LOOKED_AT])) == 1  # it may number the devices
    return not is_one_time and bool(max(np.mean(steps == 1), np.mean(steps == -1)) > 0.8 and _rarely_repeats(cells))


def _rarely_repeats(cells: pl.Series) -> bool:
    head = cells.head(_ROWS_LOOKED_AT)
    return head.n_unique() > min(len(head) / 2, 250)


def _steps(cells: pl.Series) -> NDArray[np.float64]:
    return np.diff(numbers_in(cells.head(_ROWS_LOOKED_AT)))
