"""Scores the faults task on a history that is taken to be healthy: as it is, and with faults injected."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from edge_runtime.bundle.bundle import Bundle
from edge_runtime.bundle.manifest import Score
from edge_runtime.data.history import History
from edge_runtime.data.readings import Readings
from edge_runtime.stream.step_grid import all_steps
from edge_runtime.tasks.faults.result import FaultResult
from edge_runtime.tasks.faults.spec import WINDOW, Spec
from edge_runtime.tasks.results import Result
from edge_runtime.teaching.examples import NORMAL
from edge_runtime.times import micros, to_instant
from training.core.budget import FAULTS_FOUND
from training.core.job import Job
from training.core.replay import results_of, with_tasks
from training.tasks.faults import shapes

_SIZE = 10
"""Injected faults are this many times the sensor's usual change per step."""
_APART = 3 * WINDOW
_MOST_CELLS = 40_000
_ENOUGH_FAULTS = 40
_MOST_ROUNDS = 12
"""A short history holds few faults at once, and chance must not decide whether the task may alert."""
_BASELINE = "a limit on the jump between readings"


def label_grid(results: Sequence[Result], names: Sequence[str], time: NDArray) -> NDArray:
    """(steps, sensors) of the last label that was judged; `normal` before a sensor's first."""
    column = {name: n for n, name in enumerate(names)}
    found = [result for result in results if isinstance(result, FaultResult) and result.sensor in column]
    found = [result for result in found if not result.reason]
    newest = np.zeros((len(time) + 1, len(names)), np.intp)
    rows = time.searchsorted(np.array([to_instant(result.time) for result in found], np.int64))
    newest[rows, np.array([column[result.sensor] for result in found], np.intp)] = np.arange(1, len(found) + 1)
    return np.array([NORMAL, *(result.label for result in found)], object)[np.maximum.accumulate(newest[:-1])]


def flagged_runs(job: Job, bundle: Bundle, results: Sequence[Result], since: int) -> list[int]:
    """The length in steps of each stretch in which a sensor was flagged."""
    flagged = label_grid(results, _watched(bundle)[1], job.steps.time[job.steps.time >= since]) != NORMAL
    edges = np.diff(np.pad(flagged.T, ((0, 0), (1, 1))).astype(np.int8).ravel())
    return (np.flatnonzero(edges < 0) - np.flatnonzero(edges > 0)).tolist()


def evaluate(job: Job, bundle: Bundle, results: Sequence[Result], since: int) -> list[Score]:
    columns, names = _watched(bundle)
    history = job.history.for_sensors(bundle.manifest.sensors)
    steps = all_steps(history, micros(bundle.manifest.step))
    first = int(steps.time.searchsorted(since))
    if first == len(steps):
        return []
    flagged = label_grid(results, names, steps.time[first:]) != NORMAL
    change = np.nan_to_num(np.diff(steps.value[:, columns].astype(float), axis=0, prepend=np.nan))
    limit = np.quantile(np.abs(change), 0.9999, axis=0)
    scores = [Score("healthy steps flagged", round(100 * float(flagged.mean()), 2), unit="%")]

    stop = min(len(steps), first + max(2 * WINDOW, _MOST_CELLS // len(columns)))
    span = history.between(int(steps.time[max(0, first - WINDOW)]), int(steps.time[stop - 1]))
    alone = with_tasks(bundle, ["faults"])
    present = ~np.isnan(steps.value[:stop, columns])
    unit = np.sqrt((change**2).mean(0))
    rng = np.random.default_rng(0)
    outcomes: list[tuple[bool, bool, bool]] = []
    """For each fault: whether it was found, whether the baseline found it, and whether it was named right."""
    for _ in range(_MOST_ROUNDS):
        added, episodes = _injected(unit, present, first, rng)
        if not episodes:
            continue
        spoiled = _with(span, added, columns, steps.time[:stop])
        labels = label_grid(results_of(alone, spoiled), names, steps.time[:stop])
        jumps = np.abs(change[:stop] + np.diff(added, axis=0, prepend=0)) > limit
        for row, column, kind in episodes:
            given = labels[row, column]
            outcomes.append((given != NORMAL, jumps[row - WINDOW + 1 : row + 1, column].any(), given == kind))
        if len(outcomes) >= _ENOUGH_FAULTS:
            break
    if not outcomes:
        return scores
    found, by_jumps, named = (100 * np.mean(outcomes, axis=0)).round(1).tolist()
    return [
        Score(FAULTS_FOUND, found, by_jumps, _BASELINE, "%", higher_is_better=True),
        Score("injected faults named right", named, unit="%", higher_is_better=True),
        *scores,
    ]


def _watched(bundle: Bundle) -> tuple[list[int], list[str]]:
    columns = [each.sensor for each in bundle.spec("faults", Spec).watched]
    return columns, [bundle.manifest.sensors[column].name for column in columns]


def _injected(
    unit: NDArray, present: NDArray, first: int, rng: np.random.Generator
) -> tuple[NDArray, list[tuple[int, int, str]]]:
    """What to add to each step and sensor, and the last step, sensor and kind of each fault. Few run at once."""
    kinds = rng.permutation(list(shapes.BUILT_IN_SHAPES)).tolist()
    added = np.zeros(present.shape)
    episodes: list[tuple[int, int, str]] = []
    for column in range(len(unit)):
        for row in range(first + WINDOW + int(rng.integers(2 * _APART)), len(present), 2 * _APART):
            if unit[column] > 0 and present[row - WINDOW : row + 1, column].all():
                kind = kinds[len(episodes) % len(kinds)]
                size = _SIZE * unit[column] * rng.choice([-1, 1])
                added[row - WINDOW : row + 1, column] = size * shapes.BUILT_IN_SHAPES[kind](rng, 1)[0]
                episodes.append((row, column, kind))
    return added, episodes


def _with(history: History, added: NDArray, columns: list[int], time: NDArray) -> History:
    """The history with each step's addition made to the readings in that step."""
    readings = history.readings
    by_sensor = np.zeros((len(time), len(history.sensors)))
    by_sensor[:, columns] = added
    value = readings.value + by_sensor[time.searchsorted(readings.time), readings.sensor]
    return History(history.sensors, Readings(readings.time, readings.sensor, value, readings.origin))
