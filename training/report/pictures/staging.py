"""Stages made-up trouble at the end of a history, and replays one task on it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import cycle

import numpy as np
from numpy.typing import NDArray

from edge_runtime.data.history import History
from edge_runtime.tasks.results import Result
from edge_runtime.times import micros
from training.core.replay import results_of
from training.report.pictures.choosing import of_every_kind
from training.report.recent import tail, with_only
from training.scoring.evaluation import Evaluation

_LEAST_READINGS = 8
_MANY_SENSORS = 40
"""From this many, the spans run at once: they seldom meet, and a longer replay would cost seconds."""


@dataclass(frozen=True)
class StagedSpan:
    """Where one piece of made-up trouble goes."""

    sensor: int
    start: int
    end: int
    rows: NDArray[np.intp]
    """The sensor's readings in that time."""


class Staging:
    """The end of a history twice: `truth` as it was, and `staged` for the caller to change in its `spans`."""

    def __init__(self, evaluation: Evaluation, sensors: Sequence[int], count: int, steps: int, warming: int) -> None:
        whole = evaluation.job.history
        self._bundle = evaluation.bundle
        self.step = step = micros(self._bundle.manifest.step)
        turns = 1 if len(whole.sensors) >= _MANY_SENSORS else count
        self.truth = tail(whole, whole.end - (warming + turns * steps) * step)
        readings = self.truth.readings
        self.staged = History(whole.sensors, replace(readings, value=readings.value.copy()))
        self.spans: list[StagedSpan] = []
        counts = np.bincount(readings.sensor[~np.isnan(readings.value)], minlength=len(whole.sensors))[list(sensors)]
        reporting = [sensor for sensor, heard in zip(sensors, counts, strict=True) if heard >= 0.8 * counts.max()]
        for number, sensor in zip(range(count), cycle(of_every_kind(whole.sensors, reporting))):
            end = whole.end - number % turns * steps * step
            start = end - steps * step
            rows = np.flatnonzero((readings.sensor == sensor) & (readings.time > start) & (readings.time <= end))
            is_taken = any((span.sensor, span.end) == (sensor, end) for span in self.spans)
            if start >= self.truth.start + warming // 2 * step and len(rows) >= _LEAST_READINGS and not is_taken:
                self.spans.append(StagedSpan(sensor, start, end, rows))

    def replay(self, task: str) -> list[Result]:
        return results_of(with_only(self._bundle, task), self.staged) if self.spans else []
