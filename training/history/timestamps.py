"""A column of timestamps, in any spelling, to instants."""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from edge_runtime.times import DAY, SECOND
from training.history.file import File
from training.history.spellings import EPOCH_SECONDS, SERIAL_DAYS, formats_of, is_clock, is_time

NO_TIME = np.iinfo(np.int64).min
_EARLIEST, _LATEST = -25_567 * DAY, 84_006 * DAY  # the years 1900 and 2200
_MAX_SPELLINGS = 16
_END_OF_DAY = r"([T _])24(:00(?::00(?:\.0+)?)?(?:$|[ Z+-]))"
_FIXED_WIDTH = re.compile(r"\d{4}-\d\d-\d\d(?P<between>[T ])\d\d:\d\d:\d\d(\.(?P<fraction>\d{3}|\d{6}))?(?P<zone>Z?)")


@dataclass
class Stamps:
    time: NDArray[np.int64]
    """NO_TIME where the cell holds none."""
    local: NDArray[np.bool_]
    """The cell names no zone, so `time` is a wall clock's reading."""


def read_stamps(column: pl.Series, file: File) -> Stamps:
    if isinstance(column.dtype, pl.Datetime | pl.Date):
        zoned = getattr(column.dtype, "time_zone", None) is not None
        return Stamps(_micros(column), np.full(len(column), not zoned))
    column = column.cast(pl.String)
    stamps = Stamps(np.full(len(column), NO_TIME), np.zeros(len(column), bool))
    rows: NDArray | slice = slice(None)
    left = column
    for attempt in range(_MAX_SPELLINGS):
        example = next((text for text in left.drop_nulls().head(200) if is_time(text)), None)
        if example is not None:
            formats = formats_of(example)
            time, local = _spelt(left, formats, example, file) if formats else _numbered(left)
            stamps.time[rows], stamps.local[rows] = time, local
        elif attempt:
            break
        rows = np.flatnonzero(stamps.time == NO_TIME)
        if not len(rows):
            break
        left = _tidied(column.gather(rows))
    return stamps


def date_and_clock(dates: pl.Series, clocks: pl.Series) -> pl.Series:
    """Two columns as one. A workbook gives a date a time of day, and a time of day a date."""
    return dates.cast(pl.String).str.replace(" 00:00:00$", "") + " " + _clock_texts(clocks)


def holds_clocks(column: pl.Series) -> bool:
    return any(map(is_clock, _clock_texts(column.head(20)).drop_nulls()))


def _clock_texts(clocks: pl.Series) -> pl.Series:
    """Without the first day of either of a workbook's calendars."""
    return clocks.cast(pl.String).str.replace("^(1899-12-3[01]|1904-01-01) ", "")


def _tidied(texts: pl.Series) -> pl.Series:
    texts = texts.str.strip_chars().str.replace_all(r"\s+", " ").str.replace(r"(:\d\d),(\d+)", "${1}.${2}")
    texts = texts.str.replace(r"Z([+-]\d)", "${1}")  # mosquitto_sub writes local time, then Z, then the offset
    return texts.str.replace(r"(?i) ?(UTC|GMT)$", "Z").str.replace(r"(?i)(\d)([ap]m)", "${1} ${2}")


def _micros(moments: pl.Series) -> NDArray[np.int64]:
    time = moments.dt.epoch("us").fill_null(NO_TIME).to_numpy()
    return np.where((time >= _EARLIEST) & (time < _LATEST), time, NO_TIME)


def _parsed(texts: pl.Series, spelling: str) -> NDArray[np.int64]:
    def parse(some: pl.Series) -> NDArray[np.int64]:
        return _micros(some.str.to_datetime(spelling, time_unit="us", strict=False, cache=False))

    time = parse(texts)
    if (time == NO_TIME).any():
        late = np.flatnonzero(texts.str.contains(_END_OF_DAY).fill_null(False).to_numpy())
        midnight = parse(texts.gather(late).str.replace(_END_OF_DAY, "${1}00${2}"))
        time[late] = np.where(midnight == NO_TIME, NO_TIME, midnight + DAY)
    return time


def _spelt(texts: pl.Series, formats: list[str], example: str, file: File) -> tuple[NDArray[np.int64], bool]:
    local = "z" not in formats[0]
    if fixed := _FIXED_WIDTH.fullmatch(example):  # the library parses these three times as fast
        fraction = f".%{len(fixed['fraction'])}f" if fixed["fraction"] else ""
        formats = [f"%Y-%m-%d{fixed['between']}%H:%M:%S{fraction}{fixed['zone']}"]
    if len(formats) == 2 and formats[0].startswith("%d."):  # nobody writes month.day.year
        formats = formats[:1]
    ways = [_parsed(texts, each) for each in formats]
    return ways[0] if len(ways) == 1 else _day_or_month_first(*ways, example=example, file=file), local


def _day_or_month_first(*ways: NDArray[np.int64], example: str, file: File) -> NDArray[np.int64]:
    valid = [way != NO_TIME for way in ways]
    only = [bool((valid[this] & ~valid[1 - this]).any()) for this in (0, 1)]
    if all(only):
        raise file.error("some dates have the day first and others the month; write them all as 2026-01-31")
    if any(only) or np.array_equal(ways[0], ways[1]):
        return ways[only[1]]
    if order := file.site.history.date_order:
        return ways[order == "month"]
    # Read the wrong way round, a run of days jumps by a month at each midnight.
    gaps = [np.diff(np.unique(way[valid[0]])) for way in ways]
    if len(gaps[0]) and gaps[0].min() < DAY:
        for this in (0, 1):
            if gaps[this].max() < 2 * DAY and gaps[1 - this].max() > 26 * DAY:
                file.note(f"read dates with the {('day', 'month')[this]} first, as only then do the days follow on")
                return ways[this]
    raise file.error(
        f"dates such as {example!r} could have the day or the month first; "
        "say which with --set history.date_order=day or --set history.date_order=month"
    )


def _numbered(texts: pl.Series) -> tuple[NDArray[np.int64], bool]:
    """Seconds, milli-, micro- or nanoseconds since 1970, a spreadsheet's days, or hours such as 2026013114."""
    numbers = texts.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False).to_numpy()
    time = np.full(len(numbers), NO_TIME)
    is_day = (numbers >= SERIAL_DAYS[0]) & (numbers <= SERIAL_DAYS[1])
    if is_day.sum() > 0.99 * np.isfinite(numbers).sum():
        seconds = (numbers[is_day] - SERIAL_DAYS[0]) * 86400
        digits = texts.filter(is_day).str.len_bytes().to_numpy().max()
        tick = SECOND if digits < len("45000.12345678") else SECOND // 1000
        time[is_day] = np.rint(seconds * (SECOND / tick)).astype(np.int64) * tick
        return time, True
    if not ((numbers < 1900_01_01_00) | (numbers > 2099_12_31_23)).any():
        hours = _parsed(texts + "00", "%Y%m%d%H%M")
        if np.array_equal(hours != NO_TIME, np.isfinite(numbers)):  # seconds of the 2030s would not all be valid
            return hours, True
    for per_second in (1, 1e3, 1e6, 1e9):
        rows = (numbers >= EPOCH_SECONDS[0] * per_second) & (numbers < EPOCH_SECONDS[1] * per_second)
        time[rows] = np.rint(numbers[rows] * (SECOND / per_second))
    return time, False
