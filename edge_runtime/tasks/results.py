"""What tasks give: results to publish, and concerns for the alert policy."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from edge_runtime.data.severity import Severity
from edge_runtime.expectation.comparison import Expected
from edge_runtime.stream.holding import newest
from edge_runtime.times import NEVER

ACCEPTED = "Accepted"
WAS_NORMAL = "Taught as normal"
"""The ways in which a person dismisses a concern."""


class Result(msgspec.Struct, tag_field="task", gc=False):
    """A task subclasses this with `tag=<its name>`. Encoded as JSON, it is what replay prints and MQTT carries."""

    time: datetime

    @property
    def task(self) -> str:
        return str(self.__struct_config__.tag)

    def subject(self) -> str:
        """The sensor that this result is about, where a task has a topic for each."""
        return ""

    def gist(self) -> Hashable:
        """By default a result is published when this changes, and otherwise only as a heartbeat."""
        return self.time


class Concern(msgspec.Struct, frozen=True, kw_only=True):
    """A task's word that a condition holds, or no longer does. Saying the same again is harmless."""

    key: str
    """Names the condition across restarts and bundles, and starts with the task: `faults/pump/temperature`."""
    time: int
    active: bool
    message: str = ""
    """One plain sentence."""
    severity: Severity = "warning"
    sensors: tuple[str, ...] = ()
    seen: dict[str, float] = {}
    expected: dict[str, float] = {}
    open_after: int = 0
    """How long it must hold before an alert opens."""
    clear_after: int = 0
    """How long it must be over before the alert clears."""
    outage: tuple[int, int] | None = None
    """The span in which a sensor went quiet. Those whose spans overlap share one alert, and flapping counts."""
    outage_is_vague: bool = False
    """The span is wide for want of a period, so an overlap is weak evidence of one cause."""
    came_true: bool = False
    """What it warned of has happened. It is too late to open an alert for that."""
    follows: bool = False
    """Though it is over, its alert takes these words and values. It always takes those of an active concern."""
    since: int | None = None
    """When the change began, where the task knows that."""
    shared: bool = False
    """Its sensors have moved together, so it is the world that has changed and not a sensor."""
    settled: bool = False
    """It still holds, but has lasted so long that further changes are judged from where its sensors are now."""
    strength: float = 0.0
    """For a statistical finding, how strong it has been so far, where 1 is the least. The budget goes by this."""
    diagnosis: str = ""
    """What shows that the sensor is at fault, and not what it measures: "keeps giving spikes"."""
    dismissed: str = ""
    """How a person has ended it, if one has. Its alert then clears at once."""

    @property
    def source(self) -> str:
        return self.key.partition("/")[0]


class Contact(msgspec.Struct, frozen=True):
    """The engine's word that the gateway has stopped hearing some sensors, or hears them again."""

    time: int
    kind: Literal["lost", "back", "reported"]
    """`reported` is a sensor's first reading since it was lost."""
    sensors: tuple[str, ...]
    site_is_heard: bool
    """Whether at least half of all sensors can be heard from then on."""


@dataclass(slots=True)
class Output:
    """What one call of the engine gave."""

    results: list[Result] = field(default_factory=list)
    concerns: list[Concern] = field(default_factory=list)
    expected: list[Expected] = field(default_factory=list)
    """What each sensor should have read at each step, if the engine was asked to keep that."""
    now: int = -NEVER
    """How far the engine's time has come."""
    wanted_from: int = -NEVER
    """While warming up, nobody reads results before this, so a task may skip work that leaves no state."""
    contacts: list[Contact] = field(default_factory=list)
    """Goes to the alert policy together with `concerns`."""


class Edges:
    """Finds where conditions turn on or off. The first verdict counts too: it settles an alert left by a restart."""

    def __init__(self, conditions: int) -> None:
        self._verdict = np.full(conditions, -1, np.int8)

    def find(self, holds: NDArray, known: NDArray[np.bool_] | None = None) -> Iterator[tuple[int, int]]:
        """(row, condition) of each change in `holds`, shaped (rows, conditions). Cells not `known` change nothing.

        A condition with more than two states numbers them from 0.
        """
        states = holds.astype(np.int8)
        if known is not None:
            states = newest(states, known, self._verdict)
        verdicts = np.concatenate([self._verdict[None], states])
        self._verdict = verdicts[-1].copy()
        rows, conditions = np.nonzero(verdicts[1:] != verdicts[:-1])
        return zip(rows.tolist(), conditions.tolist(), strict=True)
