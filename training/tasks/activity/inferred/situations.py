"""What is assumed of life in any home. These numbers are only priors: fitting moves them towards the home's own.

They were written from everyday knowledge, and a few were then compared on the five named homes of
docs/methods/activity.md. None was fitted to those homes.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from edge_runtime.data.roles import EXITS, Role

ACTIVITIES = ("sleeping", "away", "cooking", "eating", "bathroom", "relaxing", "working", "other")


@dataclass(frozen=True)
class Situation:
    """One way of doing an activity, in one part of the home."""

    name: str
    activity: str
    minutes: float
    """How long it usually lasts."""
    entries: float
    """How often it is entered, beside the others."""
    pause_minutes: float = 0
    """How long someone in it usually trips no sensor."""
    rates: dict[str, float] = field(default_factory=dict)
    """The probability that a sensor fires in a slot with movement. The key is `room:thing`, a thing, or `room:*`;
    `room:` is a sensor of the whole room. With no rates, it is a situation that no sensor sees."""
    follows: dict[str, float] = field(default_factory=dict)
    """`entries` after certain other situations."""

    def rate(self, role: Role) -> float:
        keys = f"{role.room}:{role.thing}", role.thing, f"{role.room}:*"
        return next((self.rates[key] for key in keys if key in self.rates), 0)


# fmt: off
SENSED = (
    Situation("bed", "sleeping", 180, 0.5, 15, {"bed": 0.7, "bedroom:": 0.3, "bedroom:door": 0.1}, {"wash": 1.5}),
    Situation("nap", "sleeping", 180, 0.02, 15, {"sofa": 0.5, "living_room:": 0.1}),
    Situation("cook", "cooking", 8, 2, 1.5, {
        "kitchen:": 0.6, "kitchen:stove": 0.3, "kitchen:fridge": 0.25, "kitchen:*": 0.15, "kitchen:dishwasher": 0.02,
        "kitchen:laundry": 0, "kitchen:table": 0, "kitchen:window": 0, "kitchen:tv": 0, "kitchen:balcony_door": 0,
        "front_door": 0, "back_door": 0,
    }),
    Situation("table", "eating", 15, 0.5, 4, {"table": 0.7, "dining_room:": 0.5, "dining_room:*": 0.1}, {"cook": 3}),
    Situation("tray", "eating", 15, 1e-4, 6, {
        "sofa": 0.5, "chair": 0.4, "desk": 0.4, "tv": 0.2, "living_room:": 0.3,
    }, {"cook": 1}),
    Situation("wash", "bathroom", 5, 3, 2, {
        "bathroom:": 0.6, "toilet:": 0.6, "bathroom:*": 0.25, "toilet:*": 0.3, "shower": 0.25, "toilet": 0.3,
        "laundry": 0,
    }, {"bed": 9}),
    Situation("relax", "relaxing", 40, 2, 8, {"sofa": 0.5, "living_room:": 0.3, "tv": 0.2, "chair": 0.05}),
    Situation("work", "working", 40, 0.7, 5, {"desk": 0.6, "office:": 0.5, "chair": 0.4, "office:*": 0.2}),
    Situation("about", "other", 2, 2, 1, {
        "hall:*": 0.3, "utility:*": 0.3, ":*": 0.3, "wardrobe": 0.2, "laundry": 0.2, "bedroom:": 0.2,
        "bedroom:door": 0.1, "living_room:": 0.1, "door": 0.1, "dishwasher": 0.1, "window": 0.1, "balcony_door": 0.1,
        "front_door": 0, "back_door": 0,
    }),
    Situation("doorway", "other", 0.7, 0.7, 0.5, {"front_door": 0.8, "back_door": 0.5}),
)
# fmt: on
UNSENSED = (
    Situation("away", "away", 200, 0, follows={"doorway": 10}),
    Situation("elsewhere", "other", 40, 0.05),
    Situation("meal", "eating", 15, 0, follows={"cook": 2}),
)
_RARELY = 0.15


def situations_of(roles: Sequence[Role]) -> tuple[list[Situation], list[Situation]]:
    """The situations that these sensors see, and those that they do not."""
    by_name = {situation.name: situation for situation in (*SENSED, *UNSENSED)}
    if not any(role.thing in EXITS for role in roles):
        by_name["doorway"] = replace(by_name["doorway"], rates={"hall:": 0.6})
    if not any(role.thing == "sofa" for role in roles):  # then the seat in the living room is the one to relax in
        for name, rate in (("relax", 0.5), ("work", 0)):
            by_name[name] = replace(by_name[name], rates=by_name[name].rates | {"living_room:chair": rate})
    seen = {name for name, situation in by_name.items() if any(map(situation.rate, roles))}
    if "table" in seen:
        for name in ("tray", "meal"):
            by_name[name] = replace(by_name[name], follows={"cook": _RARELY * by_name[name].follows["cook"]})
    if "relax" not in seen:
        by_name["elsewhere"] = replace(by_name["elsewhere"], activity="relaxing", entries=0.5)
    return [by_name[each.name] for each in SENSED if each.name in seen], [by_name[each.name] for each in UNSENSED]
