"""What a user taught the gateway."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edge_runtime.history import History
from edge_runtime.steps import Steps

NORMAL = "normal"


@dataclass(frozen=True)
class Example:
    id: str
    task: str
    label: str
    start: int
    end: int
    """Included."""
    sensor: str
    """Empty where the example is about the whole site."""
    context: History
    """Every sensor's raw readings up to `end`, from far enough before `start` for any bundle to embed it again."""


def covered(example: Example, steps: Steps, step: int) -> NDArray[np.bool_]:
    """Which of the steps hold some of the example's interval."""
    return (steps.time >= example.start) & (steps.time - step < example.end)
