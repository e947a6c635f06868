"""What a bundle says about its activity task, and what the task publishes."""

from collections.abc import Hashable
from typing import Annotated

import msgspec

from edge_runtime.tasks.results import Result

NAME = "activity"
Scale = Annotated[float, msgspec.Meta(gt=0)]


class Scales(msgspec.Struct, frozen=True, kw_only=True):
    """The time constants of each sensor's decayed sums, on four clocks."""

    events: tuple[Scale, ...] = ()
    moves: tuple[Scale, ...] = ()
    """A move is an event of another sensor than the last, so fidgeting under one sensor erases no memory."""
    visits: tuple[Scale, ...] = ()
    """A visit is another sensor than the last coming on. A motion sensor goes off by its timer, wherever people are."""
    seconds: tuple[Scale, ...] = ()

    def on_clocks(self) -> list[tuple[int, float]]:
        """Each scale, after the number of its clock."""
        clocks = enumerate((self.events, self.moves, self.visits, self.seconds))
        return [(clock, scale) for clock, scales in clocks for scale in scales]

    def __len__(self) -> int:
        return len(self.on_clocks())


class TraceSpec(msgspec.Struct, frozen=True, kw_only=True):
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


class ActivitySpec(msgspec.Struct, frozen=True, kw_only=True):
    """The task's entry in the manifest."""

    labels: Annotated[tuple[str, ...], msgspec.Meta(min_length=2)]
    inputs: TraceSpec
    stickiness: Annotated[float, msgspec.Meta(ge=0)] = 0.0
    """The lead that another activity must add up before it is published."""
    tick_margin: Annotated[float, msgspec.Meta(ge=0, le=1)]
    """The lead in probability that it must have to be published while nothing fires."""
    longest_silence: tuple[float, ...] = ()
    """For each label, the seconds of silence after which a tick no longer gives it. Empty sets no limit."""
    inferred: bool = False
    """Whether the activities were inferred from the sensors' roles."""
    refined: bool = False
    """Whether the user's labels corrected those and added to them."""


class Activity(Result, tag=NAME):
    """What people are doing at one moment."""

    label: str
    confidence: float
    sensors: tuple[str, ...] = ()
    """Those that decided the change to this activity, the weightiest first."""

    def gist(self) -> Hashable:
        return self.label
