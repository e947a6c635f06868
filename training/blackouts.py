"""Long stretches in which a site measured nothing: it was off, or a wrong clock put one reading far from the rest."""

import numpy as np
from numpy.typing import NDArray

from edge_runtime.current import Current
from edge_runtime.steps import MAX_IDLE_STEPS, Steps
from training.job import Job

_LONGEST_KEPT = 400
"""Steps. No outage that a task rehearses is longer."""


def without_blackouts(job: Job) -> Steps:
    """The job's steps without those stretches, which would otherwise fill the time that is trained on or held out."""
    steps, sensors = job.steps, job.history.sensors
    measured = [n for n, sensor in enumerate(sensors) if sensor.kind == "measurement"]
    if not measured:
        return steps
    current = Current(sensors, measured, job.step)
    blank = np.concatenate([np.isnan(current(steps[row : row + 4096])).all(1) for row in range(0, len(steps), 4096)])
    # A sensor that reports on change is never overdue, so only a far longer silence of the whole site tells.
    dropped = _in_runs(blank, _LONGEST_KEPT) | _in_runs(steps.age.min(1) >= job.step, MAX_IDLE_STEPS // 2)
    return steps[~dropped] if dropped.any() else steps


def _in_runs(marked: NDArray[np.bool_], longer_than: int) -> NDArray[np.bool_]:
    run = np.cumsum(~marked)
    return marked & (np.bincount(run, marked)[run] > longer_than)
