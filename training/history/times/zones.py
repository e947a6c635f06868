"""The time zone that a file states: after each time, in a column, in a column's name or in its title."""

import re
from collections.abc import Iterable
from datetime import datetime, timedelta
from functools import cache
from zoneinfo import available_timezones

import numpy as np
import polars as pl
from numpy.typing import NDArray

from edge_runtime.times import HOUR, MINUTE, zone
from training.history.file import File
from training.history.spellings import ZONE_NAME
from training.history.times.daylight_saving import passes
from training.history.times.stamps import NO_TIME, Stamps

Zone = int | str
"""Microseconds ahead of UTC, or the name of a zone whose clocks may change."""

_HOURS_AHEAD = {
    "UTC": 0, "GMT": 0, "Z": 0, "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "MEZ": 1, "CEST": 2, "MESZ": 2, "EET": 2,
    "EEST": 3, "MSK": 3, "SAST": 2, "EAT": 3, "PKT": 5, "ICT": 7, "HKT": 8, "SGT": 8, "AWST": 8, "JST": 9, "KST": 9,
    "ACST": 9.5, "ACDT": 10.5, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13, "BRT": -3, "NDT": -2.5, "NST": -3.5,
    "ADT": -3, "AST": -4, "EDT": -4, "EST": -5, "CDT": -5, "CST": -6, "MDT": -6, "MST": -7, "PDT": -7, "PST": -8,
    "AKDT": -8, "AKST": -9, "HST": -10,
}  # fmt: skip
"""Where the site's own zone does not use the abbreviation. IST has three meanings, so it is not here."""
_CHANGING = {
    "America/New_York": ("ET", "EST/EDT"),
    "America/Chicago": ("CT", "CST/CDT"),
    "America/Denver": ("MT", "MST/MDT"),
    "America/Los_Angeles": ("PT", "PST/PDT"),
    "Europe/London": ("GMT/BST", "WET/WEST"),
    "Europe/Berlin": ("CET/CEST", "MEZ/MESZ"),
    "Europe/Athens": ("EET/EEST",),
    "Australia/Sydney": ("AEST/AEDT",),
    "Pacific/Auckland": ("NZST/NZDT",),
}
_OFFSET = re.compile(r"(?:UTC|GMT)? ?(?P<sign>[+-]?)(?P<hours>0?\d|1[0-4])(?::?(?P<minutes>[0-5]\d)|\.0+)?")
_IN_TEXT = re.compile(rf"(?<![A-Za-z])((?i:utc|gmt)(?: ?[+-]\d\d?(?::?\d\d)?|(?!/))|{ZONE_NAME})(?![A-Za-z])")
_WINDOWS_ZONE = re.compile(r"\((UTC|GMT)[^()]*\) +[A-Z]")
"""As in `(UTC-05:00) Eastern Time`, where the offset holds only in winter."""
_MOST_ZONES = 100


def zone_named(name: str, file: File) -> Zone | None:
    name = name.strip()
    if offset := _OFFSET.fullmatch(name.upper()):
        ahead = int(offset["hours"]) * HOUR + int(offset["minutes"] or 0) * MINUTE
        return -ahead if offset["sign"] == "-" else ahead
    for month in (1, 7):
        moment = datetime(2025, month, 15, tzinfo=zone(file.site.timezone))
        if moment.tzname() == name.upper():
            return (moment.utcoffset() or timedelta()) // timedelta(microseconds=1)
    if name.upper() in _HOURS_AHEAD:
        return round(_HOURS_AHEAD[name.upper()] * HOUR)
    changing = (known for known, spellings in _CHANGING.items() if name.upper() in spellings)
    return next(changing, name if "/" in name and name in _zone_names() else None)


def zone_in(texts: Iterable[str], file: File) -> str | None:
    """The first zone that these headings or titles name."""
    names = (name for text in texts if not _WINDOWS_ZONE.search(text) for name in _IN_TEXT.findall(text))
    return next((name for name in names if zone_named(name, file) is not None), None)


def place_in_zones(stamps: Stamps, rows_by_zone: dict[str, NDArray], file: File) -> None:
    """Takes the wall-clock times in those rows to be of that zone."""
    zones = {name: zone_named(name, file) for name in rows_by_zone}
    if unknown := [name for name, found in zones.items() if found is None]:
        raise file.error(
            f"the time zone {unknown[0][:40]!r} is unknown, or has several meanings; set site.timezone to a zone that "
            "goes by it, or write the times as 2026-01-31 14:05:00+05:30"
        )
    changing = {found for found in zones.values() if isinstance(found, str)}
    open_rows = stamps.local & (stamps.time != NO_TIME)
    for name, found in zones.items():
        rows = rows_by_zone[name][open_rows[rows_by_zone[name]]]
        if isinstance(found, int):
            stamps.time[rows] -= found
            stamps.local[rows] = False
        elif len(changing) == 1:
            stamps.zone = found  # the order of the rows must settle its repeated hour
        elif len(rows):
            stamps.time[rows], _ = passes(stamps.time[rows], np.full(len(rows), None), file, found)
            stamps.local[rows] = False


def rows_of_each_zone(names: pl.Series, file: File) -> dict[str, NDArray]:
    distinct = [name for name in names.unique().drop_nulls() if name.strip()]
    if len(distinct) > _MOST_ZONES:
        raise file.error(f"its times are in over {_MOST_ZONES} zones; write them as 2026-01-31 14:05:00+05:30")
    return {name: names.eq_missing(name).arg_true().to_numpy() for name in sorted(distinct)}


@cache
def _zone_names() -> set[str]:
    return available_timezones()
