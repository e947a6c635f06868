"""The `[anomaly]` table of site.toml."""

from typing import Annotated, Literal

import msgspec

from edge_runtime.settings import Section
from edge_runtime.times import Duration


class GroupSettings(Section, frozen=True, kw_only=True):
    """One table of `[anomaly.groups]`: sensors that are scored apart from the others."""

    sensors: Annotated[tuple[str, ...], msgspec.Meta(min_length=1)]
    """Names, or patterns such as "pump/*"."""
    run_sensor: str = ""
    """The group is judged only while this sensor is on, or reads more than `running_above`."""
    running_above: float = 0.0
    settle: Duration = Duration(0)

    def __post_init__(self) -> None:
        if not self.run_sensor and (self.settle or self.running_above):
            raise ValueError("`settle` and `running_above` need a `run_sensor`")
        if not abs(self.running_above) < 1e30:
            raise ValueError("`running_above` must be a number")


class RRNSettings(Section, frozen=True, kw_only=True):
    """The table `[anomaly.rrn]`."""

    attention: bool = True
    forcing: Annotated[float, msgspec.Meta(ge=0, le=100)] = 0.1
    """The weight of hidden state forcing. 0 switches it off."""
    skip: bool = True
    gaussian: bool = True
    """Without it the score is the plain squared error."""
    hidden: Annotated[int, msgspec.Meta(ge=4, le=256)] = 48
    layers: Annotated[int, msgspec.Meta(ge=1, le=4)] = 2


class Settings(Section, frozen=True, kw_only=True):
    """docs/anomaly.md explains each key."""

    method: Literal["default", "rrn"] = "default"
    groups: dict[str, GroupSettings] = {}  # noqa: RUF012 (msgspec copies it)
    group_by: Literal["site", "place"] = "site"
    """How the sensors that no group lists are grouped."""
    ignore: tuple[str, ...] = ()
    """Sensors, or patterns, that this task leaves alone."""
    window: Duration | None = None
    """The longest pattern to remember. By default it is each sensor's own cycle."""
    accept_after: Duration | None = None
    """A new level that lasts this long becomes the usual one. With 0 none ever does."""
    clear_after: Duration | None = None
    rrn: RRNSettings = RRNSettings()
    steps: Annotated[int, msgspec.Meta(ge=1)] | None = None
    """The RRN's optimiser steps. The default method takes none."""

    def __post_init__(self) -> None:
        if any(not name.strip() for name in self.groups):
            raise ValueError("a group needs a name")
