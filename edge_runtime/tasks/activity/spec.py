"""What a bundle says about its activity task, and what the task publishes."""

from collections.abc import Hashable
from typing import Annotated

import msgspec

from edge_runtime.tasks.results import Result

NAME = "activity"
Scale = Annotated[float, msgspec.Meta(gt=0)]


class Scales(msgspec.Struct, frozen=True, kw_only=True):
    """The time constants of each sensor's decayed sums, on four clocks."""

    events: tuple[Scale, ...] = (2, 8, 32, 128, 512)
    moves: tuple[Scale, ...] = (2, 8, 32)
    """A move is an event of another sensor than the last, so fidgeting under one sensor erases no memory."""
    visits: tuple[Scale, ...] = (2, 8, 32)
    """A visit is another sensor than the last coming on. A motion sensor goes off by its timer, wherever people are."""
    seconds: tuple[Scale, ...] = (8, 40, 200, 1000, 5000)

    def on_clocks(self) -> list[tuple[int, float]]:
        """Each scale, after the number of its clock."""
        clocks = enumerate((self.events, self.moves, self.visits, self.seconds))
        return [(clock, scale) for clock, scales in clocks for scale in scales]

    def __len__(self) -> int:
        return len(self.on_clocks())


class Inputs(msgspec.Struct, frozen=True, kw_only=True):
    """How readings become the graph's inputs."""

    sensors: Annotated[tuple[str, ...], msgspec.Meta(min_length=1)]
    clock: bool = True
    tick: Annotated[float, msgspec.Meta(ge=0)] = 60.0
    """Seconds between results in silence. 0 gives none."""
    traces: bool = True
    """False gives the graph the window alone."""
    scales: Scales = Scales()
    window: Annotated[int, msgspec.Meta(ge=0, le=1000)] = 0
    """How many events' forward-imputed values the graph also takes."""


class Spec(msgspec.Struct, frozen=True, kw_only=True):
    labels: Annotated[tuple[str, ...], msgspec.Meta(min_length=2)]
    inputs: Inputs
    stickiness: Annotated[float, msgspec.Meta(ge=0)] = 0.0
    """The lead that another activity must add up before it is published."""


class Activity(Result, tag=NAME):
    label: str
    confidence: float
    sensors: tuple[str, ...] = ()
    """Those that decided the change to this activity, the weightiest first."""

    def gist(self) -> Hashable:
        return self.label
