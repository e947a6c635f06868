"""The `[forecast]` table of site.toml."""

import math
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from edge_runtime.errors import KithError
from edge_runtime.settings import Section
from edge_runtime.times import Duration, spoken

MAX_HORIZON = 1000
MAX_VALUES = 100_000
"""Sensors times horizon. A result holds three times as many numbers, and goes out as one message."""


class Settings(Section, frozen=True, kw_only=True):
    """Every key is optional."""

    horizon: Annotated[int, msgspec.Meta(ge=1)] | str | None = None
    """Steps, or a duration such as "40m"."""
    method: Literal["default", "st-gat"] = "default"
    edges: Path | None = None
    """A table of source, target and optionally weight. Without one, neighbours are learned."""
    neighbours: Annotated[int, msgspec.Meta(ge=0, le=32)] = 8
    days: Annotated[int, msgspec.Meta(ge=0, le=6)] = 6
    weeks: Annotated[int, msgspec.Meta(ge=0, le=4)] = 4
    """The most earlier days and weeks to view. A large site gets fewer."""
    fallback: bool = True
    """Lean toward the last value where that has lately been better, and let a linear model compete in training."""
    steps: Annotated[int, msgspec.Meta(ge=1)] | None = None
    """Optimiser steps for each network."""
    networks: Annotated[int, msgspec.Meta(ge=1, le=10)] = 1
    """How many copies of the pretrained network learn the site. Their forecasts are averaged."""

    def __post_init__(self) -> None:
        if isinstance(self.horizon, str) and not self.horizon.strip().isdecimal():
            try:
                Duration.parse(self.horizon)
                readable = not self.horizon.strip()[-1].isdigit()
            except ValueError:
                readable = False
            if not readable:
                raise ValueError('`horizon` is a whole number of steps, or a duration such as "40m" or "2h"')

    def horizon_steps(self, step: float, sensors: int) -> int:
        """By default an hour, but 12 steps at least, and 60 at most where there are few sensors."""
        most = min(MAX_HORIZON, MAX_VALUES // sensors)
        if self.horizon is None:
            return min(most, max(12, min(round(3600 / step), 60, 3000 // sensors)))
        if isinstance(self.horizon, int) or self.horizon.strip().isdecimal():
            steps = int(self.horizon)
        else:
            steps = math.ceil(round(Duration.parse(self.horizon) / step, 6))
        if not 1 <= steps <= most:
            raise KithError(
                f"forecast.horizon is {steps} steps of {spoken(step)}, and for {sensors} sensors it must be 1 to "
                f"{most}; change it, or site.step"
            )
        return steps
