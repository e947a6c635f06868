"""The `[fill]` table of site.toml, for the live task and for `kith fill`."""

from typing import Annotated, Literal

import msgspec

from edge_runtime.settings import Section
from edge_runtime.times import Duration

Method = Literal["blend", "tatd", "tatd0", "cp", "linear"]


class Settings(Section, frozen=True, kw_only=True):
    """Every key is optional."""

    steps: Annotated[int, msgspec.Meta(ge=1)] | None = None
    """Optimiser steps of the network that weighs the estimates. By default they follow the amount of data."""
    method: Method = "blend"
    """This and the keys below are for `kith fill` alone."""
    max_gap: Duration | None = None
    """Longer gaps stay open."""
    rank: Annotated[int, msgspec.Meta(ge=1, le=64)] = 10
    window: Annotated[int, msgspec.Meta(ge=3, le=101)] = 3
    """Steps that the smoothing kernel spans, its own included."""
    smoothing: Annotated[float, msgspec.Meta(ge=0, le=1e6)] | None = None
    """The weight of the pull toward neighbours in time. By default it is chosen on held-out readings."""
