"""This person's routine, and the limits that follow from it and from the false-alarm budget.

Positions are slots from the day's midnight, so the evening before is negative.
"""

import datetime
from collections.abc import Collection
from math import log

import numpy as np

from edge_runtime.data.roles import Role
from edge_runtime.tasks.care.diary import Diary, code_of
from edge_runtime.tasks.care.spec import IN_BED, OUT, RESTING, SLOT_MINUTES, SLOTS, UNKNOWN, UP_AND_ABOUT, DiaryDay
from edge_runtime.tasks.care.summary import HOUR_SLOTS, habits_of, known, slow_changes, usual_habits
from edge_runtime.tasks.care.tuning import CARE_TUNING

NIGHT = " at night"
OPEN = "open "
"""Keys of `DiaryDay.longest` are a kind of room, that with `NIGHT` after it, or a door's name with `OPEN` before it."""
_CORE_SLEEP = 6 * HOUR_SLOTS
_LATEST_MID_SLEEP = 14 * HOUR_SLOTS
_ASSUMED_MID_SLEEP = 7 * HOUR_SLOTS // 2
_LEAST_DAYS_OF_A_KIND = 6
_HALF_NIGHT = 9 * HOUR_SLOTS // 2
_LEAST_ABOUT = HOUR_SLOTS // 2
_LEAST_WEEKS = 3
_SATURDAY = 5


class Routine:
    """Learned from the days before `date`. It follows a slow change, so that shows only in `changes`."""

    def __init__(self, diary: Diary, date: datetime.date, alerts_per_week: float, roles: Collection[Role]) -> None:
        self._date = date
        self.has_bedroom = any(code_of(role) == IN_BED for role in roles)
        self._sees_bed = any(code_of(role) == IN_BED and role.sense != "contact" for role in roles)
        self._sees_seat = any(role.room == "living_room" and role.sense != "contact" for role in roles)
        self._rarity = max(1, (1 - CARE_TUNING.usual_quantile) * 7 * CARE_TUNING.shares / alerts_per_week)
        """How many times as rarely as its usual value each limit may be passed."""
        self._limits: dict[str, tuple[float, float]] = {}

        self.lived_in = [day for day in diary.before(date) if _is_lived_in(day)]
        kept = [day for day in self.lived_in if not day.troubled]
        self._learned = kept[-CARE_TUNING.learned_days :]
        self.is_young = len(self._learned) < CARE_TUNING.least_days
        spans = [diary.with_eve(day.date) for day in self._learned]
        self.mid_sleep = _ASSUMED_MID_SLEEP if self.is_young else _mid_sleep(spans)
        habits = [habits_of(diary.with_eve(day.date), self.mid_sleep, self.has_bedroom) for day in kept]
        self.changes = slow_changes(habits)
        habits = habits[-CARE_TUNING.learned_days :]
        usual = usual_habits(habits)
        self.summary = usual.summary()
        self.to_bed = self.mid_sleep - _HALF_NIGHT if usual.to_bed is None else round(usual.to_bed)
        self.up = self.mid_sleep + _HALF_NIGHT if usual.up is None else round(usual.up)

        alike = [
            each for each, day in zip(habits, self._learned, strict=True) if _is_weekend(day.date) == _is_weekend(date)
        ]
        risings = known(alike if len(known(alike, "up")) >= _LEAST_DAYS_OF_A_KIND else habits, "up")
        self.usual_up, self.up_by = self._deadline(risings)
        self.morning = max(0, round(self.usual_up) - HOUR_SLOTS)
        """From then on, being seen about the home means being up."""

        dusk = min(self.to_bed + HOUR_SLOTS // 2, self.mid_sleep - _CORE_SLEEP // 2)
        self.night = range(dusk, self.up - 3 * HOUR_SLOTS // 2)
        """When this person is hardly ever up."""
        self._departures = {day.date: _departures(span) for day, span in zip(self._learned, spans, strict=True)}
        about = [self.minutes_up_at_night(span) for span in spans]
        self.usual_up_at_night = float(np.quantile(about, CARE_TUNING.usual_quantile)) if about else 0.0
        half = len(self.night) * SLOT_MINUTES / 2
        self.most_up_at_night = max(CARE_TUNING.least_up_at_night, half, 2 * self.usual_up_at_night)

    def is_night(self, position: int) -> bool:
        return position in self.night or position - SLOTS in self.night

    def stillness_key(self, room: str, position: int) -> str:
        """For a stillness that starts then."""
        evening = self.to_bed - CARE_TUNING.evening // SLOT_MINUTES
        return room + NIGHT * ((position - evening) % SLOTS < self.up - evening)

    def limit(self, key: str) -> tuple[float, float]:
        """The minutes that are usual at the most, and those after which it alerts."""
        if key not in self._limits:
            longest = [day.longest.get(key, 0) for day in self._learned]
            usual = float(np.quantile(longest, CARE_TUNING.usual_quantile, method="higher")) if longest else 0.0
            limit = max(usual * self._rarity**CARE_TUNING.tail_index, self._least(key))
            self._limits[key] = usual, limit if key.startswith(OPEN) else min(limit, CARE_TUNING.most_stillness)
        return self._limits[key]

    def often_leaves_at(self, position: int) -> bool:
        """Within an hour of this time: on a quarter of all days, or week after week. Wandering is no habit."""
        position -= SLOTS * (position not in self.night)
        dates = [
            date for date, left in self._departures.items() if any(abs(at - position) <= HOUR_SLOTS for at in left)
        ]
        weekly = sum(date.weekday() == self._date.weekday() for date in dates)
        return len(dates) >= max(2, len(self._learned) // 4) or weekly >= _LEAST_WEEKS

    def minutes_up_at_night(self, slots: str) -> int:
        """`slots` are the day before's, and then the day's so far. A pause of one slot between movements counts."""
        night = slots[SLOTS + self.night.start : SLOTS + self.night.stop]
        about = [code in UP_AND_ABOUT for code in night]
        bridged = (now or (before and after) for before, now, after in zip(about, about[1:], about[2:], strict=False))
        return SLOT_MINUTES * sum(bridged)

    def _least(self, key: str) -> float:
        room = key.removesuffix(NIGHT)
        if key.startswith(OPEN):
            least = CARE_TUNING.least_open
        elif key.endswith(NIGHT) and (self.is_young or not self._sees_bed or room in ("bedroom", "living_room")):
            least = CARE_TUNING.least_stillness_at_rest_by_night
        elif not self._sees_seat:  # from any room they may have gone to sit down
            least = CARE_TUNING.least_stillness["living_room"]
        else:
            least = CARE_TUNING.least_stillness.get(room, CARE_TUNING.least_stillness_elsewhere)
        return max(least, CARE_TUNING.young_limit * self.is_young)

    def _deadline(self, risings: list[float]) -> tuple[float, float]:
        """The usual rising time, and that after which it alerts."""
        if len(risings) < CARE_TUNING.least_days:
            return self.up, max([self.up, *risings]) + CARE_TUNING.young_limit / SLOT_MINUTES
        middle, late = np.quantile(risings, [0.5, CARE_TUNING.usual_quantile]).tolist()
        scale = max(CARE_TUNING.least_lateness / SLOT_MINUTES, (late - middle) / 2)
        scale *= 1 + CARE_TUNING.few_days / len(risings)
        scale = min(scale, CARE_TUNING.most_lateness / SLOT_MINUTES)
        return middle, late + scale * max(1, log(self._rarity / CARE_TUNING.morning_shares))


def _is_lived_in(day: DiaryDay) -> bool:
    """A holiday, or a day that was hardly heard, says nothing of the routine."""
    return day.slots.count(UNKNOWN) < SLOTS // 2 and sum(map(day.slots.count, UP_AND_ABOUT)) >= _LEAST_ABOUT


def _is_weekend(date: datetime.date) -> bool:
    return date.weekday() >= _SATURDAY


def _mid_sleep(spans: list[str]) -> int:
    """The middle of the six hours in which this person is most often in bed, or else at rest."""
    codes = np.array([list(span) for span in spans])
    asleep = ((codes == IN_BED) + 0.5 * (codes == RESTING) - np.isin(codes, list(UP_AND_ABOUT))).mean(0)
    sums = np.convolve(asleep, np.hanning(_CORE_SLEEP), "same")[SLOTS : SLOTS + _LATEST_MID_SLEEP]
    return round(float(np.flatnonzero(sums >= sums.max() - 0.02 * np.ptp(sums)).mean()))


def _departures(slots: str) -> list[int]:
    return [at - SLOTS for at in range(1, len(slots)) if slots[at] == OUT and slots[at - 1] not in (OUT, UNKNOWN)]
