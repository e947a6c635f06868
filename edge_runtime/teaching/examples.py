"""What a user taught the gateway."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edge_runtime.bundle.manifest import Manifest
from edge_runtime.data.history import History
from edge_runtime.data.sensors import Sensor
from edge_runtime.errors import KithError
from edge_runtime.stream.steps import Steps

NORMAL = "normal"
BUILT_IN_FAULTS = ("bias", "drift", "spike", "noise", "stuck")
UNKNOWN = "unknown"
MAX_LABEL_LENGTH = 100
_EMOJI_JOINER = "\u200d"
_WHY_NOT = {
    "faults": "a word about one sensor needs it",
    "anomaly": "`normal` with no sensor needs it; name a sensor if this is about a fault",
    "activity": "a label with no sensor is an activity; name a sensor if this is a fault",
}


@dataclass(frozen=True)
class Example:
    """A labelled interval with its raw readings, so that any later bundle can embed it again."""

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
    others: tuple[str, ...] = ()
    """With `normal`: the further sensors of the incident that it is about."""

    @property
    def about(self) -> tuple[str, ...]:
        return (self.sensor, *self.others) if self.sensor else ()


def covered(example: Example, steps: Steps, step: int) -> NDArray[np.bool_]:
    """Which of the steps hold some of the example's interval."""
    return (steps.time >= example.start) & (steps.time - step < example.end)


def task_for(label: str, sensor: str) -> str:
    """A word about one sensor is about its faults. One about the site is `normal`, or else an activity."""
    return "faults" if sensor else "anomaly" if label == NORMAL else "activity"


def routed(label: str, sensor: str, manifest: Manifest, known: Sequence[str]) -> tuple[str, str, str]:
    """The task, and the label and sensor as they are kept. A label in `known` keeps its spelling."""
    label = checked_label(label)
    sensor = checked_sensor(sensor, manifest.sensors)
    label = next((each for each in known if each.casefold() == label.casefold()), label)
    task = task_for(label, sensor)
    if not (learners := learners_of(task, label, sensor, manifest)):
        raise KithError(f"the bundle has no task {task}: {_WHY_NOT[task]}")
    return learners[0], label, sensor


def learners_of(task: str, label: str, sensor: str, manifest: Manifest) -> list[str]:
    """The bundle's tasks that learn from such an example. That a sensor was normal concerns both that judge it."""
    tasks = ["faults", "anomaly"] if sensor and label == NORMAL else [task]
    return [each for each in tasks if each in manifest.tasks]


def checked_label(text: str) -> str:
    """A label as it is kept. `Normal` and `BIAS` mean the built-in kinds."""
    label = text.strip()
    if not label or len(label) > MAX_LABEL_LENGTH or not label.replace(_EMOJI_JOINER, "").isprintable():
        raise KithError(f"a label is 1 to {MAX_LABEL_LENGTH} printable characters, such as loose_wire")
    return label.lower() if label.lower() in (NORMAL, *BUILT_IN_FAULTS, UNKNOWN) else label


def example_id(label: str, sensor: str, start: int, end: int, others: Sequence[str] = ()) -> str:
    """The same on every gateway, so teaching or importing an example twice keeps one."""
    return hashlib.sha256("\n".join([label, sensor, str(start), str(end), *others]).encode()).hexdigest()[:10]


def checked_sensor(text: str, sensors: Sequence[Sensor]) -> str:
    """The bundle's spelling of a sensor's name, or nothing if none was given."""
    names = [sensor.name for sensor in sensors]
    given = text.strip()
    if not given or given in names:
        return given
    if len(alike := [name for name in names if name.casefold() == given.casefold()]) == 1:
        return alike[0]
    raise KithError(f"the bundle has no sensor {given[:100]!r}; `kith inspect` lists its sensors")
