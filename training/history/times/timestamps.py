"""A column of timestamps, in any spelling, to instants."""

import re

import numpy as np
import polars as pl
from numpy.typing import NDArray

from edge_runtime.times import DAY, SECOND
from training.history.file import File
from training.history.spellings import EPOCH_SECONDS, SERIAL_DAYS, TIDYING, TRAILING_ZONE, formats_of, is_time
from training.history.times.date_order import ORDERS, choose_order
from training.history.times.stamps import NO_TIME, Stamps
from training.history.times.zones import place_in_zones, rows_of_each_zone

_EARLIEST = -25_567 * DAY  # the year 1900
_LATEST = 84_006 * DAY  # the year 2200
_MAX_SPELLINGS = 16
_END_OF_DAY = r"([T _])24(:00(?::00(?:\.0+)?)?(?:$|[ Z+-]))"
_FIXED_WIDTH = re.compile(r"\d{4}-\d\d-\d\d(?P<between>[T ])\d\d:\d\d:\d\d(\.(?P<fraction>\d{3}|\d{6}))?(?P<zone>Z?)")


def read_stamps(column: pl.Series, file: File) -> Stamps:
    if isinstance(column.dtype, pl.Datetime | pl.Date):
        zoned = getattr(column.dtype, "time_zone", None) is not None
        return Stamps(_micros(column), np.full(len(column), not zoned))
    column = column.cast(pl.String)
    stamps = _read_alike(column, file) or Stamps(np.full(len(column), NO_TIME), np.zeros(len(column), bool))
    if len(odd := np.flatnonzero(stamps.time == NO_TIME)):
        rest = _read_odd(column.gather(odd), file)
        stamps.time[odd] = rest.time
        stamps.local[odd] = rest.local
        stamps.zone = rest.zone
    return stamps


def _read_odd(texts: pl.Series, file: File) -> Stamps:
    """The cells that are spelt unlike the first, or in a rare way."""
    tidy = texts.fill_null("").unique(maintain_order=True)
    position = texts.fill_null("").cast(pl.Enum(tidy)).to_physical().to_numpy()
    for pattern, new in TIDYING:
        tidy = tidy.str.replace_all(pattern, new)
    zones = tidy.str.extract(rf":\d\d.*?{TRAILING_ZONE}")
    tidy = tidy.zip_with(zones.is_null(), tidy.str.replace(TRAILING_ZONE, ""))
    stamps = Stamps(np.full(len(tidy), NO_TIME), np.zeros(len(tidy), bool))
    for _ in range(_MAX_SPELLINGS):
        rows = np.flatnonzero(stamps.time == NO_TIME)
        alike = _read_alike(tidy.gather(rows), file)
        if alike is None or (alike.time == NO_TIME).all():
            break
        stamps.time[rows] = alike.time
        stamps.local[rows] = alike.local
    place_in_zones(stamps, rows_of_each_zone(zones.scatter(np.flatnonzero(stamps.time == NO_TIME), None), file), file)
    return stamps[position]


def _read_alike(texts: pl.Series, file: File) -> Stamps | None:
    """The cells that are spelt as the first time among them is."""
    times = (text for text in texts.drop_nulls().head(200) if is_time(text))
    example = next((text for text in times if formats_of(text) or re.fullmatch(r"[\d.,eE+]+", text)), None)
    if example is None:
        return None
    formats = formats_of(example)
    time, local = _spelt(texts, formats, example, file) if formats else _numbered(texts)
    return Stamps(time, np.full(len(time), local))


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
    if len(formats) > 1:
        # One time of each day, and the first day's times, show the order.
        sample = pl.concat([texts.head(50), texts.gather(texts.str.extract(r"^(\d+\D\d+\D\d+)").arg_unique())])
        ways = {order: _parsed(sample, form) for order, form in zip(ORDERS, formats, strict=False)}
        formats = [formats[ORDERS.index(choose_order(ways, example, file))]]
    return _parsed(texts, formats[0]), local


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
