"""Where the resident was last seen, from the sensors that only a person trips."""

from collections import deque
from collections.abc import Mapping

import msgspec

from edge_runtime.data.roles import EXITS, Role
from edge_runtime.tasks.care.tuning import CARE_TUNING
from edge_runtime.times import MINUTE, NEVER, SECOND

AWAY_AFTER = CARE_TUNING.away_after * MINUTE
_TRAILING = 20 * SECOND
"""A motion sensor may still see someone for this long after they have passed it."""
_DOOR_SWING = 5 * SECOND
_ONE_WALK = 2 * MINUTE
_STILL_ABOUT = 10 * MINUTE
"""For so long after a movement any firing is believed, since a sensor may have missed them leaving."""
_REPEATS = 3
_REPEATS_WITHIN = 10 * MINUTE


class Sighting(msgspec.Struct, frozen=True):
    """A movement that is believed to be the resident's."""

    sensor: str
    time: int
    from_inside: bool = False
    """At an exit: they were going out, and not coming in."""


class Locator:
    """A lone firing where nobody can have got to unseen is taken for a curtain, the sun or a fault, and is ignored.

    A pet or a visitor that trips several sensors is taken for the resident.
    """

    def __init__(self, roles: Mapping[str, Role], holds: Mapping[str, int]) -> None:
        self.last: Sighting | None = None
        self._roles = roles
        self._holds = holds
        self._watched_rooms = {role.room for role in roles.values() if role.sense == "motion" and not role.thing}
        self._arrived = -NEVER
        self._came_on: dict[str, int] = {}
        self._doubted: deque[tuple[int, str]] = deque(maxlen=_REPEATS)

    @property
    def at_exit(self) -> bool:
        return self.last is not None and self._roles[self.last.sensor].thing in EXITS

    @property
    def room(self) -> str | None:
        return self._roles[self.last.sensor].room if self.last else None

    def is_away(self, now: int) -> bool:
        return self.last is not None and self.at_exit and now - self.last.time >= AWAY_AFTER

    def take(self, sensor: str, time: int, is_on: bool) -> Sighting | None:
        """The sighting that this event makes, if it makes one. It is then `last`."""
        role = self._roles[sensor]
        if is_on:
            self._came_on[sensor] = time
        else:
            came_on = self._came_on.pop(sensor, NEVER)
            if role.sense == "use":
                return None
            if role.sense == "motion":
                # It goes off by its timer, so it saw the last movement that long ago.
                time -= self._holds.get(sensor, NEVER)
                if time <= came_on or (self.last and time <= self.last.time + _TRAILING):
                    return None
        if role.thing in EXITS:
            if self.last is None or self.is_away(time):
                self._arrived = time
            self.last = Sighting(sensor, time, from_inside=time - self._arrived > _ONE_WALK)
        elif self._is_believed(sensor, time):
            self.last = Sighting(sensor, time)
        else:
            return None
        self._doubted.clear()
        return self.last

    def _is_believed(self, sensor: str, time: int) -> bool:
        if self.last is None:
            return True
        role = self._roles[sensor]
        since = time - self.last.time
        trailing = _TRAILING if role.room == "hall" else _DOOR_SWING
        if self.last.from_inside and role.sense == "motion" and since < trailing:
            return False
        if since < (_ONE_WALK if self.at_exit else _STILL_ABOUT):
            return True
        if not self.at_exit and (role.room == self.room or role.sense != "motion" or not self._would_see_them_go()):
            return True
        doubted = self._doubted
        has_witness = any(other != sensor and time - then < _ONE_WALK for then, other in doubted)
        doubted.append((time, sensor))
        return has_witness or (len(doubted) == _REPEATS and time - doubted[0][0] < _REPEATS_WITHIN)

    def _would_see_them_go(self) -> bool:
        """A motion sensor that is still on cannot fire again, and the hall's saw them on their way already."""
        if any(self._roles[name].room == self.room and self._roles[name].sense == "motion" for name in self._came_on):
            return False
        return self.room in self._watched_rooms and self.room != "hall"
