"""The record of the last three months' days, from which all that is usual is learned."""

import datetime
from collections import Counter
from collections.abc import Iterable

from msgspec.structs import replace

from edge_runtime.data.roles import Role
from edge_runtime.tasks.care.spec import (
    BATHROOM,
    IN_BED,
    KITCHEN,
    MOVING,
    RESTING,
    SLOTS,
    UNKNOWN,
    DiaryDay,
)
from edge_runtime.tasks.care.tuning import CARE_TUNING

_SEATS = ("sofa", "chair", "desk", "tv")
_BY_ROOM = {"bedroom": IN_BED, "kitchen": KITCHEN, "bathroom": BATHROOM, "toilet": BATHROOM}
ONE_DAY = datetime.timedelta(days=1)


def code_of(role: Role) -> str:
    """The slot code that a sighting by such a sensor stands for."""
    if role.thing == "bed":
        return IN_BED
    return _BY_ROOM.get(role.room) or (RESTING if role.thing in _SEATS else MOVING)


def slot_code(sightings: Counter[str]) -> str:
    """For a slot with these sightings, by code. Passing a kitchen's sensor on the way to the toilet is no meal."""
    if sightings[KITCHEN] >= max(sightings.values()):
        return KITCHEN
    if sightings[BATHROOM]:
        return BATHROOM
    if sightings[KITCHEN] + sightings[MOVING] > sightings[RESTING]:
        return MOVING
    return IN_BED if sightings[IN_BED] >= sightings[RESTING] else RESTING


class Diary:
    """Writing the same time twice changes nothing, so a recording can be read again over days that it already has."""

    def __init__(self, days: Iterable[DiaryDay] = ()) -> None:
        self._days: dict[datetime.date, DiaryDay] = {}
        self.merge(days)

    def merge(self, days: Iterable[DiaryDay]) -> None:
        """Where both know a slot, `days` counts.

        A day that was trained on whole is no longer troubled. A round of retraining leaves the trouble out.
        """
        for day in days:
            own = self._days.get(day.date)
            if own is None:
                self._days[day.date] = replace(day, longest=dict(day.longest), unused=list(day.unused))
                continue
            own.troubled = day.troubled and UNKNOWN in own.slots
            own.slots = "".join(old if new == UNKNOWN else new for old, new in zip(own.slots, day.slots, strict=True))
            own.unused = [name for name in own.unused if name in day.unused]
            for key, minutes in day.longest.items():
                own.longest[key] = max(minutes, own.longest.get(key, 0))

    def open(self, date: datetime.date, sensors: Iterable[str]) -> DiaryDay:
        """The day's record, which is started if need be. Only so many of the others are kept."""
        if date not in self._days:
            self._days[date] = DiaryDay(date, UNKNOWN * SLOTS, {}, list(sensors))
            # The nearest stay, so that a clock that was far off for a moment costs one day and not all.
            nearest = sorted(self._days, key=lambda other: abs(other - date))
            for other in nearest[CARE_TUNING.kept_days :]:
                del self._days[other]
        return self._days[date]

    def slots(self, date: datetime.date) -> str:
        return self._days[date].slots if date in self._days else UNKNOWN * SLOTS

    def with_eve(self, date: datetime.date) -> str:
        """The slots of the day before, and then of that day."""
        return self.slots(date - ONE_DAY) + self.slots(date)

    def before(self, date: datetime.date = datetime.date.max) -> list[DiaryDay]:
        """Oldest first."""
        return [self._days[each] for each in sorted(self._days) if each < date]
