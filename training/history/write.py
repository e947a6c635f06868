"""Histories and labels to files that read back the same, and that a spreadsheet opens safely."""

import gzip
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from edge_runtime.data.history import History
from edge_runtime.data.readings import LATE, RECONNECTED, RESUMED, RETAINED, Readings
from edge_runtime.data.sensors import Sensor
from edge_runtime.files import replacing
from edge_runtime.times import SECOND
from training.history.rows import LINK_WORDS

ROWS_AT_ONCE = 500_000
_LONG = ("time", "sensor", "value")
_OF_UNKNOWN_AGE = [RETAINED, LATE, RESUMED, RECONNECTED]
_FORMULA = r"^('*[=+@-])"
_SIGNED_NUMBER = r"^[-+] ?[.,]?\d[\d.,'’\s]*([eE][-+]?\d+)?\s?([\p{L}%°℃][\p{L}%°/²³23]*)?\s*$"


def write_long(path: Path, history: History, mode: int = 0o666) -> None:
    """`time,sensor,value`, in UTC. Where the history needs them to read back the same, a column
    `category` has the text behind a category's number, a column `retained` marks values of unknown age, and a column
    `link` says where a gateway could not hear a sensor.
    """
    sensors = history.sensors
    readings = history.readings
    names = _texts([sensor.name for sensor in sensors])
    needed = {
        "category": any(each.categories for each in sensors),
        "retained": np.isin(readings.origin, _OF_UNKNOWN_AGE).any(),
        "link": np.isin(readings.origin, list(LINK_WORDS)).any(),
    }
    link_words = pl.Series([LINK_WORDS.get(origin) for origin in range(max(LINK_WORDS) + 1)])
    extra = [name for name in needed if needed[name]]
    fraction = fraction_of(readings.time)

    def blocks() -> Iterator[list[pl.Series]]:
        for start in range(0, len(readings), ROWS_AT_ONCE):
            part = readings[start : start + ROWS_AT_ONCE]
            cells = [time_texts(part.time, None, fraction), names.gather(part.sensor), number_texts(part.value)]
            retained = pl.Series(np.isin(part.origin, _OF_UNKNOWN_AGE)).cast(pl.Int8)
            more = {
                "category": category_texts(part, sensors),
                "retained": retained,
                "link": link_words.gather(part.origin),
            }
            yield cells + [more[name] for name in extra]

    write_table(path, [[*_LONG, *extra]], blocks(), mode=mode)


def write_estimates(
    path: Path, sensors: Sequence[Sensor], estimates: Readings, times: pl.Series, low: NDArray, high: NDArray
) -> None:
    """`time,sensor,value,low,high`. `times` has the text of each estimate's time."""
    names = _texts([sensor.name for sensor in sensors]).gather(estimates.sensor)
    values = category_texts(estimates, sensors).fill_null(number_texts(estimates.value))
    write_table(path, [[*_LONG, "low", "high"]], [[times, names, values, number_texts(low), number_texts(high)]])


def write_intervals(
    path: Path, start: Sequence[int], end: Sequence[int], *, mode: int = 0o666, **texts: Sequence[str]
) -> None:
    """`start,end`, then a column per keyword: `label`, or `sensor` and `label` for a teach file."""
    times = [np.asarray(side, np.int64) for side in (start, end)]
    columns = [time_texts(side, None, fraction_of(np.concatenate(times))) for side in times]
    write_table(path, [["start", "end", *texts]], [columns + [_texts(column) for column in texts.values()]], mode=mode)


def write_table(
    path: Path,
    titles: Sequence[Sequence[str]],
    blocks: Iterable[list[pl.Series]],
    separator: str = ",",
    mode: int = 0o666,
) -> None:
    """`titles` are the rows above the data, which comes as blocks of columns."""

    def lines(columns: list[pl.Series]) -> bytes:
        frame = pl.DataFrame({str(number): column for number, column in enumerate(columns)})
        return frame.write_csv(include_header=False, separator=separator).encode()

    with replacing(path, mode) as file:
        pack = (lambda data: gzip.compress(data, 4, mtime=0)) if path.suffix.lower() == ".gz" else bytes
        for title in titles:
            names = _texts([name or None for name in title])
            file.write(pack(lines([names[column : column + 1] for column in range(len(names))])))
        for columns in blocks:
            file.write(pack(lines(columns)))


def safe(texts: pl.Series, keep_numbers: bool = False) -> pl.Series:
    """A quote in front keeps a spreadsheet from running text as a formula. The readers take it off again.

    `keep_numbers` is for a file's own cells, which may have their quote already.
    """
    guarded = texts.str.replace(_FORMULA, "'${1}")
    return texts.zip_with(texts.str.contains(f"^'|{_SIGNED_NUMBER}"), guarded) if keep_numbers else guarded


def unguarded(texts: pl.Series) -> pl.Series:
    """Undoes `safe`."""
    return texts.str.replace("^'" + _FORMULA.removeprefix("^"), "${1}")


def _texts(texts: Iterable[str | None]) -> pl.Series:
    return safe(pl.Series(list(texts), dtype=pl.String))


def fraction_of(time: NDArray[np.int64]) -> str:
    """The format of as many decimals of a second as these times need."""
    return "" if not (time % SECOND).any() else "%.3f" if not (time % 1000).any() else "%.6f"


def clock_of(time: NDArray[np.int64], zone: str | None) -> pl.Series:
    """What the clocks of `zone`, or of UTC, showed."""
    moments = pl.Series(time).cast(pl.Datetime("us"))
    return (
        moments.dt.replace_time_zone("UTC").dt.convert_time_zone(zone).dt.replace_time_zone(None) if zone else moments
    )


def time_texts(time: NDArray[np.int64], zone: str | None, fraction: str) -> pl.Series:
    """In UTC, or as the wall clock of `zone` with no offset."""
    starts = np.diff(time, prepend=time[:1] - 1) != 0
    form = f"%Y-%m-%d %H:%M:%S{fraction}" if zone else f"%Y-%m-%dT%H:%M:%S{fraction}Z"
    return clock_of(time[starts], zone).dt.strftime(form).gather(np.cumsum(starts) - 1)


def number_texts(value: NDArray[np.float64], decimal_comma: bool = False) -> pl.Series:
    texts = pl.Series(value, nan_to_null=True).cast(pl.String).str.strip_suffix(".0")
    return texts.str.replace(".", ",", literal=True) if decimal_comma else texts


def category_texts(readings: Readings, sensors: Sequence[Sensor]) -> pl.Series:
    return safe(category_names(readings, sensors))


def category_names(readings: Readings, sensors: Sequence[Sensor]) -> pl.Series:
    """Each reading's text, or null where it is a number."""
    counts = np.array([len(sensor.categories) for sensor in sensors], np.int64)
    texts = pl.Series([*(text for sensor in sensors for text in sensor.categories), None], dtype=pl.String)
    named = (readings.value >= 0) & (readings.value < counts[readings.sensor])
    rows = np.where(named, (np.cumsum(counts) - counts)[readings.sensor] + readings.value, len(texts) - 1)
    return texts.gather(rows.astype(np.int64))
