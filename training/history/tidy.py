"""Tables of results, as Parquet or as CSV that a spreadsheet opens safely."""

from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from edge_runtime.files import replacing
from training.history.layout import Layout
from training.history.new_times import own_time_texts
from training.history.write import ROWS_AT_ONCE, safe, write_table
from training.outputs import PARQUET_MARK, is_parquet


def as_times(instants: NDArray[np.int64] | list[int | None]) -> pl.Series:
    return pl.Series(instants, dtype=pl.Int64).cast(pl.Datetime("us", "UTC"))


def write_tidy(path: Path, table: pl.DataFrame, layout: Layout | None = None) -> None:
    """The format goes by the name. A CSV spells its times as the `layout` does, and with none in UTC."""
    if is_parquet(path):
        with replacing(path) as file:
            table.write_parquet(file, metadata={PARQUET_MARK: ",".join(table.columns)})
        return
    texts = pl.DataFrame([_as_text(column, layout) for column in table])
    write_table(path, [table.columns], (part.get_columns() for part in texts.iter_slices(ROWS_AT_ONCE)))


def _as_text(column: pl.Series, layout: Layout | None) -> pl.Series:
    if column.dtype == pl.Datetime:
        texts = own_time_texts(layout, column.drop_nulls().dt.epoch("us").to_numpy())
        return column.clear(len(column)).cast(pl.String).scatter(column.is_not_null().arg_true(), texts)
    if column.dtype.is_float():
        return column.cast(pl.String).str.strip_suffix(".0")
    return safe(column.list.join(", ") if column.dtype == pl.List else column)
