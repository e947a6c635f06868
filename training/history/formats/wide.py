"""A time column, then a column per sensor. Grafana, PI DataLink, loggers and spreadsheets write this."""

from collections import Counter
from dataclasses import replace

import numpy as np
import polars as pl

from edge_runtime.data.units import is_unit
from training.history.cells import read_cells
from training.history.file import some
from training.history.header import bracketed, key
from training.history.layout import Place
from training.history.rows import Hint, Rows, check_sensors
from training.history.table import Table, is_empty
from training.history.timed import timed

_REMARKS = {"remark", "remarks", "comment", "comments", "note", "notes", "bemerkung", "kommentar"}
_ROW_NUMBERS = {"", "unnamed_0", "index", "row", "no", "nr", "record"}


def read(table: Table) -> Rows:
    file = table.file
    if not any(table.names):
        raise file.error("the columns have no names; add a first line such as time,kitchen/temperature,hall/door")
    found = timed(table)
    table = found.table
    columns = value_columns(table, found.used)
    names = [table.names[column] for column in columns]
    cells = read_cells([table.columns[column] for column in columns], file, table.separator)
    units = dict(zip(table.names, table.units, strict=False))
    hints = {name: Hint(unit=units.get(name) or unit_in(name)) for name in names}
    sensor = np.tile(np.arange(len(names), dtype=np.int32), len(table))
    rows = Rows(np.repeat(found.time, len(names)), sensor, names, cells, hints, wide=True)
    if file.rewritten:
        shape = replace(found.shape(cells.decimal_comma), dense=True)
        places = {table.names[column]: Place("", column) for column in columns}
        rows.layout = found.layout(shape, (np.zeros(len(table), np.int32), [""]), places)
    return rows


def value_columns(table: Table, used: list[int]) -> list[int]:
    """In the order of their names, so that readings of one instant do not depend on the file's order."""
    file = table.file
    others = [column for column in range(len(table.names)) if column not in used]
    unnamed = [n for n in others if not table.names[n] or (key(table.names[n]) in _ROW_NUMBERS and _counts(table, n))]
    if lost := [str(column + 1) for column in unnamed if not is_empty(table.columns[column]).all()]:
        file.note(f"left out column {', '.join(lost[:9])}, which holds row numbers or has no name")
    if remarks := [column for column in others if key(table.names[column]) in _REMARKS]:
        file.note(f"left out the column {some([table.names[column] for column in remarks])}")
    columns = sorted(set(others) - {*unnamed, *remarks}, key=table.names.__getitem__)
    names = [table.names[column] for column in columns]
    check_sensors(names, file)
    if not names:
        raise file.error(f"no values beside {some(table.names)}; add a column `value`, or a named column per sensor")
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise file.error(f"more than one column is named {some(twice)}; give each its own name")
    return columns


def _counts(table: Table, column: int) -> bool:
    numbers = table.columns[column].head(20).cast(pl.Int64, strict=False)
    return not numbers.has_nulls() and bool((numbers.diff().abs() == 1).all())


def unit_in(name: str) -> str:
    return bracketed(name) if name.endswith("]") or is_unit(bracketed(name)) else ""
