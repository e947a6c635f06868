"""A simulated plant of any size that supports all five tasks, for the benchmarks of the whole agent."""

from pathlib import Path

import numpy as np

from benchmarks.timing import Cost, timed
from edge_runtime.data.history import History
from edge_runtime.data.readings import Readings
from edge_runtime.data.sensors import Sensor
from edge_runtime.tasks import GRAPH_TASKS
from edge_runtime.times import SECOND
from training.history.write import write_intervals, write_long

SWITCHES = 4
USUAL_STEPS = 2000
_START = 1_767_225_600 * SECOND
_SHIFT_STEPS = 200


def sensors(measurements: int) -> tuple[Sensor, ...]:
    switches = [Sensor(name=f"panel/switch{number}", kind="state") for number in range(SWITCHES)]
    return (*switches, *(Sensor(name=f"unit{number // 5}/tag{number % 5}") for number in range(measurements)))


def readings(measurements: int, start: int, steps: int) -> Readings:
    """Every measurement at every step from `start`, and one switch that toggles; which one tells the shift."""
    rng = np.random.default_rng(start)
    number = start // SECOND + np.arange(steps)
    phase = number[:, None] / 40 + np.arange(measurements) // 5
    values = np.round(20 + np.sin(phase) + rng.normal(0, 0.05, phase.shape), 2)
    switch = number // _SHIFT_STEPS % SWITCHES
    sensor = np.column_stack([switch, np.tile(SWITCHES + np.arange(measurements), (steps, 1))])
    value = np.column_stack([number % 2, values])
    return Readings.of(np.repeat(number * SECOND, 1 + measurements), sensor.ravel(), value.ravel())


def written(folder: Path, measurements: int, steps: int = USUAL_STEPS) -> tuple[Path, Path, Path]:
    """A history, one half as long that follows it, and labels for both."""
    earlier, later, labels = (folder / f"{name}.csv" for name in ("earlier", "later", "shifts"))
    split = _START + steps * SECOND
    shift = _SHIFT_STEPS * SECOND
    for path, start, length in ((earlier, _START, steps), (later, split, steps // 2)):
        write_long(path, History(sensors(measurements), readings(measurements, start, length)))
    shifts = np.arange(_START, split + steps * SECOND, shift)
    write_intervals(labels, shifts, shifts + shift, label=[f"shift{each // shift % SWITCHES}" for each in shifts])
    return earlier, later, labels


def train(history: Path, labels: Path, bundle: Path) -> Cost:
    """A bundle of full size but briefly trained, since only its cost matters."""
    options = [word for task in GRAPH_TASKS for word in ("--task", task, "--set", f"{task}.steps=100")]
    return timed("train", history, "--labels", labels, *options, "--set", "site.timezone=UTC", "-o", bundle)


def bundle_path(kept: Path, measurements: int, steps: int = USUAL_STEPS) -> Path:
    return kept / f"plant-{measurements}-{steps}.kith"


def trained(kept: Path, measurements: int) -> Path:
    """One that is already in `kept` is not trained again."""
    if not (bundle := bundle_path(kept, measurements)).exists():
        history, _, labels = written(kept, measurements)
        train(history, labels, bundle)
    return bundle
