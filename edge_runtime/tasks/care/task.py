"""Readings in; the resident's whereabouts, the day so far, and any worry out."""

import datetime
from typing import Literal

import msgspec

from edge_runtime.bundle.bundle import Bundle
from edge_runtime.data.readings import RECONNECTED
from edge_runtime.stream.stream import Batch
from edge_runtime.tasks.base import Task
from edge_runtime.tasks.care.diary import ONE_DAY
from edge_runtime.tasks.care.resident import SLOT, Resident, ResidentState
from edge_runtime.tasks.care.spec import NAME, SLOTS, Care, CareSpec, DayReport
from edge_runtime.tasks.care.summary import habits_of
from edge_runtime.tasks.care.wording import place_of
from edge_runtime.tasks.care.worries import Worries
from edge_runtime.tasks.results import Output
from edge_runtime.tasks.state import TaskState
from edge_runtime.times import DAY, HOUR, NEVER, to_datetime

_LONGEST_CATCH_UP = 60 * DAY
_STALE_STATE = 2 * HOUR
"""A running gateway saves more often, so it was off for the time between a state and a much later reading."""


class _SavedCare(msgspec.Struct, frozen=True):
    resident: ResidentState
    holding: list[str]


class CareTask(Task):
    """No medical alarm: it knows only that sensors stayed quiet, and takes any person or pet for the resident."""

    stepped = False

    def __init__(self, bundle: Bundle) -> None:
        spec = bundle.spec(NAME, CareSpec)
        self.resident = Resident(bundle.manifest, spec)
        self._worries = Worries(self.resident, spec.alerts)
        self.keys = self._worries.keys
        self._names = [sensor.name for sensor in bundle.manifest.sensors]
        self._now = -NEVER
        self._restored_at = -NEVER
        self._told: tuple[str, str] | None = None
        self._today: DayReport | None = None

    @property
    def date(self) -> datetime.date | None:
        """The local day, once time has begun."""
        return None if self._now == -NEVER else self.resident.today.date

    def on_readings(self, batch: Batch, out: Output) -> None:
        resident = self.resident
        readings = batch.readings
        if self._now == -NEVER:
            self._start(int(readings.time[0]) if len(readings) else batch.now)
        columns = readings.time, readings.sensor, readings.value, readings.origin, batch.is_event
        for time, sensor, value, origin, is_event in zip(*(column.tolist() for column in columns), strict=True):
            name = self._names[sensor]
            if time <= self._restored_at:
                resident.coverage.take(name, self._restored_at, value != value, is_event)
                continue
            if resident.slot_end <= time:
                self._close_slots(time, out)
            is_current = origin != RECONNECTED
            sighting = resident.take(name, time, value, is_event, is_current)
            if is_current and value == resident.shut_value.get(name):
                out.concerns += self._worries.on_door_shut(name, time)
            if is_event:
                out.concerns += self._worries.on_event(name, time)
            if sighting:
                out.concerns += self._worries.on_sighting(time)
                if self._whereabouts(time) != self._told:
                    self._tell(time, out)
        self._close_slots(batch.now, out)
        self._now = max(batch.now, self._restored_at)

    def save_state(self) -> TaskState | None:
        if self._now == -NEVER:
            return None
        return TaskState(
            version=self.state_version,
            time=self._now,
            site=_SavedCare(self.resident.save(self._now), self._worries.holding),
        )

    def restore_state(self, state: TaskState) -> None:
        saved = state.site_as(_SavedCare)
        self.resident.restore(saved.resident, state.time)
        self._worries.inherited = set(saved.holding) & set(self.keys)
        self._restored_at = state.time

    def past_days(self, count: int) -> list[DayReport]:
        """The days before today, oldest first, as far back as the diary goes."""
        if (today := self.date) is None:
            return []
        days = self.resident.diary.before(today)
        dates = [today - back * ONE_DAY for back in range(count, 0, -1)]
        return [self._report(date, SLOTS) for date in dates if days and date >= days[0].date]

    def _start(self, first: int) -> None:
        if self._restored_at != -NEVER and first - self._restored_at > _STALE_STATE:
            self.resident.skip(self._restored_at, first)
        elif self._restored_at != -NEVER:
            first = self._restored_at
        self.resident.start(first)

    def _close_slots(self, until: int, out: Output) -> None:
        resident = self.resident
        if until - resident.slot_end > _LONGEST_CATCH_UP:
            resident.skip(resident.slot_end, until)
            resident.start(until - SLOT)
        while (now := resident.slot_end) <= until:
            resident.close_slot()
            self._today = None
            out.concerns += self._worries.on_slot(now)
            self._tell(now, out)

    def _whereabouts(self, now: int) -> tuple[Literal["home", "away", "unknown"], str]:
        resident = self.resident
        last = resident.locator.last
        place = place_of(resident.sensors[last.sensor]) if last else ""
        if not (resident.is_located and resident.is_heard):
            return "unknown", place
        # Someone who opens the door from outside is not known to be back until a sensor indoors sees them.
        was_away = self._told is not None and self._told[0] == "away"
        is_away = resident.locator.is_away(now) or (was_away and resident.locator.at_exit)
        return "away" if is_away else "home", place

    def _tell(self, now: int, out: Output) -> None:
        resident = self.resident
        self._told = presence, place = self._whereabouts(now)
        if now < out.wanted_from - SLOT:
            return
        self._today = self._today or self._report(resident.today.date, resident.position)
        last = resident.locator.last
        last_seen = to_datetime(last.time) if last else None
        routine = resident.routine
        out.results.append(
            Care(to_datetime(now), presence, place, last_seen, self._today, routine.summary, routine.changes)
        )

    def _report(self, date: datetime.date, slots: int) -> DayReport:
        resident = self.resident
        so_far = resident.diary.with_eve(date)[: SLOTS + slots]
        habits = habits_of(so_far, resident.routine.mid_sleep, resident.routine.has_bedroom)
        return DayReport(date, habits.summary(), resident.diary.slots(date))
