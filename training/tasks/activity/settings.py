"""The `[activity]` table of site.toml."""

from typing import Annotated, Any, Literal

import msgspec

from edge_runtime.errors import KithError
from edge_runtime.settings import Section, typed
from edge_runtime.times import Duration

Encoder = Literal["none", "linear", "gru", "lstm", "bilstm"]
GraphKind = Literal["none", "mean", "embedding", "attention"]
_NO_INPUT = "without `traces` the network needs an `encoder`, such as linear"


class ActivitySettings(Section, frozen=True, kw_only=True):
    """docs/activity.md explains each key."""

    steps: Annotated[int, msgspec.Meta(ge=1)] | None = None
    """Optimiser steps. None suits them to the amount of labelled history."""
    clock: bool = True
    """False uses no time of day and no elapsed time, only the order of events."""
    tick: Duration = Duration(60)
    """The time between results while nothing fires. 0 gives none."""
    stickiness: Annotated[float, msgspec.Meta(ge=0, le=100)] = 0.1
    """The lead that another activity must add up, over results in a row, before it is published."""
    sensors: tuple[str, ...] = ()
    """The inputs. Empty is every sensor that changed in the history."""
    ignore: tuple[str, ...] = ()
    label_sensor: str = ""
    """A helper entity whose state is the label. It is never an input."""
    unlabelled: tuple[str, ...] = ()
    """States of `label_sensor` that mean "not said"."""
    infer: bool = True
    """Infer activities from the sensors' roles, where labels are few or none."""
    balance: Annotated[float, msgspec.Meta(ge=0, le=3)] = 1.0
    """0 gives the likeliest activity. More gives rare activities a head start, and says them more often."""
    sensor_dropout: Annotated[float, msgspec.Meta(ge=0, le=0.9)] = 0.5
    """Training silences up to this share of the sensors at a time."""
    refit: bool = True
    """Once the held-out end of the history has been scored, learn from it too."""

    method: Literal["traces", "paper"] = "traces"
    """`paper` changes the defaults to those of `_PAPER`, and trains as the paper does."""
    traces: bool = True
    encoder: Encoder = "none"
    window: Annotated[int, msgspec.Meta(ge=2, le=200)] = 20
    """The events that the encoder sees."""
    graph: GraphKind = "attention"
    edges: Literal["learned", "order"] = "order"
    neighbours: Annotated[int, msgspec.Meta(ge=1, le=32)] = 5
    pooling: Literal["flat", "hierarchical"] = "flat"

    def __post_init__(self) -> None:
        if self.label_sensor in self.sensors:
            raise ValueError("`label_sensor` is the answer, so it cannot also be one of `sensors`")
        if 0 < self.tick < 1:
            raise ValueError("`tick` must be 1s or more, or 0")
        if self.method != "paper" and not self.traces and self.encoder == "none":
            raise ValueError(_NO_INPUT)


Settings = ActivitySettings
"""The name under which `Site` looks for each task's table."""

_PAPER: dict[str, Any] = {
    "traces": False,
    "encoder": "bilstm",
    "edges": "learned",
    "pooling": "hierarchical",
    "tick": 0,
    "stickiness": 0,
    "balance": 0,
    "sensor_dropout": 0,
    "refit": False,
    "infer": False,
}


def settings_of(site_table: dict[str, Any]) -> ActivitySettings:
    """What the site says, over the defaults of its `method`."""
    table = site_table.get("activity", {})
    if table.get("method") == "paper":
        if table.get("encoder") == "none" and not table.get("traces"):
            raise KithError(f"activity: {_NO_INPUT}")
        table = _PAPER | table
    return typed(table, ActivitySettings, "settings", "activity")
