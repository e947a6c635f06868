"""What the bundle says of the expectation model.

Values are *standard*: a reading less its sensor's `centre`, divided by its `scale`.
"""

from typing import Annotated

import msgspec

PAST_STEPS = 16
"""The changes that the graph sees of each sensor, the present one last."""
CLOCK_HARMONICS = 2


class ModelledSensor(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A sensor that the model reads. Measurements and counters are judged; states and events only inform."""

    sensor: int
    """Its position in the manifest's list."""
    centre: float
    scale: float
    resolution: float = 0.0
    """Its smallest change in the training history, in its own unit."""
    baseline: float = 0.0
    """Its standard level at the end of training."""
    rate: float = 0.0
    """The share of the way to a new level that its baseline goes in one block."""
    cluster: int | None = None
    """Names the sensors that are so tightly related to it that their baselines must move as one."""
    sway: float = 1.0
    """The standard deviation of its departures."""
    spread: float = 1.0
    step_spread: float = 0.0
    """The usual errors in the estimates of its level and of its changes."""
    wanders: bool = False
    """Whether its level moved from day to day in training."""
    related: bool = False
    """Whether its neighbours say much about it."""
    longest_still: float | None = None
    """The longest that it kept one value in training, in steps of ordinary activity. None if it may do so for ever."""
    resting: tuple[float, ...] = ()
    """Values that it may keep for ever, such as 0, in its own unit."""


class RunSensor(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Says when a machine runs. At other times the `sensors` on it are neither judged nor learned from."""

    sensor: int
    sensors: list[int]
    above: float = 0.0
    settle: float = 0.0
    """Seconds after a start in which it does not count as running yet."""


class Spec(msgspec.Struct, frozen=True, kw_only=True):
    """The model's share of the manifest."""

    members: list[ModelledSensor]
    block: Annotated[int, msgspec.Meta(ge=1)]
    """Steps between two moves of the baselines. Only then does what the tasks found reach the model."""
    run_sensors: list[RunSensor] = []
    longest_quiet: float | None = None
    """Seconds. A longer time with no report from any measurement is a hole in the readings."""
