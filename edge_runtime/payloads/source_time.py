"""The times that senders put in payloads."""

from datetime import datetime

from edge_runtime.times import SECOND

_EARLIEST_S = 10**8
"""A smaller number is an uptime or a clock that was never set."""
_LATEST_S = 10**11
_MICROS_PER_UNIT = (SECOND, 1000, 1, 0.001)


def source_time(given: object) -> int | None:
    """An epoch in s, ms, us or ns, or ISO 8601 with a zone. None for all else: a local time could be hours off."""
    if type(given) is str:
        try:
            if ":" in given:
                moment = datetime.fromisoformat(given)
                return round(moment.timestamp() * SECOND) if moment.tzinfo else None
            given = float(given)
        except (ValueError, OverflowError):
            return None
    if (type(given) is int or type(given) is float) and given >= _EARLIEST_S:
        bound = _LATEST_S
        for micros in _MICROS_PER_UNIT:
            if given < bound:
                return round(given * micros)
            bound *= 1000
    return None
