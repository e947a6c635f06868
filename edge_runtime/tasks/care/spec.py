"""What a bundle says about its care task, and what the task publishes."""

import datetime
from collections.abc import Hashable
from typing import Annotated, Literal, get_args

import msgspec

from edge_runtime.tasks.results import Result

NAME = "care"
SLOT_MINUTES = 5
SLOTS = 24 * 60 // SLOT_MINUTES
UNKNOWN, OUT, IN_BED, RESTING, MOVING, KITCHEN, BATHROOM = SLOT_CODES = "?obrmkw"
"""What a day's `slots` hold. `IN_BED` is any time in a bedroom, and `RESTING` is sitting or still anywhere else."""
UP_AND_ABOUT = MOVING + KITCHEN + BATHROOM
AlertKind = Literal["not_up", "still", "night_exit", "up_at_night", "door_open", "dead_sensor"]
ALERT_KINDS: tuple[AlertKind, ...] = get_args(AlertKind)
ABOUT_THE_RESIDENT: tuple[AlertKind, ...] = ("still", "not_up", "night_exit")
"""Their time is never learned as usual, unless a person trains on it."""
Slots = Annotated[str, msgspec.Meta(pattern=f"^[{SLOT_CODES}]{{{SLOTS}}}$")]


class DiaryDay(msgspec.Struct, omit_defaults=True):
    """All that is remembered of one local day."""

    date: datetime.date
    slots: Slots
    """A code for each five minutes of the wall clock."""
    longest: dict[str, int] = {}
    """In minutes: the longest stillness in each kind of room, and the longest that each outer door stood open."""
    unused: list[str] = []
    """The sensors that did not fire."""
    troubled: bool = False
    """An alert about the resident stayed open for hours. Such a day is never taken for a usual one."""


class CareSpec(msgspec.Struct, frozen=True, kw_only=True):
    """The task's entry in the manifest."""

    sensors: Annotated[tuple[str, ...], msgspec.Meta(min_length=1)]
    """Those that only a person trips. Each has a role."""
    holds: dict[str, float] = {}
    """For a motion sensor, the seconds that it stays on after the last movement."""
    alerts: tuple[AlertKind, ...] = ALERT_KINDS
    share: Annotated[float, msgspec.Meta(gt=0, lt=1)] = 0.5
    """Of the site's false-alarm budget."""
    diary: list[DiaryDay] = []
    """The days of the training history. The gateway adds its own."""


class DaySummary(msgspec.Struct, frozen=True, kw_only=True):
    """A night and the day after it. Times are local, such as `07:35`, and None is not known, or not yet."""

    to_bed_at: str | None = None
    night_visits: float | None = None
    """To the bathroom."""
    up_at: str | None = None
    meals: float | None = None
    """Separate spells in the kitchen."""
    minutes_out: float | None = None


class DayReport(msgspec.Struct, frozen=True):
    """One day as a relative sees it."""

    date: datetime.date
    summary: DaySummary
    slots: Slots


class Care(Result, tag=NAME):
    """Where the resident is, and how the day has gone so far."""

    presence: Literal["home", "away", "unknown"]
    place: str
    """Where they were last seen."""
    last_seen: datetime.datetime | None
    today: DayReport
    usual: DaySummary
    changes: tuple[str, ...]
    """A sentence for each habit that has changed over weeks."""

    def gist(self) -> Hashable:
        return self.presence, self.place, self.today
