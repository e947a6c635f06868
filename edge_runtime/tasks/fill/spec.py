"""The task's record in the manifest."""

import msgspec


class Held(msgspec.Struct, frozen=True):
    """A sensor whose estimate is its last value: a state, a category, or one that never changed."""

    sensor: int
    steady: float
    """Seconds of silence after which a change is likely enough for the interval to open to `low` and `high`."""
    low: float
    high: float
    least_reach: float
    """How far the interval reaches each way in any case. It is 0 for a state or a category, which is exact."""


class Spec(msgspec.Struct, frozen=True):
    """Which sensors are modelled, and which are only held."""

    members: list[int]
    """The modelled sensors, group after group, and an angle twice. The graphs number them in this order."""
    groups: int
    digits: list[int]
    """How many decimals each member's estimates get."""
    held: list[Held]
