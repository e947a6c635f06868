"""A day's slots in a relative's terms, what is usual, and what has changed over weeks.

Positions are slots from the day's midnight, so the evening before is negative.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from math import sqrt
from statistics import fmean, median, variance

from edge_runtime.tasks.care.spec import (
    BATHROOM,
    IN_BED,
    KITCHEN,
    OUT,
    RESTING,
    SLOT_MINUTES,
    SLOTS,
    UNKNOWN,
    UP_AND_ABOUT,
    DaySummary,
)
from edge_runtime.times import spoken

HOUR_SLOTS = 60 // SLOT_MINUTES
_BUSY_SLOTS = 3
_BUSY_WITHIN = 9
"""Someone is up once three slots in three quarters of an hour show them about the home."""
_LEAST_SLEEP = 2 * HOUR_SLOTS
_MOST_UNKNOWN = 2 * HOUR_SLOTS
_END_OF_NIGHT = 3 * HOUR_SLOTS
"""After the middle of sleep."""
_SLEEP = re.compile(f"{IN_BED}{{{HOUR_SLOTS},}}")
_VISIT = re.compile(f"{BATHROOM}(.{{0,2}}{BATHROOM})*")
_KITCHEN_SPELL = re.compile(f"{KITCHEN}(.{{0,{HOUR_SLOTS}}}{KITCHEN})*")
_RECENT_DAYS = 14
_LEAST_DAYS_EACH = 10
_LEAST_T = 3.5
"""Welch's t. Four habits are tested every day, so it must be well above the usual 2."""


@dataclass(frozen=True)
class Habits:
    """One day's figures. Times are positions, and None is not known."""

    to_bed: float | None = None
    night_visits: float | None = None
    up: float | None = None
    meals: float | None = None
    minutes_out: float | None = None

    def summary(self) -> DaySummary:
        return DaySummary(
            to_bed_at=None if self.to_bed is None else clock_time(self.to_bed),
            night_visits=self.night_visits,
            up_at=None if self.up is None else clock_time(self.up),
            meals=self.meals,
            minutes_out=self.minutes_out,
        )


def clock_time(position: float) -> str:
    hours, minutes = divmod(round(position) % SLOTS * SLOT_MINUTES, 60)
    return f"{hours:02}:{minutes:02}"


def rising(today: str, mid_sleep: int) -> int | None:
    """When the resident got up, if they have. A visit to the bathroom is not getting up, and going out is.

    Someone who was up in the night and then slept on has still to get up.
    """
    slept_on = [run.start() for run in _SLEEP.finditer(today) if run.start() < mid_sleep + _END_OF_NIGHT]
    busy: list[int] = []
    for position in range(max([mid_sleep, *slept_on]), len(today)):
        code = today[position]
        if code in UP_AND_ABOUT or code == OUT:
            busy = [*(each for each in busy if position - each < _BUSY_WITHIN), position]
            left_the_bathroom = any(today[each] != BATHROOM for each in busy) or len(busy) > _BUSY_SLOTS
            if code == OUT or (len(busy) >= _BUSY_SLOTS and left_the_bathroom):
                return busy[0]
    return None


def habits_of(slots: str, mid_sleep: int, has_bedroom: bool) -> Habits:
    """`slots` are the day before's, and then the day's so far."""
    today = slots[SLOTS:]
    by_day = Habits()
    if today.count(UNKNOWN) <= min(_MOST_UNKNOWN, len(today) // 2):
        meals = sum(2 * KITCHEN in spell[0] for spell in _KITCHEN_SPELL.finditer(today))
        by_day = Habits(meals=meals, minutes_out=today.count(OUT) * SLOT_MINUTES)
    up = rising(today, mid_sleep)
    end = SLOTS + (len(today) if up is None else up)
    night = slots[max(0, SLOTS + mid_sleep - SLOTS // 2) : end]
    # The night starts where the evidence for sleep from then on is greatest.
    evidence = {IN_BED: 1.0, RESTING: -0.1 if has_bedroom else 0.5, UNKNOWN: -0.01}
    totals = list(accumulate((evidence.get(code, -2.0) for code in reversed(night)), initial=0.0))
    sleep = night[len(night) - totals.index(max(totals)) :]
    if len(sleep) < _LEAST_SLEEP or sleep.count(UNKNOWN) > HOUR_SLOTS:
        was_seen_resting = night.endswith((IN_BED, RESTING)) and UNKNOWN not in night[-_LEAST_SLEEP:]
        return Habits(None, None, up if was_seen_resting else None, by_day.meals, by_day.minutes_out)
    return Habits(end - SLOTS - len(sleep), len(_VISIT.findall(sleep)), up, by_day.meals, by_day.minutes_out)


def known(days: Sequence[Habits], habit: str) -> list[float]:
    return [value for day in days if (value := getattr(day, habit)) is not None]


def usual_habits(days: Sequence[Habits]) -> Habits:
    """The median of each."""
    return Habits(*(median(values) if (values := known(days, habit)) else None for habit in Habits.__match_args__))


def slow_changes(days: Sequence[Habits]) -> tuple[str, ...]:
    """Compares the newest two weeks of `days`, which are oldest first, with all before them."""
    sentences = []
    for habit, least, more, less in _CHANGES:
        recent = known(days[-_RECENT_DAYS:], habit)
        earlier = known(days[:-_RECENT_DAYS], habit)
        if min(len(recent), len(earlier)) < _LEAST_DAYS_EACH:
            continue
        change = fmean(recent) - fmean(earlier)
        error = sqrt(variance(recent) / len(recent) + variance(earlier) / len(earlier))
        if abs(change) >= max(least, _LEAST_T * error):
            now, before = (_spoken_habit(habit, fmean(each)) for each in (recent, earlier))
            sentences.append(f"{more if change > 0 else less}: {now} in the last two weeks, and {before} before.")
    return tuple(sentences)


_CHANGES = (
    ("night_visits", 0.7, "More visits to the bathroom at night", "Fewer visits to the bathroom at night"),
    ("meals", 0.6, "More cooking", "Less cooking"),
    ("minutes_out", 30, "More time out", "Less time out"),
    ("up", 9, "Getting up later", "Getting up earlier"),
)
"""Each habit, the least change in it that is worth telling, and how to say more and less of it."""


def _spoken_habit(habit: str, value: float) -> str:
    if habit == "up":
        return f"at {clock_time(value)}"
    if habit == "minutes_out":
        return f"{spoken(60 * round(value)) if round(value) else 'none'} a day"
    return f"{value:.1f} meals a day" if habit == "meals" else f"{value:.1f} a night"
