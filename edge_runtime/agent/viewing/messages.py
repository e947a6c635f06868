"""The commands `glance`, `summary` and `journal`, and their replies, which are MessagePack. Times are instants."""

from typing import Annotated

import msgspec

from edge_runtime.alerts.alert import Alert
from edge_runtime.data.sensors import Kind
from edge_runtime.settings import Section
from edge_runtime.times import DAY, NEVER

MAX_BINS = 1000
MAX_CELLS = 300_000
"""Of one summary: bins times sensors."""
_Instant = Annotated[int, msgspec.Meta(ge=0, le=NEVER // 2)]


class AskGlance(Section, frozen=True, kw_only=True):
    """The arguments of the command `glance`."""

    bundle: str = ""
    """The digest whose `SiteLayout` the asker already has."""


class Shown(msgspec.Struct, frozen=True, kw_only=True):
    """A sensor, as far as a viewer needs it."""

    name: str
    kind: Kind
    unit: str
    period: float | None
    categories: tuple[str, ...]
    """What 0, 1 and so on mean, for a state too."""
    low: float | None
    high: float | None
    neighbours: list[str]
    teachable: bool


class SiteLayout(msgspec.Struct, frozen=True, kw_only=True):
    """What a viewer needs to know of a bundle, once."""

    bundle: str
    step: float
    sensors: list[Shown]


class Glance(msgspec.Struct, frozen=True, kw_only=True):
    """The present. Lists have an entry per sensor; NaN is unknown."""

    now: int
    layout: SiteLayout | None
    value: list[float]
    heard: list[int]
    expected: list[float]
    labels: dict[str, list[str]]
    """By task: all that it can say now, taught ones included."""


class AskSummary(Section, frozen=True, kw_only=True):
    """Bin number n covers ((n - 1) * width, n * width], as a step does."""

    width: Annotated[int, msgspec.Meta(ge=1000, le=366 * DAY)]
    first: _Instant
    bins: Annotated[int, msgspec.Meta(ge=1, le=MAX_BINS)]


class Summary(msgspec.Struct, frozen=True, kw_only=True):
    """The reply to `summary`."""

    asked: AskSummary
    """Sealed with the rest, so that a broker cannot pass one summary off as another."""
    bundle: str
    grid: bytes
    """Little-endian float32, shaped (4, bins, sensors): value, lowest, highest and expected."""


class AskJournal(Section, frozen=True, kw_only=True):
    """The arguments of the command `journal`."""

    start: _Instant
    end: _Instant


class Spell(msgspec.Struct, frozen=True, kw_only=True):
    """The start of an activity, which lasts until the next."""

    time: int
    label: str
    confidence: float
    sensors: tuple[str, ...]


class Journal(msgspec.Struct, frozen=True, kw_only=True):
    """The reply to `journal`."""

    spells: list[Spell]
    """Led by the one in force at the start."""
    cleared: list[Alert]
