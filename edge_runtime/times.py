"""Instants are whole microseconds since the epoch, so that step boundaries are exact. Settings are in seconds."""

import math
import re
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from edge_runtime.errors import KithError

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
WEEK = 7 * DAY
NEVER = 2**62
"""Later than any instant, with room left to add a span to it."""

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_UNITS = {"ms": 0.001, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400, "w": 604800}
_TERM = re.compile(r"(\d+(?:\.\d+)?)\s*(ms|min|[smhdw])\s*")
_LONGEST_S = 100 * 365 * 86400


class Duration(float):
    """Seconds. A config file may give a number, or text such as "90s", "10m" or "1h 30m"."""

    @classmethod
    def parse(cls, given: object) -> "Duration":
        text = str(given).strip().lower()
        if text and not _TERM.sub("", text):
            seconds = sum(float(number) * _UNITS[unit] for number, unit in _TERM.findall(text))
        else:
            try:
                seconds = float(text)
            except ValueError:
                seconds = math.nan
        if not 0 <= seconds <= _LONGEST_S:
            raise ValueError(f"{given!r} is not a duration; write seconds, or 90s, 10m, 2h or 7d")
        return cls(seconds)


def micros(seconds: float) -> int:
    return round(seconds * SECOND)


def to_datetime(instant: int) -> datetime:
    return datetime.fromtimestamp(instant / SECOND, UTC)


def to_instant(moment: datetime) -> int:
    return (moment - _EPOCH) // timedelta(microseconds=1)


def iso(instant: int) -> str:
    return to_datetime(instant).isoformat().replace("+00:00", "Z")


def spoken(seconds: float) -> str:
    """A span as a person would say it: "45 s", "12 min", "3.5 h"."""
    for unit, size, least in (("days", 86400, 2), ("h", 3600, 1), ("min", 60, 1)):
        if seconds >= least * size:
            return f"{round(seconds / size, 1):g} {unit}"
    return f"{seconds:.3g} s"


def local(instant: int, timezone: str) -> str:
    """An instant as a person at the site would say it: "02:00 on 5 Jan"."""
    moment = to_datetime(instant).astimezone(zone(timezone))
    return f"{moment:%H:%M} on {moment.day} {moment:%b}"


def zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise KithError(f"{name!r} is not a time zone; use a name such as Europe/Berlin or UTC") from None
