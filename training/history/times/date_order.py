"""Which of the day, the month and the year comes first in a date such as 03/04/26."""

import numpy as np
from numpy.typing import NDArray

from edge_runtime.times import DAY, to_datetime
from training.history.file import File
from training.history.times.stamps import NO_TIME

ORDERS = ("day", "month", "year")
_JUMP = 26 * DAY
"""Read in the wrong order, a run of days jumps by a month or a year at each midnight."""
_UNLIKELY_AGE = 10 * 365 * DAY

Ways = dict[str, NDArray[np.int64]]
"""The same dates, read in each order."""


def choose_order(ways: Ways, example: str, file: File) -> str:
    """What the dates allow; of that what the user states, then what makes the days follow on, then what is usual."""
    ways = _possible(ways, file)
    if all(np.array_equal(times, next(iter(ways.values()))) for times in ways.values()):
        return next(iter(ways))
    jumps = {order: _jumps(times) for order, times in ways.items()}
    smoothest = [order for order in ways if jumps[order] == min(jumps.values())]
    if (stated := file.site.history.date_order) and stated in ways:
        if stated not in smoothest:
            file.note(
                f"CHECK: with the {stated} first, as history.date_order says, the days jump; "
                f"with the {smoothest[0]} first they follow on"
            )
        return stated
    usual = _usual(list(ways), example)
    if _has_times_of_day(ways[smoothest[0]]) and usual not in smoothest:
        ways = {order: ways[order] for order in smoothest}
        if chosen := _usual(smoothest, example):
            file.note(f"read dates with the {chosen} first, as only then do the days follow on")
            return chosen
    elif smoothest == [usual]:
        return smoothest[0]
    elif usual and _is_plausible(usual, ways, smoothest):
        if "year" in ways or usual not in smoothest:
            first = to_datetime(int(ways[usual][ways[usual] != NO_TIME][0]))
            file.note(f"read {example!r} as {first.day} {first:%B %Y}; for another order, set history.date_order")
        return usual
    settings = " or ".join(f"--set history.date_order={order}" for order in ways)
    raise file.error(
        f"dates such as {example!r} could have the {' or the '.join(ways)} first; say which with {settings}"
    )


def _possible(ways: Ways, file: File) -> Ways:
    """Nearly any date can be read with the year first, so that order never rules the others out."""
    valid = {order: times != NO_TIME for order, times in ways.items()}
    either = valid["day"] | valid["month"]
    if "year" in ways and 2 * either.sum() < valid["year"].sum():
        return {"year": ways["year"]}
    possible = {order: times for order, times in ways.items() if not (either & ~valid[order]).any()}
    if not possible:
        raise file.error("some dates have the day first and others the month; write them all as 2026-01-31")
    return possible


def _usual(orders: list[str], example: str) -> str | None:
    """With dots the day comes first nearly everywhere. A year of two digits hardly ever does."""
    others = [order for order in orders if order != "year"] or orders
    has_dots = example.lstrip("0123456789").startswith(".")
    return others[0] if len(others) == 1 or has_dots else None


def _is_plausible(usual: str, ways: Ways, smoothest: list[str]) -> bool:
    """Where nothing else decides. A meter that is read on each month's first day does jump by months."""
    times = ways[usual][ways[usual] != NO_TIME]
    if usual not in smoothest:
        return all(to_datetime(int(time)).day == 1 for time in times)
    return "year" not in smoothest or ways["year"].max() - times.max() < _UNLIKELY_AGE


def _jumps(times: NDArray[np.int64]) -> int:
    return int(np.count_nonzero(np.diff(np.unique(times[times != NO_TIME])) > _JUMP))


def _has_times_of_day(times: NDArray[np.int64]) -> bool:
    return len(np.unique(times[times != NO_TIME] % DAY)) > 1
