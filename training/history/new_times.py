"""The time cells of rows that are added to a table, or listed from it, spelt as the table spells its own."""

import re

import numpy as np
import polars as pl
from numpy.typing import NDArray

from edge_runtime.times import SECOND
from training.history.layout import Layout
from training.history.spellings import formats_of
from training.history.write import clock_of, fraction_of, safe, time_texts

_SAMPLE = 200
_OFFSET = re.compile(r"(Z|[+-]\d\d(:?\d\d)?)$")


def with_times(layout: Layout, added: NDArray[np.int64]) -> list[pl.Series]:
    """The time columns, with `added` at their end. If their spelling cannot be copied, all rows get ISO 8601."""
    own = [layout.cells[column].cast(pl.String) for column in layout.shape.time_columns]
    rows = np.linspace(0, len(layout.times) - 1, _SAMPLE).astype(int)
    sample = pl.select(pl.concat_str([column.gather(rows) for column in own], separator=" ")).to_series()
    times = layout.times[rows]
    zone = layout.zone
    texts = _as_dates(sample, times, added, zone) if formats_of(sample[0]) else _as_numbers(sample[0], times[0], added)
    if texts is None:
        both = np.concatenate([layout.times, added])
        own = [column.clear() for column in own]
        texts = time_texts(both, zone, fraction_of(both))
    pieces = [texts] if len(own) == 1 else texts.str.extract_groups(r"^(.*?)[ T](\d+:.*)$").struct.unnest()
    return [pl.concat([column, piece]) for column, piece in zip(own, pieces, strict=True)]


def own_time_texts(layout: Layout | None, time: NDArray[np.int64]) -> pl.Series:
    """Instants as the table's time cells have them, or would. With no table they are in UTC."""
    if layout is None:
        return time_texts(time, None, fraction_of(time))
    added = np.setdiff1d(time, layout.times)
    columns = with_times(layout, added) if len(added) else [layout.cells[n] for n in layout.shape.time_columns]
    texts = pl.select(pl.concat_str(columns, separator=" ")).to_series()
    instants, rows = np.unique(np.concatenate([layout.times, added]), return_index=True)
    return safe(texts.gather(rows), keep_numbers=True).gather(instants.searchsorted(time))


def _as_dates(sample: pl.Series, times: NDArray, added: NDArray, zone: str | None) -> pl.Series | None:
    """In the first format under which both the sample and the new cells read back as their times."""
    example = sample[0]
    both = np.concatenate([times, added])
    digits = re.search(r":\d\d\.(\d{3}|\d{6})(?!\d)", example)
    for form in formats_of(example):
        bare = form.removesuffix("%#z")
        offset = found[0] if bare != form and (found := _OFFSET.search(example)) else ""
        if (shown := _read(pl.Series([example.removesuffix(offset)]), bare)[0]) is None:
            continue
        shift = 0 if zone else shown - int(times[0])  # the offset may also stand in the column's name
        written = bare.replace("%B", "%b").replace("%.f", f"%.{len(digits[1])}f" if digits else fraction_of(added))
        texts = clock_of(added + shift, zone).dt.strftime(written) + offset
        meant = clock_of(both + (0 if offset else shift), zone).dt.epoch("us")
        if _read(pl.concat([sample, texts]), form).equals(meant):
            return texts
    return None


def _read(texts: pl.Series, form: str) -> pl.Series:
    return texts.str.to_datetime(form, time_unit="us", strict=False).dt.epoch("us")


def _as_numbers(example: str, time: int, added: NDArray[np.int64]) -> pl.Series | None:
    """Whole seconds, milli-, micro- or nanoseconds since 1970."""
    for nanoseconds in (1000 * SECOND, SECOND, 1000, 1):
        if example == str(time * 1000 // nanoseconds) and not (added * 1000 % nanoseconds).any():
            return pl.Series(added * 1000 // nanoseconds).cast(pl.String)
    return None
