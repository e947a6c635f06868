"""Finds holes in the readings that nothing has announced, as when a bridge dies and takes every sensor with it.

A sensor that reports on change is never overdue, so its last value would be held through the hole, and its first new
one taken for a jump. A whole site is seldom quiet for long, though.

It fails on a site with under three measurements, and on one that was often as quiet in training.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from edge_runtime.data.sensors import Sensor
from edge_runtime.stream.running import Latest
from edge_runtime.stream.steps import Steps
from edge_runtime.times import NEVER, SECOND


def measurements_of(sensors: Sequence[Sensor]) -> list[int]:
    return [index for index, sensor in enumerate(sensors) if sensor.kind == "measurement"]


class Holes:
    """A hole begins when no measurement has reported for longer than `longest_quiet` seconds."""

    def __init__(self, sensors: Sequence[Sensor], longest_quiet: float | None, step: int) -> None:
        self.measurements = measurements_of(sensors)
        self.longest_quiet = longest_quiet
        self._step = step
        self._time = -NEVER
        self._deaf = Latest(1)
        self._in_a_hole = Latest(1)

    def push(self, steps: Steps) -> Steps:
        """The steps, with each measurement missing from a hole until its next report."""
        if self.longest_quiet is None:
            return steps
        time = steps.time
        age = steps.age[:, self.measurements]
        restarts = np.diff(time, prepend=self._time) != self._step
        self._time = int(time[-1])
        # Time that the gateway did not hear is marked as such already.
        deaf = restarts | steps.unheard[:, self.measurements].any(axis=1)
        quiet = np.minimum(age.min(axis=1), self._deaf.since(time, deaf[:, None])[:, 0] / SECOND)
        in_a_hole = quiet > self.longest_quiet
        stale = age > self._in_a_hole.since(time, in_a_hole[:, None]) / SECOND
        if not stale.any():
            return steps
        value = steps.value.copy()
        value[:, self.measurements] = np.where(stale, np.nan, value[:, self.measurements])
        return replace(steps, value=value)
