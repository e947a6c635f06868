"""Arithmetic for sensors that read an angle, where 359° and 1° are two degrees apart."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from edge_runtime.data.sensors import Sensor


def full_turns(sensors: Sequence[Sensor]) -> NDArray[np.float64]:
    """Each sensor's full turn in its own unit, or 0 for one that reads no angle."""
    return np.array([(2 * np.pi if sensor.unit == "rad" else 360.0) * sensor.angle for sensor in sensors])


def shorter_way(difference: NDArray, turns: NDArray) -> NDArray:
    """Differences, with sensors on the last axis, each taken the shorter way round. `turns` are from `full_turns`."""
    if not turns.any():
        return difference
    laps = np.round(difference / np.where(turns > 0, turns, np.inf))
    return (difference - laps * turns).astype(difference.dtype)


def on_the_dial(value: NDArray, turns: NDArray, lowest: NDArray | float = 0.0) -> NDArray:
    """Values, with sensors on the last axis, brought to between `lowest` and one turn above it."""
    middle = lowest + turns / 2
    return np.where(turns > 0, middle + shorter_way(value - middle, turns), value).astype(value.dtype)
