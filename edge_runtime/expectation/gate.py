"""Whether each machine runs."""

from collections.abc import Sequence
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from edge_runtime.expectation.spec import RunSensor
from edge_runtime.stream.running import Latest
from edge_runtime.stream.steps import Steps
from edge_runtime.times import micros


class Machine(IntEnum):
    """What a run sensor tells."""

    RUNS = 0
    SETTLES = 1
    STANDS = 2
    UNKNOWN = 3


class Gate:
    """Follows the run sensors."""

    def __init__(self, run_sensors: Sequence[RunSensor], sensors: int) -> None:
        self._sensor = np.array([each.sensor for each in run_sensors], np.intp)
        self._above = np.array([each.above for each in run_sensors], np.float32)
        self._settle = np.array([micros(each.settle) for each in run_sensors], np.int64)
        self._stopped = Latest(len(run_sensors))
        self._machine_of = np.full(sensors, len(run_sensors))
        for number, each in enumerate(run_sensors):
            self._machine_of[each.sensors] = number

    def states(self, steps: Steps, restarts: NDArray[np.bool_]) -> NDArray[np.int8]:
        """(rows, sensors): the `Machine` state of each sensor's machine. A sensor that is on none always runs."""
        if not len(self._sensor):
            return np.zeros(steps.value.shape, np.int8)
        reading = steps.value[:, self._sensor]
        stands = ~(reading > self._above)
        settles = self._stopped.since(steps.time, stands | restarts[:, None]) <= self._settle
        conditions = [np.isnan(reading), stands, settles]
        state = np.select(conditions, [Machine.UNKNOWN, Machine.STANDS, Machine.SETTLES], Machine.RUNS)
        return np.pad(state.astype(np.int8), ((0, 0), (0, 1)))[:, self._machine_of]
