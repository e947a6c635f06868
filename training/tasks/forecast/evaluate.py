"""Scores replayed forecasts against what then happened, beside the last value."""

from collections.abc import Iterable, Iterator
from itertools import chain, groupby, islice

import numpy as np
from numpy.typing import NDArray

from edge_runtime.bundle.bundle import Bundle
from edge_runtime.bundle.manifest import Score
from edge_runtime.data.angles import full_turns, shorter_way
from edge_runtime.stream.current import Current
from edge_runtime.stream.step_grid import all_steps
from edge_runtime.tasks.angle_parts import holds
from edge_runtime.tasks.forecast import Forecast
from edge_runtime.tasks.forecast.spec import Spec
from edge_runtime.tasks.results import Result
from edge_runtime.times import micros, to_instant
from training.core.job import Job
from training.tasks.forecast.means import alike

SHARE_OF_LAST = "error as a share of the last value's"
COVERED = "readings inside the 90% interval"
_GROUPS_SHOWN = 5
_NUMBERS_AT_ONCE = 2**17


def evaluate(job: Job, bundle: Bundle, results: Iterable[Result], since: int) -> list[Score]:
    sensors = bundle.manifest.sensors
    error, last_error, inside, count = _totals(job, bundle, results, since)
    if not count.any():
        return []
    groups = sorted(alike(sensors).items(), key=lambda group: -len(group[1]))
    moving = [(name, members) for name, members in groups if last_error[members].any()]
    scores = []
    if moving:
        ratios = [error[members].sum() / last_error[members].sum() for _, members in moving]
        ratio = float(np.average(ratios, weights=[np.count_nonzero(count[members]) for _, members in moving]))
        scores.append(Score(SHARE_OF_LAST, ratio, 1.0, "last value"))
    for name, members in moving[:_GROUPS_SHOWN]:
        ours, theirs = (float(each[members].sum() / count[members].sum()) for each in (error, last_error))
        scores.append(Score(f"mean error of {name}", ours, theirs, "last value", sensors[members[0]].unit))
    return [*scores, Score(COVERED, float(100 * inside.sum() / count.sum()), unit="%", higher_is_better=True)]


def as_arrays(results: Iterable[Result], horizon: int) -> Iterator[tuple[NDArray[np.int64], list[str], NDArray]]:
    """Runs of forecasts for the same sensors: instants, names, and (results, horizon, sensors) values, lows, highs."""
    forecasts = (result for result in results if isinstance(result, Forecast) and result.values)
    for names, run in groupby(forecasts, lambda result: list(result.values)):
        while some := list(islice(run, 1 + _NUMBERS_AT_ONCE // (len(names) * horizon))):
            paths = (path for each in some for table in (each.values, each.low, each.high) for path in table.values())
            bands = np.fromiter(chain.from_iterable(paths), np.float32).reshape(len(some), 3, len(names), horizon)
            yield np.array([to_instant(each.time) for each in some]), names, bands.transpose(1, 0, 3, 2)


def _totals(job: Job, bundle: Bundle, results: Iterable[Result], since: int) -> NDArray[np.float64]:
    """(4, sensors): the sums of the errors and of the last value's, the readings inside the interval, and all."""
    manifest = bundle.manifest
    sensors = manifest.sensors
    horizon = bundle.spec("forecast", Spec).horizon
    step = micros(manifest.step)
    same_grid = job.history.sensors == sensors and job.step == manifest.step
    steps = job.steps if same_grid else all_steps(job.history.for_sensors(sensors), step)
    steps = steps[int(steps.time.searchsorted(since)) :]
    truth = Current(sensors, range(len(sensors)), manifest.step)(steps)
    position = {sensor.name: number for number, sensor in enumerate(sensors)}
    turns = full_turns(sensors)
    ahead = np.arange(1, horizon + 1)

    totals = np.zeros((4, len(sensors)))
    for time, names, (middle, low, high) in as_arrays(results if len(steps) else (), horizon):
        given = [position[name] for name in names]
        row = steps.time.searchsorted(time).clip(max=len(steps) - 1)
        later = np.minimum(row[:, None] + ahead, len(steps) - 1)
        on_time = steps.time[later] - time[:, None] == ahead * step
        future = np.where(on_time[..., None], truth[later[..., None], given], np.nan)  # (results, horizon, sensors)
        last = steps.last[row[:, None, None], given]
        errors = [np.abs(shorter_way(answer - future, turns[given])) for answer in (middle, last)]
        totals[:, given] += np.nansum([*errors, holds(low, high, future), ~np.isnan(future)], (1, 2), np.float64)
    return totals
