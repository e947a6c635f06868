"""Rows with fewer cells than there are names. Unless it is the last that they lack, their values have moved left."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from training.history.columns.bookkeeping import is_remark
from training.history.file import counted
from training.history.header import TIME_NAMES, key
from training.history.table import Table, numbers_in

_BETTER_FIT = 3


def without_shifted_cells(table: Table) -> Table:
    """Many programs leave empty cells off the end of a row, so a short row is judged by the full ones around it."""
    named = max((column + 1 for column, name in enumerate(table.names) if name), default=0)
    if table.widths is None or not (is_short := table.widths < named).any():
        return table
    if is_short.all():
        _refuse_unless_harmless(table, table.names[table.widths.max() : named])
        return table
    rows = np.flatnonzero(table.widths == named - 1)
    if not len(rows) or 2 * is_short.sum() > len(table):
        return table
    full = np.flatnonzero(~is_short)
    first_shifted = _first_shifted(table, rows, full[np.maximum(full.searchsorted(rows) - 1, 0)], named)
    shifted = first_shifted < named - 1
    if shifted.any():
        table.file.note(
            f"read values of {counted(int(shifted.sum()), 'row')} as missing, the first on line "
            f"{table.lines[rows[shifted][0]]}: a cell is lacking, and those after it fit the next column better"
        )
    columns = [cells.clone().scatter(rows[first_shifted <= n], None) for n, cells in enumerate(table.columns)]
    return replace(table, columns=columns)


def _refuse_unless_harmless(table: Table, lacking: list[str]) -> None:
    """Several columns that are never used are common, and so is one for remarks. One cell too few is a slip."""
    if any(key(name) in TIME_NAMES for name in lacking) or (len(lacking) == 1 and not is_remark(lacking[0])):
        raise table.file.error(
            f"every row has {counted(len(lacking), 'cell')} fewer than there are names, so its values may stand under "
            "the wrong ones; take the name that has no cells out of the header",
            table.lines[0],
        )


def _first_shifted(table: Table, rows: NDArray[np.intp], full: NDArray[np.intp], named: int) -> NDArray[np.intp]:
    """For each of `rows`, the column from which its cells are more like the next column's in its `full` row."""
    in_place = np.stack([_unlikeness(table, n, rows, n, full) for n in range(named - 1)], axis=1)  # (rows, columns)
    moved = np.stack([_unlikeness(table, n, rows, n + 1, full) for n in range(named - 1)], axis=1)
    in_place, moved = (np.cumsum(each[:, ::-1], axis=1)[:, ::-1] for each in (in_place, moved))  # from there on
    gain = np.where(in_place > _BETTER_FIT * moved, in_place - moved, 0)
    return np.where(gain.any(axis=1), gain.argmax(axis=1), named - 1)


def _unlikeness(table: Table, column: int, rows: NDArray, other_column: int, other_rows: NDArray) -> NDArray:
    """From 0 for equal numbers, or two texts, to 1 for a number and a text. An empty cell is no evidence."""
    own = table.columns[column].gather(rows)
    others = table.columns[other_column].gather(other_rows)
    a = numbers_in(own)
    b = numbers_in(others)
    with np.errstate(invalid="ignore"):
        apart = np.nan_to_num(np.abs(a - b) / (np.abs(a) + np.abs(b)))
    return np.where(own.is_null().to_numpy(), 0, np.where(np.isnan(a) != np.isnan(b), 1, apart))
