"""Follows the resident from reading to reading, and writes the diary."""

import datetime
from collections import Counter

import msgspec

from edge_runtime.bundle.manifest import Manifest
from edge_runtime.data.roles import EXITS
from edge_runtime.errors import KithError
from edge_runtime.tasks.care.coverage import Coverage
from edge_runtime.tasks.care.diary import Diary, code_of, slot_code
from edge_runtime.tasks.care.locator import Locator, Sighting
from edge_runtime.tasks.care.routine import OPEN, Routine
from edge_runtime.tasks.care.spec import IN_BED, OUT, RESTING, SLOT_MINUTES, UNKNOWN, CareSpec, DiaryDay
from edge_runtime.times import MINUTE, NEVER, micros, to_datetime, zone

SLOT = SLOT_MINUTES * MINUTE
_SHORT_GAP = 10 * MINUTE
"""After a longer one the resident may be anywhere."""


class ResidentState(msgspec.Struct, frozen=True, kw_only=True):
    """What outlives a restart. Instants are microseconds before the time of saving."""

    diary: list[DiaryDay]
    last: Sighting | None
    still_since: int
    heard_since: int
    is_located: bool
    opened: dict[str, int]


class Resident:
    """Call `start` before all else, and `close_slot` whenever time passes `slot_end`."""

    def __init__(self, manifest: Manifest, spec: CareSpec) -> None:
        self.sensors = {each.name: each for each in manifest.sensors if each.name in spec.sensors}
        self.roles = {name: each.role for name, each in self.sensors.items() if each.role}
        if unknown := [name for name in spec.sensors if name not in self.roles]:
            raise KithError(f"care reads the sensor {unknown[0]!r}, which has no role in the bundle; train it again")
        self.diary = Diary(spec.diary)
        self.locator = Locator(self.roles, {name: micros(seconds) for name, seconds in spec.holds.items()})
        self.coverage = Coverage(manifest.sensors, spec.sensors)
        self.is_located = False
        """Whether they have been seen since the last long gap."""
        self.still_since = NEVER
        """The last sighting, moved on by the time that was not heard."""
        self.heard_since = NEVER
        """The end of the last long gap."""
        self.opened: dict[str, int] = {}
        """The outer doors that stand open, and since when."""
        self.slot_end = -NEVER
        self.position = 0
        """Of the present slot in the local day."""
        self.today: DiaryDay
        self.routine: Routine
        self._zone = zone(manifest.timezone)
        self._alerts_per_week = spec.share * manifest.alerts.false_alarms_per_week
        self._codes = {name: code_of(role) for name, role in self.roles.items()}
        # Some contacts are on while shut, so shut is what a door mostly is.
        doors = (
            each for name, each in self.sensors.items() if self.roles[name].thing in EXITS and each.kind == "state"
        )
        self.shut_value = {each.name: each.usual[1] if each.usual else 0.0 for each in doors}
        self._sightings: Counter[str] = Counter()

    @property
    def is_heard(self) -> bool:
        return self.coverage.lost_at == NEVER

    def start(self, time: int) -> None:
        self.heard_since = min(self.heard_since, time)
        self._open_slot(time // SLOT * SLOT, is_first=True)

    def local(self, time: int) -> datetime.datetime:
        return to_datetime(time).astimezone(self._zone)

    def position_of(self, time: int) -> int:
        local = self.local(time)
        return (60 * local.hour + local.minute) // SLOT_MINUTES

    def stillness_key(self) -> str:
        """Of the stillness since the last sighting."""
        assert self.locator.last
        return self.routine.stillness_key(self.locator.room or "", self.position_of(self.locator.last.time))

    def take(self, name: str, time: int, value: float, is_event: bool, is_current: bool) -> Sighting | None:
        """Takes a reading of any sensor. One that is not `is_current` repeats a value from before a gap."""
        lost_at = self.coverage.lost_at
        self.coverage.take(name, time, value != value, is_event)
        if lost_at != NEVER and self.is_heard:
            self.skip(lost_at, time)
        if name not in self.roles:
            return None
        if name in self.shut_value:
            self._follow_door(name, time, value if is_current else float("nan"))
        if not is_event:
            return None
        if name in self.today.unused:
            self.today.unused.remove(name)
        # A short stillness says nothing of the limit, and most events end one.
        ended = self.stillness_key() if time - self.still_since >= SLOT and self._is_still_indoors() else None
        sighting = self.locator.take(name, time, value > 0 or self.sensors[name].kind == "event")
        if sighting:
            if ended is not None:
                self._note_longest(ended, sighting.time - self.still_since)
            self.still_since = sighting.time
            self.is_located = True
            self._sightings[self._codes[name]] += 1
        return sighting

    def skip(self, start: int, end: int) -> None:
        """Takes note that this time was not heard."""
        if end - start > _SHORT_GAP:
            self.is_located = False
            self.heard_since = end
            self.still_since = end if self.locator.last else NEVER
        elif self.locator.last:
            self.still_since += end - start

    def close_slot(self) -> None:
        code = self._slot_code()
        if code != UNKNOWN:
            slots = self.today.slots
            self.today.slots = slots[: self.position] + code + slots[self.position + 1 :]
        self._sightings.clear()
        self._open_slot(self.slot_end, is_first=False)

    def save(self, now: int) -> ResidentState:
        last = self.locator.last
        return ResidentState(
            diary=Diary(self.diary.before()).before(),
            last=last and msgspec.structs.replace(last, time=now - last.time),
            still_since=now - self.still_since if last else 0,
            heard_since=now - self.heard_since,
            is_located=self.is_located and self.is_heard,
            opened={name: now - since for name, since in self.opened.items()},
        )

    def restore(self, state: ResidentState, now: int) -> None:
        self.diary.merge(state.diary)
        self.heard_since = now - state.heard_since
        self.opened = {name: now - age for name, age in state.opened.items() if name in self.shut_value}
        if state.last and state.last.sensor in self.roles:
            self.locator.last = msgspec.structs.replace(state.last, time=now - state.last.time)
            self.still_since = now - state.still_since
            self.is_located = state.is_located

    def _is_still_indoors(self) -> bool:
        return self.is_located and not self.locator.at_exit

    def _slot_code(self) -> str:
        if self._sightings:
            return slot_code(self._sightings)
        if not (self.is_located and self.is_heard and self.locator.last):
            return UNKNOWN
        if self.locator.at_exit:
            return OUT
        return IN_BED if self._codes[self.locator.last.sensor] == IN_BED else RESTING

    def _open_slot(self, start: int, is_first: bool) -> None:
        self.slot_end = start + SLOT
        self.position = self.position_of(start)
        date = self.local(start).date()
        if is_first or date != self.today.date:
            self.today = self.diary.open(date, self.roles)
            self.routine = Routine(self.diary, date, self._alerts_per_week, self.roles.values())

    def _follow_door(self, name: str, time: int, value: float) -> None:
        if value == value and value != self.shut_value[name]:
            self.opened.setdefault(name, time)
        elif (since := self.opened.pop(name, None)) is not None:
            self._note_longest(OPEN + name, time - since)

    def _note_longest(self, key: str, span: int) -> None:
        if span // MINUTE > self.today.longest.get(key, 0):
            self.today.longest[key] = span // MINUTE
