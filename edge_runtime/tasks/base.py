"""The verbs of a task. A task overrides those it needs."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from edge_runtime.errors import KithError
from edge_runtime.expectation.comparison import Comparison
from edge_runtime.stream.steps import Steps
from edge_runtime.stream.stream import Batch
from edge_runtime.tasks.results import Output
from edge_runtime.tasks.state import TaskState
from edge_runtime.teaching.examples import Example


class Task:
    """Built from a `Bundle`. However a stream is cut into batches, a task must give the same output."""

    stepped: ClassVar[bool] = True
    """Whether it takes `on_steps` or `on_readings`."""
    state_version: ClassVar[int] = 1
    """Raise it when the form of `save_state` changes. A state of a later version is never restored."""
    keys: Collection[str] = ()
    """Of every concern that it can raise. On an update, an alert with any other key is cleared."""
    subjects: Collection[str] = ("",)
    """Every `subject` that its results can have."""
    sampled = False
    """Set where an even sample of its results will do. It may then skip those that no concern or state depends on."""

    def on_readings(self, batch: Batch, out: Output) -> None:
        """Also called with no readings, about once a second, as time passes."""
        raise NotImplementedError

    def finish(self, out: Output) -> None:
        """At the end of a history, a task that takes readings gives what it was holding back."""

    def on_steps(self, steps: Steps, distrusted: NDArray[np.bool_], out: Output) -> None:
        """`distrusted` marks the sensors that must not inform estimates of the others, for all of these steps."""
        raise NotImplementedError

    def save_state(self) -> TaskState | None:
        """What it has learned from the readings so far, if a warming over its `lookback` would not bring that back."""
        return None

    def restore_state(self, state: TaskState) -> None:
        """Called before any reading, with what this bundle's task or an earlier one's saved.

        Warming then feeds it readings from before `state.time` too. They may fill its windows, but it must learn only
        from later ones. It reads the state before it changes anything, since reading raises if the state is damaged.
        """

    def learn(self, example: Example) -> None:
        """Takes an example whose context is indexed by this bundle's sensors, or raises KithError with the reason."""
        raise KithError(f"the task {example.task} cannot be taught")

    def unusual_in(self, example_id: str) -> list[str]:
        """The sensors that it found to be unusual in an example about the whole site."""
        return []

    def excuse(self, sensors: Collection[int], out: Output) -> None:
        """A person has taught that what these sensors are doing just now is normal. Ends the concerns about them."""

    def forget(self, example_id: str) -> None:
        """Undoes `learn`. An id that it never learned is ignored."""


@dataclass(slots=True)
class Verdicts:
    """What the judges have found so far in some steps. Each adds its own. Both are (rows, sensors)."""

    troubled: NDArray[np.bool_]
    """The expectation model learns nothing of these, and from the next block on they inform no estimate."""
    suspects: NDArray[np.bool_]
    """These have a lasting fault. The other tasks get them as `distrusted`."""


class Judge(Task):
    """A stepped task that judges sensors by the expectation model. It is built from a `Bundle` and that model."""

    def judge(self, seen: Comparison, verdicts: Verdicts, out: Output) -> None:
        """Takes steps of one block, in place of `on_steps`."""
        raise NotImplementedError

    def end_block(self, following: int) -> None:
        """The step at the instant `following` opens another block. Only now may it shift the model's baselines."""

    def accept(self, sensors: Collection[int], keys: Collection[str] | None, out: Output) -> None:
        """A person says that these sensors are right as they are now. Ends their concerns, or those with `keys`."""
