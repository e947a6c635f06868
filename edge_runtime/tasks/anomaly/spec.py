"""What the bundle says of the task `anomaly`."""

from enum import IntEnum
from typing import Annotated, NamedTuple

import msgspec

MAX_WINDOW = 2048
RELEASE = 0.75
"""An alarm that has reached 1 holds until its score falls below this."""
CRITICAL = 3.0
_Steps = Annotated[int, msgspec.Meta(ge=1, le=MAX_WINDOW)]


class Kind(IntEnum):
    """What a check looks at."""

    LEVEL = 0
    RELATION = 1
    NOISE = 2
    SHAPE = 3
    ODD_HOUR = 4
    QUIET = 5
    ALL_QUIET = 6
    HELD = 7
    SURPRISE = 8
    UNREST = 9
    SHARED = 10
    JOINT = 11
    STILL = 12
    CHANGE = 13


ABOUT_TIME = (Kind.ODD_HOUR, Kind.QUIET, Kind.ALL_QUIET, Kind.HELD, Kind.STILL)
"""These grow for as long as their cause lasts, and end with it. Nothing gets used to them."""


class Group(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Sensors that are scored together. Sensors are positions in the manifest's list."""

    name: str
    sensors: list[int]
    quorum: float = 0.0
    """With fewer of them present, the group is not judged."""
    busiest: int | None = None
    """Its most active state sensor, where it has several. A silence of them all is reported under this one."""


class Track(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A measurement or counter, in the expectation model's standard units."""

    sensor: int
    roughness: float = 0.0
    """Its usual mean change per step."""
    least_roughness: float = 1.0
    windows: list[_Steps]


class Means(msgspec.Struct, frozen=True, kw_only=True):
    """A part of the graph's input: one kind's signal, averaged over each of some spans, for some tracks."""

    kind: Kind
    spans: list[_Steps]
    tracks: list[int]


class Spec(msgspec.Struct, frozen=True, kw_only=True):
    """The task's share of the manifest. Times are in seconds."""

    groups: Annotated[list[Group], msgspec.Meta(min_length=1)]
    tracks: list[Track]
    switches: list[int]
    """States, events and categories."""
    means: list[Means]
    points: _Steps
    """Each window is averaged down to this many values."""
    accept_after: float
    steady_accept_after: float
    """How long a change alarms before it settles: in a sensor that wanders, and in any other. With 0 none does, and no
    threshold adapts."""
    day: float
    """A peak counts once in this time. It is a day, unless the steps are very short or very long."""
    margin: float
    joint_margin: float
    """How many standard deviations above the mean of its daily peaks a threshold settles."""
    lowest: float
    """The share of its trained value below which no threshold falls."""
    budget: float
    """The site's false alarms a week when the thresholds were set."""
    horizon: float
    """Beyond this it makes no difference how long a switch has been quiet."""
    clear_after: float
    corroborated: bool = False
    """Whether a sensor has overlapping kinds of check, which must then bear each other out."""


class Check(NamedTuple):
    """One check on one sensor: an output of the graph, and a row of the array `anomaly.channels`."""

    sensor: int
    kind: int
    span: int
    feature: int
    """The column of the graph's input that is NaN while this channel cannot be judged."""
