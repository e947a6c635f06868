"""Between the caller's kind of frame and polars. It needs no pyarrow, and imports pandas only for a pandas frame."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any

import polars as pl

from edge_runtime.errors import KithError
from edge_runtime.times import zone

if TYPE_CHECKING:
    import pandas as pd


def is_frame(given: object) -> bool:
    return isinstance(given, pl.DataFrame) or _is_pandas(given)


def as_polars(frame: pl.DataFrame | pd.DataFrame) -> pl.DataFrame:
    """A pandas index that says anything becomes the first columns, and columns of several levels are `a/b`."""
    if isinstance(frame, pl.DataFrame):
        return frame
    named = [*_index_columns(frame), *((_column_name(label), column) for label, column in frame.items())]
    if len({name for name, _ in named}) < len(named):
        raise KithError("two of the frame's columns, or a column and its index, have one name; rename one")
    return pl.DataFrame({name: _polars_column(column) for name, column in named})


class FrameStyle:
    """Gives tables as the kind of frame that was given, with times on its clock. For paths: polars, and UTC."""

    def __init__(self, given: object, site_zone: str) -> None:
        empty: Any = given.head(0) if is_frame(given) else pl.DataFrame()  # type: ignore[attr-defined]
        self._pandas = empty if _is_pandas(given) else None
        self._schema = as_polars(empty).schema
        clocks = [kind for kind in self._schema.values() if kind in (pl.Datetime, pl.Date)]
        self._zone = getattr(clocks[0], "time_zone", None) if clocks else "UTC"
        """None where the frame's times have no zone, and so are the site's."""
        self._site_zone = site_zone

    def of(self, table: pl.DataFrame) -> Any:
        return self._as_given(self._on_own_clock(table))

    def in_own_layout(self, table: pl.DataFrame) -> Any:
        """For a table with the given frame's own columns, which get their names, types and index back."""
        if table.width != len(self._schema):
            return self.of(table)
        pairs = zip(self._on_own_clock(table), self._schema.items(), strict=True)
        frame = self._as_given(pl.DataFrame({name: _cast(column, kind) for column, (name, kind) in pairs}))
        if self._pandas is not None:
            if index := [name for name, _ in _index_columns(self._pandas)]:
                frame = frame.set_index(index).rename_axis(self._pandas.index.names)
            frame.columns = self._pandas.columns
        return frame

    def _on_own_clock(self, table: pl.DataFrame) -> pl.DataFrame:
        times = pl.col(pl.Datetime("us", "UTC")).dt.convert_time_zone(self._zone or self._site_zone)
        return table.with_columns(times if self._zone else times.dt.replace_time_zone(None))

    def _as_given(self, table: pl.DataFrame) -> Any:
        if self._pandas is None:
            return table
        return sys.modules["pandas"].DataFrame({column.name: _pandas_column(column) for column in table})


def _is_pandas(given: object) -> bool:
    return "pandas" in sys.modules and isinstance(given, sys.modules["pandas"].DataFrame)


def _column_name(label: object) -> str:
    return "/".join(filter(None, map(str, label))) if isinstance(label, tuple) else str(label)


def _index_columns(frame: pd.DataFrame) -> list[tuple[str, pd.Series]]:
    """Row numbers are left out. A level with no name is taken for the time."""
    levels = [frame.index.get_level_values(number) for number in range(frame.index.nlevels)]
    saying = [level for level in levels if level.name is not None or level.dtype.kind not in "iu"]
    return [("time" if level.name is None else str(level.name), level.to_series()) for level in saying]


def _polars_column(column: pd.Series) -> pl.Series:
    kind = column.dtype.kind
    if kind == "M" and column.dt.tz is not None:
        utc = pl.Series(column.dt.tz_convert(None).to_numpy("datetime64[us]")).dt.replace_time_zone("UTC")
        return utc.dt.convert_time_zone(_zone_name(column.dt.tz))
    if kind == "M":
        return pl.Series(column.to_numpy("datetime64[us]"))
    if kind in "iub" and not column.hasnans:
        return pl.Series(column.to_numpy(bool if kind == "b" else "int64"))
    if kind in "iuf":
        numbers = column.to_numpy("float32" if column.dtype == "float32" else "float64", na_value=float("nan"))
        return pl.Series(numbers, nan_to_null=True)
    return pl.Series(column.astype("string").to_numpy(object, na_value=None).tolist(), dtype=pl.String)


def _zone_name(given: object) -> str:
    """polars has no zone of a fixed offset, so those become UTC."""
    try:
        zone(str(given))
    except KithError:
        return "UTC"
    return str(given)


def _pandas_column(column: pl.Series) -> pd.Series:
    pandas = sys.modules["pandas"]
    if isinstance(column.dtype, pl.Datetime) and column.dtype.time_zone:
        return pandas.Series(column.to_numpy()).dt.tz_localize("UTC").dt.tz_convert(column.dtype.time_zone)
    if column.dtype == pl.String:
        return pandas.Series(column.to_list(), dtype=None if column.count() else object)
    return pandas.Series(column.to_list() if column.dtype == pl.List else column.to_numpy())


def _cast(column: pl.Series, kind: pl.DataType) -> pl.Series:
    """To the type that the frame had, if all the values fit it. Whole numbers with estimates among them do not."""
    if kind == pl.Boolean and column.dtype == pl.String:
        return column.str.to_lowercase().is_in(["true", "1"])
    if column.dtype == pl.Datetime and not kind.is_temporal():
        return column
    if kind.is_integer() and column.dtype.is_float() and (column != column.round()).any():
        return column
    cast = column.cast(kind, strict=False)
    return cast if cast.null_count() == column.null_count() else column
