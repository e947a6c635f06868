"""What the care page shows: the gateway's newest result, and its month."""

from typing import Any

import msgspec

from edge_runtime.tasks.care.spec import Care, DayReport
from training.console.overheard import Heard

_MOST_DAYS = 62


class _Month(msgspec.Struct):
    days: list[DayReport]


def care_view(heard: Heard) -> dict[str, Any]:
    """The days are newest first. Any client of the broker may have sent them, so what does not fit is left out."""
    now = heard.newest("care", Care)
    try:
        past = msgspec.json.decode(heard.payloads.get("care/month", b""), type=_Month).days
    except (ValueError, RecursionError):
        past = []
    days = {day.date: day for day in [*past[-_MOST_DAYS:], *([now.today] if now else [])]}
    return {"now": now, "days": [days[date] for date in sorted(days, reverse=True)]}
