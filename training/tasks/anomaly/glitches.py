"""The steps that training learns from. One reading of -9999 would stretch a sensor's range until nothing left it."""

from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from edge_runtime.stream.holding import newest
from edge_runtime.stream.steps import Steps
from edge_runtime.times import SECOND, WEEK
from training.core.blackouts import without_blackouts
from training.core.job import Job
from training.tasks.anomaly.survey import LEAST_STEPS, TRACKED

_WILD = 10
"""A glitch lies this many times the range of all the other readings beyond them."""
_FEW = 3
_MOST_TIME = 0.01


@dataclass(frozen=True)
class Mended(Job):
    mended: Steps = field(kw_only=True)
    glitched: list[str] = field(kw_only=True)

    @property
    def steps(self) -> Steps:
        return self.mended


def without_glitches(job: Job) -> Mended:
    """Blackouts go too. Wild readings that are too many for the budget count as habits."""
    sensors = job.history.sensors
    steps, glitched = without_blackouts(job, whole_site=True), list[str]()
    most = max(_FEW, int(job.site.alerts.false_alarms_per_week * len(steps) * job.step * SECOND / WEEK))
    for index, sensor in enumerate(sensors):
        if sensor.kind in TRACKED and (wild := _wild(steps.last[:, index], steps.age[:, index] < job.step, most)).any():
            if not glitched:  # other tasks share the job's steps
                steps = replace(steps, value=steps.value.copy(), last=steps.last.copy())
            glitched.append(sensor.name)
            steps.last[:, [index]] = newest(steps.last[:, [index]], ~wild[:, None], np.array([np.nan]))
            steps.value[wild, index] = np.nan
    return Mended(job.site, job.history, job.step, mended=steps, glitched=glitched)


def _wild(column: NDArray, fresh: NDArray[np.bool_], most: int) -> NDArray[np.bool_]:
    reported, none = column[fresh & ~np.isnan(column)].astype(np.float64), np.zeros(len(column), bool)
    if len(reported) < LEAST_STEPS:
        return none
    most = min(most, max(_FEW, int(_MOST_TIME * len(reported))))
    low, high = np.partition(reported, [most, -1 - most])[[most, -1 - most]]
    # Where all else is one value, any other would be wild. Its own size is then the only yardstick.
    reach = _WILD * (high - low or abs(high) or np.inf)
    wild = (column < low - reach) | (column > high + reach)
    return wild if wild.sum() <= max(_FEW, _MOST_TIME * np.isfinite(column).sum()) else none
