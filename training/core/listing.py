"""Sensors' names in a training note."""

from collections.abc import Iterable

_NAMED = 12


def listed(names: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(map(str, names)))
    more = len(distinct) - _NAMED
    return ", ".join(distinct[:_NAMED]) + (f" and {more} more" if more > 0 else "")
