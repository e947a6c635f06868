"""Readings beside what the model expected of them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edge_runtime.stream.steps import Steps


@dataclass(slots=True)
class Comparison:
    """Steps of one block. Unless noted, arrays are (rows, members) in standard units, with NaN for a silent sensor."""

    steps: Steps
    is_repeat: bool
    """An earlier engine has judged these steps and learned from them. They only fill windows."""
    restarts: NDArray[np.bool_]
    """(rows,): the step does not follow on the one before."""
    clock: NDArray[np.int64]
    """(rows,): the local time of the week."""
    machine: NDArray[np.int8]
    """(rows, all sensors): a `gate.Machine` state."""
    reading: NDArray[np.float32]
    change: NDArray[np.float32]
    """Since the step before."""
    baseline: NDArray[np.float64]
    unshared: NDArray[np.float64]
    """(members,): the slow level, and the part of it that the neighbours do not share."""
    tolerance: NDArray[np.float64]
    """(members,): 1, or more while the baseline is uncertain."""
    profile: NDArray[np.float32]
    """What the time of day adds to the baseline."""
    departure: NDArray[np.float32]
    """The reading less its baseline and its profile."""
    estimate: NDArray[np.float32]
    spread: NDArray[np.float32]
    """The departure that the neighbours suggest, and its standard deviation. They never see the sensor's own past."""
    surprise: NDArray[np.float32]
    """The change less what the sensor's own past, its neighbours and the clock predicted, in standard deviations."""
    step_spread: NDArray[np.float32]
    own_change: NDArray[np.float32]
    estimated_change: NDArray[np.float32]
    shared_change: NDArray[np.float32]
    unrest: NDArray[np.float32]
    """The changes of `departure` and of `estimate`, the median change of the sensor's peers, and that of its size."""
    rounding: NDArray[np.float64] | None
    """The step between a sensor's readings, where that is coarser than in training. None if no sensor's is."""
    stillness: NDArray[np.float64]
    """How long the sensor has kept its value, where 1 is too long."""
    wakes: NDArray[np.bool_]
    """It has just left a value that it had kept for suspiciously long."""

    @property
    def residual(self) -> NDArray[np.float32]:
        return self.departure - self.estimate

    @property
    def offset(self) -> NDArray[np.float64]:
        """The residual against the relation that was trained, as if no baseline had ever moved."""
        return self.residual + self.unshared


@dataclass(frozen=True)
class Expected:
    """What each sensor should read. Arrays are (rows, all sensors) in the sensors' own units, and NaN where unknown."""

    time: NDArray[np.int64]
    value: NDArray[np.float32]
    spread: NDArray[np.float32]
    """The standard deviation of a healthy reading around `value`."""
