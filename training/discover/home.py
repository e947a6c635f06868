"""Tells what `kith init` takes each sensor of a home for."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from edge_runtime.data.roles import EXITS, Role
from edge_runtime.data.sensors import Sensor
from training.roles.role import NO_FRONT_DOOR, NO_ROLE, is_a_home, role_setting, roles_of

_NAMES_LISTED = 8
HOME_INTRODUCTION = """\
# This looks like a home, so `kith train` will recognise activities with no labels, and raise care alerts.
# Both rest on each sensor's room and role. Where one is wrong, change its `place`, or take the # from its `role`.
"""


class HomeRoles:
    """The roles of a draft's sensors. There are none unless they add up to a home."""

    def __init__(self, sensors: Sequence[Sensor]) -> None:
        roles = roles_of(sensors, {})
        self.roles = roles if is_a_home(roles) else {}
        self._others = [each.name for each in sensors if each.kind in ("state", "event") and each.name not in roles]

    def line(self, name: str) -> str:
        """For the end of the sensor's table."""
        if role := self.roles.get(name):
            return f'# role = "{role_setting(role)}"  # {_where(role)}\n'
        return (
            f'# role = "{NO_ROLE}"  # not taken for a sign of anyone\n' if self.roles and name in self._others else ""
        )

    def summary(self) -> Iterator[str]:
        by_room = defaultdict(list)
        for name, role in self.roles.items():
            by_room[_where(role).removeprefix("CHECK: ")].append(f"{name} ({role_setting(role)})")
        for where, listed in sorted(by_room.items()):
            yield f"{where}: {_some(listed)}"
        if self.roles and self._others:
            yield f"with no role: {_some(self._others)}"
        if self.roles and not any(role.thing in EXITS for role in self.roles.values()):
            yield f"check: the home {NO_FRONT_DOOR}"


def _where(role: Role) -> str:
    if role.room:
        return f"in the {role.room.replace('_', ' ')}"
    return "CHECK: taken to be indoors, in a room of no known kind"


def _some(names: list[str]) -> str:
    more = f", and {len(names) - _NAMES_LISTED} more" if len(names) > _NAMES_LISTED else ""
    return ", ".join(names[:_NAMES_LISTED]) + more
