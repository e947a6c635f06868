"""What the bundle says of the task `anomaly`."""

from enum import IntEnum
from typing import Annotated, NamedTuple

import msgspec

MAX_WINDOW = 2048
_Steps = Annotated[int, msgspec.Meta(ge=1, le=MAX_WINDOW)]


class Group(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Sensors that are scored together. Sensors are positions in the manifest's list."""

    name: str
    sensors: list[int]
    quorum: float = 0.0
    """With fewer of them present, the group is not judged."""
    run_sensor: int | None = None
    running_above: float = 0.0
    settle: float = 0.0
    """Seconds."""
    busiest: int | None = None
    """Its most active state sensor, where it has several. A silence of them all is reported under this one."""


class Track(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A measurement or counter. Below `scale`, all is in units of it."""

    sensor: int
    centre: float
    scale: float
    level: float = 0.0
    roughness: float = 0.0
    """The level, and the mean change per step, that count as usual until the gateway has seen newer ones."""
    least_roughness: float = 1.0
    windows: list[_Steps]
    related: bool = False
    """Whether its neighbours say much about it."""


class Spec(msgspec.Struct, frozen=True, kw_only=True):
    groups: Annotated[list[Group], msgspec.Meta(min_length=1)]
    tracks: list[Track]
    switches: list[int]
    """States, events and categories."""
    spans: list[_Steps]
    noise_spans: list[_Steps]
    """The numbers of steps over which levels, and roughness, are averaged."""
    points: _Steps
    """Each window is averaged down to this many values."""
    block: Annotated[int, msgspec.Meta(ge=0)]
    """Steps per block of the moving baseline. With 0 it stays where training left it."""
    margin: float
    """How far above its recurring peaks a threshold settles."""
    horizon: float
    """Seconds beyond which it makes no difference how long a switch has been quiet."""
    clear_after: float


class Kind(IntEnum):
    """What a channel, one output of the graph, looks at."""

    LEVEL = 0
    RELATION = 1
    NOISE = 2
    SHAPE = 3
    ODD_HOUR = 4
    QUIET = 5
    ALL_QUIET = 6
    HELD = 7


class Channel(NamedTuple):
    """A row of the array `anomaly.channels`."""

    sensor: int
    kind: int
    span: int
    feature: int
    """The column of the graph's input that is NaN while this channel cannot be judged."""
