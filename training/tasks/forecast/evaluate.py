"""Scores replayed forecasts against what then happened, beside the last value."""

from collections.abc import Iterable

import numpy as np

from edge_runtime.bundle.bundle import Bundle
from edge_runtime.bundle.manifest import Score
from edge_runtime.stream.current import Current
from edge_runtime.stream.step_grid import all_steps
from edge_runtime.tasks.forecast import Forecast
from edge_runtime.tasks.forecast.spec import Spec
from edge_runtime.tasks.results import Result
from edge_runtime.times import micros, to_instant
from training.core.job import Job
from training.tasks.forecast.plan import alike

COVERAGE = 0.9
COVERED = "readings inside the 90% interval"
_GROUPS_SHOWN = 5


def evaluate(job: Job, bundle: Bundle, results: Iterable[Result], since: int) -> list[Score]:
    manifest, spec = bundle.manifest, bundle.spec("forecast", Spec)
    forecast, step = spec.nodes[: len(spec.decimals)], micros(manifest.step)
    same_grid = job.history.sensors == manifest.sensors and job.step == manifest.step
    steps = job.steps if same_grid else all_steps(job.history.for_sensors(manifest.sensors), step)
    steps = steps[int(steps.time.searchsorted(since)) :]
    truth, last = Current(manifest.sensors, forecast, manifest.step)(steps), steps.last[:, forecast]
    sensors = [manifest.sensors[index] for index in forecast]
    column = {sensor.name: position for position, sensor in enumerate(sensors)}

    totals = np.zeros((4, len(sensors)))
    for result in results:
        if not isinstance(result, Forecast) or not result.values or (instant := to_instant(result.time)) < since:
            continue
        row, stop = steps.time.searchsorted([instant, instant + spec.horizon * step], "right")
        given = [column[name] for name in result.values]
        future = truth[row:stop, given].T
        bands = np.array([list(table.values()) for table in (result.values, result.low, result.high)], np.float32)
        middle, low, high = bands[..., : stop - row]
        errors = np.abs(middle - future), np.abs(last[row - 1, given, None] - future)
        totals[:, given] += np.nansum([*errors, (low <= future) & (future <= high), ~np.isnan(future)], 2)
    error, last_error, inside, count = totals
    if not count.any():
        return []

    groups = sorted(alike(sensors).items(), key=lambda group: -len(group[1]))
    moving = [(name, members) for name, members in groups if last_error[members].any()]
    scores = []
    if moving:
        ratios = [error[members].sum() / last_error[members].sum() for _, members in moving]
        ratio = float(np.average(ratios, weights=[len(members) for _, members in moving]))
        scores.append(Score("error as a share of the last value's", ratio, 1.0, "last value"))
    for name, members in moving[:_GROUPS_SHOWN]:
        ours, theirs = (float(each[members].sum() / count[members].sum()) for each in (error, last_error))
        scores.append(Score(f"mean error of {name}", ours, theirs, "last value", sensors[members[0]].unit))
    return [*scores, Score(COVERED, float(100 * inside.sum() / count.sum()), unit="%", higher_is_better=True)]
