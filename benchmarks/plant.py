"""A simulated plant of any size that supports all five tasks, for the benchmarks of the whole agent."""

import subprocess
from pathlib import Path

import numpy as np

from edge_runtime.history import History
from edge_runtime.readings import Readings
from edge_runtime.sensors import Sensor
from edge_runtime.tasks import TASKS
from edge_runtime.times import SECOND
from training.history.write import write_intervals, write_long

SWITCHES = 4
_SHIFT_STEPS = 200


def sensors(measurements: int) -> tuple[Sensor, ...]:
    switches = [Sensor(name=f"panel/switch{number}", kind="state") for number in range(SWITCHES)]
    return (*switches, *(Sensor(name=f"unit{number // 5}/tag{number % 5}") for number in range(measurements)))


def readings(measurements: int, start: int, steps: int, step: int = SECOND) -> Readings:
    """Every measurement at every step from `start`, and one switch that toggles; which one tells the shift."""
    rng, number = np.random.default_rng(start), start // step + np.arange(steps)
    phase = number[:, None] / 40 + np.arange(measurements) // 5
    values = np.round(20 + np.sin(phase) + rng.normal(0, 0.05, phase.shape), 2)
    switch = number // _SHIFT_STEPS % SWITCHES
    sensor = np.column_stack([switch, np.tile(SWITCHES + np.arange(measurements), (steps, 1))])
    value = np.column_stack([number % 2, values])
    return Readings.of(np.repeat(number * step, 1 + measurements), sensor.ravel(), value.ravel())


def trained(folder: Path, measurements: int, step: int = SECOND, steps: int = 2400) -> Path:
    """A bundle of full size but briefly trained, since only its cost matters. One already in `folder` is kept."""
    bundle = folder / f"plant-{measurements}-{step // SECOND}s.kith"
    if not bundle.exists():
        start = 1_767_225_600 * SECOND // (step * _SHIFT_STEPS) * step * _SHIFT_STEPS
        write_long(folder / "plant.csv", History(sensors(measurements), readings(measurements, start, steps, step)))
        shifts = np.arange(start, start + steps * step, _SHIFT_STEPS * step)
        names = [f"shift{instant // step // _SHIFT_STEPS % SWITCHES}" for instant in shifts]
        write_intervals(folder / "shifts.csv", shifts, shifts + _SHIFT_STEPS * step, label=names)
        options = [word for task in TASKS for word in ("--task", task, "--set", f"{task}.steps=100")]
        files = [folder / "plant.csv", "--labels", folder / "shifts.csv", "-o", bundle]
        subprocess.run(
            ["kith", "train", *files, *options, "--set", "site.timezone=UTC"], check=True, capture_output=True
        )
    return bundle
