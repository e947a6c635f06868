"""Sensor faults: those found in the history, and made-up ones, to show what each kind looks like and is called."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import cast

import numpy as np

from edge_runtime.tasks.faults.result import FaultResult
from edge_runtime.tasks.faults.spec import WINDOW, Spec
from edge_runtime.teaching.examples import NORMAL
from edge_runtime.times import micros, to_instant
from training.report.drawing import QUIET, Figure, Pen, Picture, unit_axis
from training.report.pictures import Compared
from training.report.pictures.staging import Staging
from training.scoring.evaluation import Evaluation
from training.tasks.faults.shapes import BUILT_IN_SHAPES

_FOUND_SHOWN = 6
_SIZE = 10
"""As in the task's score: this many times the sensor's usual change per step."""


@dataclass
class _Flag:
    sensor: str
    start: int
    end: int
    labels: list[str] = field(default_factory=list)


def pictures(compared: Compared, pen: Pen) -> Iterator[Picture]:
    subject = compared[0][1]
    caption = "Shaded is the time in which the sensor was flagged. In a test, a fault was added to real readings."
    yield Picture("Sensor faults", caption, [*_found(subject, pen), *_tests(subject, pen)])


def _flags(results: Sequence[FaultResult], end: int) -> list[_Flag]:
    flags: list[_Flag] = []
    running: dict[str, _Flag] = {}
    for result in results:
        if result.label != NORMAL and not result.reason:
            if result.sensor not in running:
                flags.append(running.setdefault(result.sensor, _Flag(result.sensor, to_instant(result.time), end)))
            running[result.sensor].labels.append(result.label)
        elif flag := running.pop(result.sensor, None):
            flag.end = to_instant(result.time)
    return flags


def _found(evaluation: Evaluation, pen: Pen) -> Iterator[Figure]:
    history = evaluation.job.history
    margin = WINDOW * micros(evaluation.bundle.manifest.step)
    position = {sensor.name: index for index, sensor in enumerate(history.sensors)}
    flags = _flags(cast(list[FaultResult], evaluation.results["faults"]), history.end)
    for flag in sorted(flags, key=lambda flag: flag.start - flag.end)[:_FOUND_SHOWN]:
        index = position[flag.sensor]
        label = Counter(flag.labels).most_common(1)[0][0]
        line = pen.readings("Measured", history.between(flag.start - margin, flag.end + margin // 2), index)
        layout = {
            "shapes": pen.shading("Flagged", [(flag.start, flag.end)]),
            "yaxis": unit_axis(history.sensors[index]),
        }
        yield Figure(f"Found: {label} in {flag.sensor}", [line], layout | {"showlegend": True})


def _tests(evaluation: Evaluation, pen: Pen) -> Iterator[Figure]:
    sensors = evaluation.bundle.manifest.sensors
    rng = np.random.default_rng(0)
    watched = [each.sensor for each in evaluation.bundle.spec("faults", Spec).watched]
    staging = Staging(evaluation, watched, len(BUILT_IN_SHAPES), WINDOW, WINDOW // 2)
    readings = staging.staged.readings
    tests = list(zip(staging.spans, BUILT_IN_SHAPES, strict=False))
    for span, kind in tests:
        changes = np.nan_to_num(np.diff(staging.truth.readings.value[readings.sensor == span.sensor]))
        shape = BUILT_IN_SHAPES[kind](rng, 1)[0]
        position = -((span.start - readings.time[span.rows]) // staging.step)
        readings.value[span.rows] += _SIZE * np.sqrt(np.mean(changes**2)) * shape[position]
    results = cast(list[FaultResult], staging.replay("faults"))
    for span, kind in tests:
        sensor = sensors[span.sensor]
        own = [each for each in results if each.sensor == sensor.name and to_instant(each.time) <= span.end]
        said = own[-1].label if own else NORMAL
        flagged = [(max(flag.start, span.start), flag.end) for flag in _flags(own, span.end) if flag.end > span.start]
        data = [
            pen.readings("As measured", staging.truth.between(span.start, span.end), span.sensor, QUIET),
            pen.readings("With the fault", staging.staged.between(span.start, span.end), span.sensor),
        ]
        outcome = "missed" if said == NORMAL else "named right" if said == kind else f"called {said}"
        layout = {"shapes": pen.shading("Flagged", flagged), "yaxis": unit_axis(sensor)}
        yield Figure(f"Test: {kind} in {sensor.name}, {outcome}", data, layout)
