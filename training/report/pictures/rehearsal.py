"""Stages made-up trouble at the end of a history, and replays one task on it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from edge_runtime.data.history import History
from edge_runtime.tasks.results import Result
from edge_runtime.times import micros
from training.core.replay import results_of
from training.report.recent import tail, with_only
from training.scoring.evaluation import Evaluation

_MANY_SENSORS = 40
"""From this many, the trials run at once: they seldom meet, and a longer replay would cost seconds."""


@dataclass(frozen=True)
class Trial:
    sensor: int
    start: int
    end: int
    rows: NDArray[np.intp]
    """The sensor's readings in that time."""


class Rehearsal:
    def __init__(self, evaluation: Evaluation, sensors: Sequence[int], trials: int, steps: int, warming: int) -> None:
        self._bundle, whole = evaluation.bundle, evaluation.job.history
        self.step = step = micros(self._bundle.manifest.step)
        turns = 1 if len(whole.sensors) >= _MANY_SENSORS else trials
        self.truth = tail(whole, whole.end - (warming + turns * steps) * step)
        readings = self.truth.readings
        self.staged = History(whole.sensors, replace(readings, value=readings.value.copy()))
        self.trials: list[Trial] = []
        counts = np.bincount(readings.sensor[~np.isnan(readings.value)], minlength=len(whole.sensors))[list(sensors)]
        lively = [sensor for sensor, count in zip(sensors, counts, strict=True) if count >= 0.8 * counts.max()]
        for number in range(trials if lively else 0):
            sensor, end = lively[number * len(lively) // trials], whole.end - number % turns * steps * step
            start = end - steps * step
            rows = np.flatnonzero((readings.sensor == sensor) & (readings.time > start) & (readings.time <= end))
            taken = any((trial.sensor, trial.end) == (sensor, end) for trial in self.trials)
            if start >= self.truth.start + warming // 2 * step and len(rows) >= 8 and not taken:
                self.trials.append(Trial(sensor, start, end, rows))

    def replay(self, task: str) -> list[Result]:
        return results_of(with_only(self._bundle, task), self.staged) if self.trials else []
