"""The columns that say which series a row belongs to, such as a device, a register or a unit."""

from collections.abc import Collection, Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from edge_runtime.data.sensors import MAX_SENSORS
from edge_runtime.data.units import conversion, is_unit
from training.history.header import clean
from training.history.table import Table, examples, holds_decimals, holds_names, numbers_in
from training.history.times.timed import StampedTable
from training.survey.field_names import may_name_subject, names_sender
from training.survey.interleaving import is_interleaved, takes_turns
from training.survey.meanings import words

_SAMPLE_ROWS = 100_000
_MOST_COLUMNS = 40
"""Tried as keys. They stand at the left."""
_VALUES_AS_EVIDENCE = 5


def find_keys(
    found: StampedTable, given: Sequence[int], candidates: Sequence[int], values: Sequence[int], units: Collection[int]
) -> list[int]:
    """Those of `candidates` and `units` that split the series of the `given` keys further.

    `values` may hold readings. At least one of them is no key.
    """
    table = found.table
    candidates = [column for column in candidates[:_MOST_COLUMNS] if examples(table.columns[column])]
    time = found.stamps.time
    if (time[1:] > time[:-1]).all():  # no two rows have one time, so only names can take turns
        candidates = [column for column in candidates if _may_hold_names(table, column)]
    if not candidates and not units:
        return []
    sample = _EarliestRows(found, [*given, *candidates, *units, *values[:_MOST_COLUMNS]], given)
    keys: list[int] = []

    def add(column: int) -> None:
        if set(values) - {*keys, column}:
            keys.append(column)
            sample.split_by(column)

    for column in candidates:
        if _is_in_wanted_names(table, column) or (_names_senders(table, column) and sample.is_split_by(column)):
            add(column)
    for column in sample.resolving_ties([*units, *(each for each in candidates if each not in keys)], units):
        add(column)
    for column in units:
        if column not in keys and _mixes_quantities(table, [*given, *keys], column):
            add(column)
    for column in candidates:
        if column not in keys and sample.interleaves(column, [each for each in values if each not in (*keys, column)]):
            add(column)
    return sorted(keys)


def _names_senders(table: Table, column: int) -> bool:
    cells = table.columns[column]
    name = table.names[column]
    if not names_sender(name) or (holds_decimals(cells) and len(words(name)) == 1):
        return False
    return cells.n_unique() <= max(20, len(table) // 2)


def _is_in_wanted_names(table: Table, column: int) -> bool:
    """A later export may hold one device alone, and its sensors must keep the names that they were trained under."""
    if not table.file.wanted or not _may_hold_names(table, column):
        return False
    return table.file.wants_device(clean(examples(table.columns[column])[0]), table.names)


def _may_hold_names(table: Table, column: int) -> bool:
    name = table.names[column]
    return names_sender(name) or may_name_subject(name) or holds_names(table.columns[column])


def _mixes_quantities(table: Table, keys: Sequence[int], unit: int) -> bool:
    """Whether a series has units that cannot be converted to one another."""
    pairs = pl.DataFrame({str(column): table.columns[column] for column in (*keys, unit)}).unique().cast(pl.String)
    first_units: dict[tuple[str, ...], str] = {}
    for *series, stated in pairs.head(10 * MAX_SENSORS).iter_rows():
        if is_unit(stated := clean(stated or "")) and not conversion(
            stated, first_units.setdefault((*series,), stated)
        ):
            return True
    return False


class _EarliestRows:
    """A table's earliest rows in time order, and the series that they are known to belong to so far."""

    def __init__(self, found: StampedTable, columns: Sequence[int], given: Sequence[int]) -> None:
        time = found.stamps.time
        last = np.partition(time, _SAMPLE_ROWS)[_SAMPLE_ROWS] if len(time) > _SAMPLE_ROWS else time.max()
        rows = np.flatnonzero(time <= last)[: 2 * _SAMPLE_ROWS]
        rows = rows[np.argsort(time[rows], kind="stable")]
        rows = rows[~found.in_repeated_hour(rows)]
        cells = {str(column): found.table.columns[column].gather(rows) for column in columns}
        self._cells = pl.DataFrame({"time": time[rows], **cells}).unique(maintain_order=True)
        self._names = found.table.names
        self._time = _numbered(self._cells["time"])
        self._series = np.zeros(self._cells.height, np.int64)
        for column in given:
            self.split_by(column)

    def split_by(self, column: int) -> None:
        self._series = self._finer(self._series, column)

    def is_split_by(self, column: int) -> bool:
        return _count(self._finer(self._series, column)) > _count(self._series)

    def resolving_ties(self, columns: Sequence[int], units: Collection[int]) -> list[int]:
        """The fewest of `columns` under which rows of one series and one time come apart, if they do."""
        ties = self._ties(self._series)
        if not ties:
            return []
        moments = _joined(self._series, self._time)
        rows_then = np.bincount(moments)[moments]
        possible = [column for column in columns if column in units or self._may_be_key(column, rows_then)]
        possible.sort(key=lambda column: (not may_name_subject(self._names[column]), self._is_numeric(column)))
        series = self._series
        chosen = []
        while possible and (left := self._ties(series)):
            best = min(possible, key=lambda column: self._ties(self._finer(series, column)))
            if self._ties(self._finer(series, best)) > 0.9 * left:
                break
            series = self._finer(series, best)
            chosen.append(best)
        # A state that now and then changes twice within a second resolves its few ties as well.
        rows_of_series = np.bincount(series)
        is_regular = (2 * np.bincount(series, rows_then > 1) >= rows_of_series)[rows_of_series > 1].any()
        is_one_time = _count(self._time) == 1
        return chosen if 3 * self._ties(series) <= ties and (is_regular or is_one_time) else []

    def interleaves(self, column: int, values: Sequence[int]) -> bool:
        """Whether its names take turns in time, each with readings of its own."""
        cells = self._cells[str(column)]
        is_named = may_name_subject(self._names[column]) and not holds_decimals(cells)
        if not (is_named or holds_names(cells)) or cells.n_unique() > len(cells) // 2:
            return False
        finer = self._finer(self._series, column)
        numeric = [each for each in values[:_MOST_COLUMNS] if str(each) in self._cells and self._is_numeric(each)]
        if is_named and numeric and takes_turns(self._series, finer):
            return True
        evidence = (numbers_in(self._cells[str(each)]) for each in numeric[:_VALUES_AS_EVIDENCE])
        return any(is_interleaved(value, self._series, finer) for value in evidence)

    def _may_be_key(self, column: int, rows_then: NDArray[np.int64]) -> bool:
        """`rows_then` is how many rows of its series each row's time has. Readings differ too, but have more values."""
        cells = self._cells[str(column)]
        if may_name_subject(self._names[column]) and not holds_decimals(cells):
            return cells.n_unique() <= max(rows_then.max(), len(cells) // 2)
        if holds_names(cells):
            return cells.n_unique() <= max(rows_then.max(), len(cells) // 3)
        return self._is_numeric(column) and cells.n_unique() <= rows_then.max() and _count(self._time) >= 3

    def _is_numeric(self, column: int) -> bool:
        return bool(np.isfinite(numbers_in(self._cells[str(column)].drop_nulls().head(20))).any())

    def _finer(self, series: NDArray[np.int64], column: int) -> NDArray[np.int64]:
        return _joined(series, _numbered(self._cells[str(column)]))

    def _ties(self, series: NDArray[np.int64]) -> int:
        return len(series) - _count(_joined(series, self._time))


def _numbered(cells: pl.Series) -> NDArray[np.int64]:
    comparable = cells if cells.dtype.is_numeric() else cells.cast(pl.String).str.strip_chars()
    return comparable.rank("dense").fill_null(0).to_numpy().astype(np.int64)


def _joined(first: NDArray[np.int64], second: NDArray[np.int64]) -> NDArray[np.int64]:
    """A number from 0 for each distinct pair."""
    return np.unique(first * (int(second.max(initial=0)) + 1) + second, return_inverse=True)[1]


def _count(numbers: NDArray[np.int64]) -> int:
    return len(np.unique(numbers))
