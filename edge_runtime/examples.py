"""What a user taught the gateway."""

from dataclasses import dataclass

from edge_runtime.history import History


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
