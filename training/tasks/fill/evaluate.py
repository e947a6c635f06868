"""Real gaps have no truth to compare with, so the bundle is replayed once more, with known readings hidden."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from edge_runtime.bundle.bundle import Bundle
from edge_runtime.bundle.manifest import Score
from edge_runtime.data.angles import full_turns, shorter_way
from edge_runtime.data.history import History
from edge_runtime.data.readings import Readings
from edge_runtime.stream.step_grid import all_steps
from edge_runtime.tasks.angle_parts import holds
from edge_runtime.tasks.fill import FillResult
from edge_runtime.tasks.fill.spec import Spec
from edge_runtime.tasks.results import Result
from edge_runtime.times import micros, to_instant
from training.core.job import Job
from training.core.replay import results_of, with_tasks
from training.tasks.fill.made_up_outages import made_up_outages

_MOST_STEPS = 4000
_MOST_CELLS = 1_000_000
_ENOUGH_CELLS = 3000
_MOST_ROUNDS = 6


def evaluate(job: Job, bundle: Bundle, results: Sequence[Result], since: int) -> list[Score]:
    sensors = bundle.manifest.sensors
    step = micros(bundle.manifest.step)
    alone = with_tasks(bundle, ["fill"])
    history = job.history.for_sensors(sensors)
    since = max(since, job.history.end - step * min(_MOST_STEPS, max(300, _MOST_CELLS // len(sensors))))
    history = history.between(since - 128 * step, job.history.end)
    if not len(history.readings):
        return []
    scored = sorted({n for n in bundle.spec("fill", Spec).members if sensors[n].kind == "measurement"})
    rng = np.random.default_rng(1)
    trials = np.zeros((0, 3))
    for _ in range(_MOST_ROUNDS):
        if len(trials) < _ENOUGH_CELLS:
            trials = np.concatenate([trials, _trial(alone, history, scored, since, rng)])
    if not len(trials):
        return []
    error, last_error, covered = trials.mean(0).tolist()
    return [
        Score("mean error in made-up outages", error, last_error, "last value", "standard deviations"),
        Score("inside the 90% interval", 100 * covered, unit="%", higher_is_better=True),
    ]


def _trial(bundle: Bundle, history: History, scored: list[int], since: int, rng: np.random.Generator) -> np.ndarray:
    """A row per hidden reading: its error, the last value's error, and whether the interval held it."""
    step = micros(bundle.manifest.step)
    readings = history.readings
    truth = all_steps(history, step)
    hidden = np.zeros(truth.value.shape, bool)
    first = int(truth.time.searchsorted(since))
    if len(truth) - first < 8:
        return np.zeros((0, 3))
    hidden[first:, scored] = made_up_outages(len(truth) - first, scored, rng)
    lost = hidden[truth.time.searchsorted(readings.time).clip(max=len(truth) - 1), readings.sensor]
    holed = replace(
        history,
        readings=Readings.of(readings.time, readings.sensor, np.where(lost, np.nan, readings.value), readings.origin),
    )
    last = all_steps(holed, step).last
    column = {sensor.name: n for n, sensor in enumerate(history.sensors)}
    given = np.full((3, *hidden.shape), np.nan, np.float32)
    for result in results_of(bundle, holed):
        if isinstance(result, FillResult):
            row = truth.time.searchsorted(to_instant(result.time))
            columns = [column[name] for name in result.values]
            given[:, row, columns] = [list(field.values()) for field in (result.values, result.low, result.high)]
    cells = hidden & ~np.isnan(given[0] + truth.value + last)
    spread = np.ma.masked_invalid(truth.value).std(0).filled(0)
    cells &= spread > 0
    real = truth.value[cells]
    value, low, high = given[:, cells]
    sensor = cells.nonzero()[1]
    turns = full_turns(history.sensors)[sensor]
    errors = [np.abs(shorter_way(answer - real, turns)) / spread[sensor] for answer in (value, last[cells])]
    return np.column_stack([*errors, holds(low, high, real)])
