"""Estimates for silent sensors: in made-up outages, where the truth is known, and in the history's own gaps."""

from collections.abc import Iterator, Sequence
from typing import cast

import numpy as np

from edge_runtime.tasks.fill import FillResult
from edge_runtime.tasks.fill.spec import Spec
from edge_runtime.times import micros, to_instant
from training.report.drawing import MEASURED, MODEL, MOST_POINTS, Figure, Json, Pen, Picture, unit_axis
from training.report.pictures import Compared
from training.report.pictures.staging import Staging
from training.scoring.evaluation import Evaluation

_EXAMPLES = 4
_STEPS = 72
_WARMING_STEPS = 48
_LOOKED_THROUGH = 5000
_DOTTED = {"line": {"color": MEASURED, "width": 1.4, "dash": "2px,3px"}}


def pictures(compared: Compared, pen: Pen) -> Iterator[Picture]:
    subject = compared[0][1]
    caption = "What the gateway would have published while a sensor was silent. In a test, real readings were hidden."
    yield Picture("Filled gaps", caption, [*_tests(subject, pen), *_real_gaps(subject, pen)])


def _tests(evaluation: Evaluation, pen: Pen) -> Iterator[Figure]:
    sensors = evaluation.bundle.manifest.sensors
    measured = sorted({n for n in evaluation.bundle.spec("fill", Spec).members if sensors[n].kind == "measurement"})
    staging = Staging(evaluation, measured, _EXAMPLES, _STEPS, _WARMING_STEPS)
    hidden = [span.rows[len(span.rows) // 3 : -len(span.rows) // 6] for span in staging.spans]
    for rows in hidden:
        staging.staged.readings.value[rows] = np.nan
    results = cast(list[FillResult], staging.replay("fill"))
    for span in staging.spans:
        sensor = sensors[span.sensor]
        own = [
            each for each in results if sensor.name in each.values and span.start < to_instant(each.time) <= span.end
        ]
        data = [
            pen.readings("Hidden", staging.truth.between(span.start, span.end), span.sensor) | _DOTTED,
            pen.readings("Measured", staging.staged.between(span.start, span.end), span.sensor),
        ]
        if own:
            yield Figure(f"Test: {sensor.name}", data + _estimates(sensor.name, own, pen), {"yaxis": unit_axis(sensor)})


def _real_gaps(evaluation: Evaluation, pen: Pen) -> Iterator[Figure]:
    """The longest of each of the sensors that had the longest."""
    history = evaluation.job.history
    step = micros(evaluation.bundle.manifest.step)
    running: dict[str, list[FillResult]] = {}
    longest: dict[str, list[FillResult]] = {}
    results = cast(list[FillResult], evaluation.results["fill"][-_LOOKED_THROUGH:])
    time = np.array([to_instant(result.time) for result in results], np.int64)
    apart = np.diff(time, prepend=time[:1])
    unbroken = apart <= (apart[1:].min() if len(apart) > 1 else step)  # the results may be a sample
    for result, follows in zip(results, unbroken.tolist(), strict=True):
        running = {name: running.get(name, []) if follows else [] for name in result.values}
        for name, run in running.items():
            run.append(result)
            longest[name] = max(longest.get(name, []), run, key=len)
    position = {sensor.name: index for index, sensor in enumerate(history.sensors)}
    for name, run in sorted(longest.items(), key=lambda item: -len(item[1]))[:_EXAMPLES]:
        first = to_instant(run[0].time)
        last = to_instant(run[-1].time)
        margin = max(24 * step, (last - first) // 2)
        around = pen.readings("Measured", history.between(first - margin, last + margin), position[name])
        data = [around, *_estimates(name, run[:: 1 + len(run) // MOST_POINTS], pen)]
        yield Figure(f"Real gap: {name}", data, {"yaxis": unit_axis(history.sensors[position[name]])})


def _estimates(name: str, results: Sequence[FillResult], pen: Pen) -> list[Json]:
    time = [to_instant(result.time) for result in results]
    value, low, high = ([getattr(each, field)[name] for each in results] for field in ("values", "low", "high"))
    estimate = pen.line("Estimate", time, value, MODEL) | ({"mode": "lines+markers"} if len(time) < 6 else {})
    return [estimate, pen.band("90% interval", time, low, high, MODEL)]
