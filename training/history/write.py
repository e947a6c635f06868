"""Histories and labels to files that read back the same, and that a spreadsheet opens safely."""

import gzip
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from edge_runtime.files import replacing
from edge_runtime.history import History
from edge_runtime.readings import RETAINED, Readings
from edge_runtime.sensors import Sensor
from edge_runtime.times import SECOND
from edge_runtime.values import OFF_WORDS, ON_WORDS
from training.history.layout import Layout

_ROWS_AT_ONCE = 500_000
_FORMULA = r"^('*[=+@-])"


def write_long(path: Path, history: History, layout: Layout | None = None) -> None:
    """`time,sensor,value`, in UTC. Where the history needs them to read back the same, a column
    `category` has the text behind a category's number, and a column `retained` marks values of unknown age.

    With a `layout`, the file has that one's three columns and zone, and categories are text.
    """
    shape = layout or Layout()
    sensors, readings = history.sensors, history.readings
    names = _safe(pl.Series([sensor.name for sensor in sensors], dtype=pl.String))
    needed = {"category": any(each.categories for each in sensors), "retained": (readings.origin == RETAINED).any()}
    extra = [] if layout else [name for name in needed if needed[name]]
    digits = _digits(readings.time)

    def blocks() -> Iterator[list[pl.Series]]:
        for start in range(0, len(readings), _ROWS_AT_ONCE):
            part = readings[start : start + _ROWS_AT_ONCE]
            numbers, words = _numbers(part.value, shape), _categories(part, sensors)
            cells = [_times(part.time, shape.zone, digits), names.gather(part.sensor), numbers]
            if layout:
                cells[2] = words.fill_null(numbers)
            more = {"category": words, "retained": pl.Series(part.origin == RETAINED).cast(pl.Int8)}
            yield [cells[shape.order.index(place)] for place in range(3)] + [more[name] for name in extra]

    _write(path, [*shape.header, *extra], blocks(), shape.separator)


def write_filled(path: Path, history: History, layout: Layout, estimates: Readings) -> None:
    """The history in the layout that it was read from, with `estimates`, which index the same sensors, put in.

    An estimate takes the place of a missing reading at its time, or adds a row. A measured value always stays.
    """
    readings = history.readings
    measured = ~np.isnan(readings.value)
    estimates = estimates[~np.isnan(estimates.value) & ~_among(estimates, readings[measured])]
    if not layout.wide:
        both = Readings.joined([readings[measured | ~_among(readings, estimates)], estimates])
        write_long(path, History(history.sensors, both.in_time_order()), layout)
        return
    added = np.setdiff1d(estimates.time, layout.times)
    times = np.concatenate([layout.times, added])
    order = np.argsort(times, kind="stable")
    rows = order[times[order].searchsorted(estimates.time)]
    texts = _categories(estimates, history.sensors).fill_null(_numbers(estimates.value, layout))
    position = {sensor.name: index for index, sensor in enumerate(history.sensors)}
    columns = []
    for name, cells in zip(layout.sensors, layout.cells, strict=True):
        cells = _safe(cells.cast(pl.String), keep_numbers=True).extend_constant(None, len(added))
        own = np.flatnonzero(estimates.sensor == position.get(name or "", -1))
        if len(own):
            is_state = history.sensors[position[name or ""]].kind == "state"
            cells = cells.scatter(rows[own], texts.gather(own).replace(_switch_words(cells) if is_state else {}))
        columns.append(cells)
    if len(added):  # new rows cannot copy the file's spelling of times, so all get the standard one
        stamps = _times(times, layout.zone, _digits(times))
        pieces = [stamps] if len(layout.order) == 1 else [stamps.str.slice(0, 10), stamps.str.slice(11)]
        for place, piece in zip(layout.order, pieces, strict=True):
            columns[place] = piece
    _write(path, layout.header, [[column.gather(order) for column in columns]], layout.separator)


def write_estimates(path: Path, sensors: Sequence[Sensor], estimates: Readings, low: NDArray, high: NDArray) -> None:
    """`time,sensor,value,low,high`, in UTC."""
    shape, names = Layout(), _safe(pl.Series([sensor.name for sensor in sensors], dtype=pl.String))
    values = _categories(estimates, sensors).fill_null(_numbers(estimates.value, shape))
    columns = [_times(estimates.time, None, _digits(estimates.time)), names.gather(estimates.sensor), values]
    _write(path, [*shape.header, "low", "high"], [[*columns, _numbers(low, shape), _numbers(high, shape)]], ",")


def write_intervals(path: Path, start: Sequence[int], end: Sequence[int], **texts: Sequence[str]) -> None:
    """`start,end`, then a column per keyword: `label`, or `sensor` and `label` for a teach file."""
    times = [np.asarray(side, np.int64) for side in (start, end)]
    columns = [_times(side, None, _digits(np.concatenate(times))) for side in times]
    columns += [_safe(pl.Series(list(column), dtype=pl.String)) for column in texts.values()]
    _write(path, ["start", "end", *texts], [columns], ",")


def _write(path: Path, header: Sequence[str], blocks: Iterable[list[pl.Series]], separator: str) -> None:
    def lines(columns: list[pl.Series]) -> bytes:
        frame = pl.DataFrame({str(number): column for number, column in enumerate(columns)})
        return frame.write_csv(include_header=False, separator=separator).encode()

    names = _safe(pl.Series([name or None for name in header], dtype=pl.String))
    with replacing(path) as file:
        pack = (lambda data: gzip.compress(data, 4, mtime=0)) if path.suffix.lower() == ".gz" else bytes
        file.write(pack(lines([names[column : column + 1] for column in range(len(names))])))
        for columns in blocks:
            file.write(pack(lines(columns)))


def _safe(texts: pl.Series, keep_numbers: bool = False) -> pl.Series:
    """A quote in front keeps a spreadsheet from running text as a formula. The readers take it off again."""
    guarded = texts.str.replace(_FORMULA, "'${1}")
    if not keep_numbers:
        return guarded
    return texts.zip_with(texts.str.contains(r"^'|^[-+][\d.,]+([eE][-+]?\d+)? ?[\p{L}%°/²³]*$"), guarded)


def _switch_words(cells: pl.Series) -> dict[str, str]:
    """The column's own words for 1 and 0."""
    spellings = cells.drop_nulls().unique(maintain_order=True).to_list()[::-1]
    meanings = (("1", ON_WORDS), ("0", OFF_WORDS))
    return {digit: text for text in spellings for digit, words in meanings if text.strip().lower() in words}


def _digits(time: NDArray[np.int64]) -> str:
    return "" if not (time % SECOND).any() else "%.3f" if not (time % 1000).any() else "%.6f"


def _times(time: NDArray[np.int64], zone: str | None, digits: str) -> pl.Series:
    """In UTC, or as the wall clock of `zone` with no offset."""
    starts = np.diff(time, prepend=time[:1] - 1) != 0
    moments = pl.Series(time[starts]).cast(pl.Datetime("us"))
    if zone:
        moments = moments.dt.replace_time_zone("UTC").dt.convert_time_zone(zone)
    texts = moments.dt.strftime(f"%Y-%m-%d %H:%M:%S{digits}" if zone else f"%Y-%m-%dT%H:%M:%S{digits}Z")
    return texts.gather(np.cumsum(starts) - 1)


def _numbers(value: NDArray[np.float64], layout: Layout) -> pl.Series:
    texts = pl.Series(value, nan_to_null=True).cast(pl.String).str.strip_suffix(".0")
    return texts.str.replace(".", ",", literal=True) if layout.decimal_comma else texts


def _categories(readings: Readings, sensors: Sequence[Sensor]) -> pl.Series:
    """Each reading's text, or null where it is a number."""
    counts = np.array([len(sensor.categories) for sensor in sensors], np.int64)
    texts = _safe(pl.Series([*(text for sensor in sensors for text in sensor.categories), None], dtype=pl.String))
    named = (readings.value >= 0) & (readings.value < counts[readings.sensor])
    rows = np.where(named, (np.cumsum(counts) - counts)[readings.sensor] + readings.value, len(texts) - 1)
    return texts.gather(rows.astype(np.int64))


def _among(these: Readings, those: Readings) -> NDArray[np.bool_]:
    """Which of `these` have the time and sensor of one of `those`."""
    left, right = (pl.DataFrame({"time": each.time, "sensor": each.sensor}) for each in (these, those))
    found = np.zeros(len(these), bool)
    found[left.with_row_index().join(right, ["time", "sensor"], "semi")["index"].to_numpy()] = True
    return found
