"""The verbs of a task. A task overrides those it needs."""

from collections.abc import Collection
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from edge_runtime.errors import KithError
from edge_runtime.stream.steps import Steps
from edge_runtime.stream.stream import Batch
from edge_runtime.tasks.results import Output
from edge_runtime.teaching.examples import Example


class Task:
    """Built from a `Bundle`. However a stream is cut into batches, a task must give the same output."""

    stepped: ClassVar[bool] = True
    """Whether it takes `on_steps` or `on_readings`."""
    judges_sensors: ClassVar[bool] = False
    """Whether it has `suspects`."""
    keys: Collection[str] = ()
    """Of every concern that it can raise. On an update, an alert with any other key is cleared."""
    subjects: Collection[str] = ("",)
    """Every `subject` that its results can have."""

    def on_readings(self, batch: Batch, out: Output) -> None:
        """Also called with no readings, about once a second, as time passes."""
        raise NotImplementedError

    def finish(self, out: Output) -> None:
        """At the end of a history, a task that takes readings gives what it was holding back."""

    def on_steps(self, steps: Steps, distrusted: NDArray[np.bool_], out: Output) -> None:
        """`distrusted` marks the sensors that must not inform estimates of the others, for all of these steps."""
        raise NotImplementedError

    def suspects(self) -> NDArray[np.bool_]:
        """The sensors with a lasting fault, as of the last step taken."""
        raise NotImplementedError

    def learn(self, example: Example) -> None:
        """Takes an example whose context is indexed by this bundle's sensors, or raises KithError with the reason."""
        raise KithError(f"the task {example.task} cannot be taught")

    def forget(self, example_id: str) -> None:
        """Undoes `learn`. An id that it never learned is ignored."""
