"""The care alerts: when each starts to hold, and what shows that it is over."""

from collections.abc import Collection, Iterator

from edge_runtime.data.roles import EXITS
from edge_runtime.data.severity import Severity
from edge_runtime.tasks.care.resident import SLOT, Resident
from edge_runtime.tasks.care.routine import OPEN
from edge_runtime.tasks.care.spec import ABOUT_THE_RESIDENT, KITCHEN, MOVING, NAME, OUT, SLOT_MINUTES, SLOTS, AlertKind
from edge_runtime.tasks.care.summary import HOUR_SLOTS, clock_time, rising
from edge_runtime.tasks.care.tuning import CARE_TUNING
from edge_runtime.tasks.care.wording import place_of, span_of
from edge_runtime.tasks.results import Concern
from edge_runtime.times import DAY, HOUR, MINUTE, NEVER

_MOTIONLESS = 2 * HOUR
"""Someone who is not up, and has not moved for this long, is more than a late sleeper."""
_STIRRING = HOUR
_MORNING_LASTS = 8 * HOUR_SLOTS
_DEAD_AFTER_DAYS = 2
_RELIABLE_OVER_DAYS = 14


class Worries:
    """Raises each concern when a slot closes. Only a later reading ends one, and time never does."""

    def __init__(self, resident: Resident, kinds: Collection[AlertKind]) -> None:
        self._resident = resident
        self._said: dict[str, Severity | None] = {}
        """By key, the severity of each concern that holds, and None for one that was said to be over."""
        self.inherited: set[str] = set()
        """The keys that held before a restart. No second alert joins them."""
        self._open_since = NEVER
        self._in_daily_use = [name for name, role in resident.roles.items() if role.sense in ("motion", "pressure")]
        subjects = {"door_open": list(resident.shut_value), "dead_sensor": self._in_daily_use}
        self.keys = frozenset(
            _key(kind, subject)
            for kind in kinds
            for subject in subjects.get(kind, [""])
            if not subject or resident.sensors[subject].is_judged
        )

    @property
    def holding(self) -> list[str]:
        return sorted(self.inherited.union(key for key, severity in self._said.items() if severity))

    def on_sighting(self, time: int) -> Iterator[Concern]:
        yield from self._end("still", time)
        if not self._resident.locator.at_exit:
            yield from self._end("night_exit", time)

    def on_event(self, sensor: str, time: int) -> Iterator[Concern]:
        yield from self._end("dead_sensor", time, sensor)

    def on_door_shut(self, sensor: str, time: int) -> Iterator[Concern]:
        yield from self._end("door_open", time, sensor)

    def on_slot(self, now: int) -> Iterator[Concern]:
        if not self._resident.is_heard:
            return
        yield from self._doors(now)
        if self._resident.locator.last:
            yield from self._night_exit(now)
            yield from self._up_at_night(now)
            yield from self._not_up(now)
            yield from self._still(now)
        self._mark_trouble(now)
        if self._resident.position == 12 * HOUR_SLOTS:  # a flat battery is no reason to wake anyone
            yield from self._dead_sensors(now)

    def _mark_trouble(self, now: int) -> None:
        """A false alert mostly ends soon, and widens its limit. Trouble that comes again must not."""
        if not any(map(self._holds, ABOUT_THE_RESIDENT)):
            self._open_since = NEVER
        elif now - self._open_since >= CARE_TUNING.real_trouble * MINUTE:
            self._resident.today.troubled = True
        else:
            self._open_since = min(self._open_since, now)

    def _still(self, now: int) -> Iterator[Concern]:
        resident = self._resident
        is_told = self._said.get(_key("still")) or (self._holds("not_up") and self._is_lying(now))
        if is_told or resident.locator.at_exit:
            return
        minutes = (now - resident.still_since) / MINUTE
        if resident.is_located:
            usual, limit = resident.routine.limit(resident.stillness_key())
            if minutes >= limit:
                doubt = self._doubt(now)
                message = f"No movement {self._last_seen(now)}; up to {span_of(usual)} is usual.{doubt}"
                yield from self._raise("still", now, message, "warning" if doubt else "critical")
            return
        since = resident.position_of(resident.still_since)
        rooms = {role.room for role in resident.roles.values()}
        if minutes >= max(resident.routine.limit(resident.routine.stillness_key(room, since))[1] for room in rooms):
            message = f"No movement for {span_of(minutes)}. They were last seen {self._last_seen(now, 'at')}."
            yield from self._raise("still", now, message + self._doubt(now), "warning")

    def _not_up(self, now: int) -> Iterator[Concern]:
        resident = self._resident
        routine = resident.routine
        is_morning = routine.up_by <= resident.position < routine.up_by + _MORNING_LASTS
        if not is_morning and self._is_over(_key("not_up")):
            return
        so_far = resident.today.slots[: resident.position]
        if rising(so_far, routine.mid_sleep) is not None or set(so_far[routine.morning :]) & {MOVING, KITCHEN, OUT}:
            yield from self._end("not_up", now)
            return
        still_for = now - resident.still_since
        grace = CARE_TUNING.lie_in // SLOT_MINUTES if still_for < _STIRRING else 0
        is_late = is_morning and resident.position >= routine.up_by + grace
        was_heard = resident.heard_since <= self._morning(now)
        if self._holds("still") or not self._is_lying(now):
            return
        if (is_late and was_heard) or self._said.get(_key("not_up")):
            doubt = self._doubt(now)
            message = (
                f"Not up by {clock_time(routine.up_by)}; about {clock_time(routine.usual_up)} is usual. "
                f"The last movement was {self._last_seen(now, 'at')}.{doubt}"
            )
            severity: Severity = "critical" if still_for >= _MOTIONLESS and not doubt else "warning"
            yield from self._raise("not_up", now, message, severity)

    def _morning(self, now: int) -> int:
        """The latest time at which a morning began."""
        return now - (self._resident.position - self._resident.routine.morning) % SLOTS * SLOT

    def _is_lying(self, now: int) -> bool:
        """In a bedroom, or wherever they spent the night."""
        resident = self._resident
        has_moved = resident.still_since > self._morning(now)
        return resident.locator.room == "bedroom" or not (has_moved or resident.locator.at_exit)

    def _night_exit(self, now: int) -> Iterator[Concern]:
        resident = self._resident
        last = resident.locator.last
        if not (last and last.from_inside and resident.is_located and resident.locator.is_away(now)):
            return
        if self._holds("night_exit") or now - last.time >= HOUR:
            return
        left = resident.position_of(last.time)
        if resident.routine.is_night(left) and not resident.routine.often_leaves_at(left):
            door = place_of(resident.sensors[last.sensor])
            message = f"Went out of the {door} at {self._when(last.time, now)}, in the night, and has not come back."
            yield from self._raise("night_exit", now, message, "critical", named=last.sensor)

    def _up_at_night(self, now: int) -> Iterator[Concern]:
        resident = self._resident
        routine = resident.routine
        if resident.position in routine.night:
            so_far = resident.diary.with_eve(resident.today.date)[: SLOTS + resident.position]
            minutes = routine.minutes_up_at_night(so_far)
            if minutes >= routine.most_up_at_night and not routine.is_young:
                usual = span_of(routine.usual_up_at_night)
                since = clock_time(routine.night.start)
                message = f"Up and about for {span_of(minutes)} of the night since {since}; up to {usual} is usual."
                yield from self._raise("up_at_night", now, message, "warning")
        elif resident.position >= routine.up and resident.is_located and now - resident.still_since < HOUR:
            yield from self._end("up_at_night", now)

    def _doors(self, now: int) -> Iterator[Concern]:
        resident = self._resident
        for name, since in resident.opened.items():
            usual, limit = resident.routine.limit(OPEN + name)
            if now - since >= limit * MINUTE:
                door = place_of(resident.sensors[name])
                message = f"The {door} has been open since {self._when(since, now)}; up to {span_of(usual)} is usual."
                yield from self._raise("door_open", now, message, "warning", name, named=name)

    def _dead_sensors(self, now: int) -> Iterator[Concern]:
        dead = self._unused_for(_DEAD_AFTER_DAYS)
        for name in dead:
            if name in self._in_daily_use and name not in self._resident.coverage.missing:
                message = (
                    f"{name} has noticed nobody on {_DEAD_AFTER_DAYS} days at home, and it used to every day. "
                    "Check its battery."
                )
                severity: Severity = "warning" if name in self._blind_spots(dead) else "info"
                yield from self._raise("dead_sensor", now, message, severity, name, named=name)

    def _unused_for(self, days: int) -> list[str]:
        """The sensors that fired on each lived-in day before the last `days`, and not since."""
        lived_in = self._resident.routine.lived_in
        earlier = lived_in[-days - _RELIABLE_OVER_DAYS : -days]
        if len(earlier) < CARE_TUNING.least_days:
            return []
        return [
            name
            for name in self._resident.today.unused
            if all(name in day.unused for day in lived_in[-days:]) and not any(name in day.unused for day in earlier)
        ]

    def _doubt(self, now: int) -> str:
        """Why the resident may be well, and only out of sight."""
        resident = self._resident
        if not resident.is_located:
            heard = self._when(resident.heard_since, now)
            return f" The gateway could not hear the sensors for a while before {heard}, so they may have gone out."
        dead = {name for name in resident.roles if self._holds("dead_sensor", name)}
        dead |= resident.coverage.missing | set(self._unused_for(1)).intersection(self._in_daily_use)
        blind = self._blind_spots(dead)
        return f" But {blind[0]} seems not to be working, so they may be out of sight." if blind else ""

    def _blind_spots(self, dead: Collection[str]) -> list[str]:
        """Those of the `dead` sensors that no other makes up for."""
        roles = self._resident.roles
        covered = {roles[name].room for name in self._in_daily_use if name not in dead}
        needed = [name for name in self._in_daily_use if roles[name].room not in covered]
        needed += [name for name, role in roles.items() if role.thing in EXITS]
        return [name for name in needed if name in dead]

    def _last_seen(self, now: int, preposition: str = "since") -> str:
        last = self._resident.locator.last
        assert last
        return f"{preposition} {self._when(last.time, now)} in the {place_of(self._resident.sensors[last.sensor])}"

    def _when(self, time: int, now: int) -> str:
        return self._resident.local(time).strftime("%H:%M" if now - time < DAY else "%H:%M on %Y-%m-%d")

    def _holds(self, kind: AlertKind, subject: str = "") -> bool:
        key = _key(kind, subject)
        return self._said.get(key) is not None or key in self.inherited

    def _is_over(self, key: str) -> bool:
        return key in self._said and self._said[key] is None

    def _raise(
        self, kind: AlertKind, time: int, message: str, severity: Severity, subject: str = "", named: str = ""
    ) -> Iterator[Concern]:
        """A concern about the resident names no sensor, since any sensor may show that it is over."""
        key = _key(kind, subject)
        if key in self.keys and self._said.get(key) not in (severity, "critical"):
            self._said[key] = severity
            sensors = (named,) if named else ()
            yield Concern(key=key, time=time, active=True, message=message, severity=severity, sensors=sensors)

    def _end(self, kind: AlertKind, time: int, subject: str = "") -> Iterator[Concern]:
        """The first time counts too: it ends an alert from before a restart."""
        key = _key(kind, subject)
        if key in self.keys and not self._is_over(key):
            self._said[key] = None
            self.inherited.discard(key)
            yield Concern(key=key, time=time, active=False)


def _key(kind: AlertKind, subject: str = "") -> str:
    return f"{NAME}/{kind}/{subject}" if subject else f"{NAME}/{kind}"
