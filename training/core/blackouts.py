"""Long stretches in which a site measured nothing: it was off, or a wrong clock put one reading far from the rest."""

import numpy as np
from numpy.typing import NDArray

from edge_runtime.stream.current import Current
from edge_runtime.stream.step_grid import MAX_IDLE_STEPS
from edge_runtime.stream.steps import Steps
from training.core.job import Job

_LONGEST_KEPT = 400
"""Steps. No outage that a task rehearses is longer."""


def without_blackouts(job: Job, whole_site: bool = False) -> Steps:
    """The job's steps without those stretches, which would otherwise fill the time that is trained on or held out."""
    dropped = blackouts(job, whole_site)
    return job.steps[~dropped] if dropped.any() else job.steps


def blackouts(job: Job, whole_site: bool = False) -> NDArray[np.bool_]:
    """Marks their steps. With `whole_site`, a stretch counts only while the other sensors are silent too."""
    steps = job.steps
    sensors = job.history.sensors
    measured = [n for n, sensor in enumerate(sensors) if sensor.kind == "measurement"]
    if not measured:
        return np.zeros(len(steps), bool)
    current = Current(sensors, measured, job.step)
    blank = np.concatenate([np.isnan(current(steps[row : row + 4096])).all(1) for row in range(0, len(steps), 4096)])
    silent = steps.age.min(1) >= job.step
    # A sensor that reports on change is never overdue, so only a far longer silence of the whole site tells.
    return _in_runs(blank & silent if whole_site else blank, _LONGEST_KEPT) | _in_runs(silent, MAX_IDLE_STEPS // 2)


def _in_runs(marked: NDArray[np.bool_], longer_than: int) -> NDArray[np.bool_]:
    run = np.cumsum(~marked)
    return marked & (np.bincount(run, marked)[run] > longer_than)
