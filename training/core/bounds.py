"""The bounds that a history shows. `edge_runtime.tasks.bounds` has those that a sensor's unit or name gives."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from edge_runtime.data.sensors import Sensor
from edge_runtime.tasks.bounds import FULL

_RESTING = 0.005
"""The share of readings that a sensor must spend exactly on a bound."""


def learned_bounds(value: NDArray, sensors: Sequence[Sensor]) -> NDArray[np.float32]:
    """(2, sensors): each one's floor and ceiling, from (steps, sensors) readings with no wild ones.

    Only 0 and 100 are trusted as bounds: a mild autumn says nothing of how cold winter gets.
    """
    found = [_bounds(column[~np.isnan(column)], sensor) for column, sensor in zip(value.T, sensors, strict=True)]
    return np.array(found, np.float32).reshape(-1, 2).T


def _bounds(readings: NDArray, sensor: Sensor) -> tuple[float, float]:
    if sensor.angle or not len(readings):
        return -np.inf, np.inf
    rests_on_zero = readings.min() == 0 and np.mean(readings == 0) > _RESTING
    rests_on_full = readings.max() == FULL and np.mean(readings == FULL) > _RESTING
    # A user's limit at or beyond a bound says that the sensor can get there.
    has_floor = (rests_on_zero or _piles_up_above_zero(readings, sensor)) and (sensor.low is None or sensor.low > 0)
    has_ceiling = rests_on_full and (sensor.high is None or sensor.high < FULL)
    return 0 if has_floor else -np.inf, FULL if has_ceiling else np.inf


def _piles_up_above_zero(readings: NDArray, sensor: Sensor) -> bool:
    """As dust does: often near zero, never below it, and with a long tail upward."""
    is_thermometer = "temp" in f"{sensor.name} {sensor.quantity}".casefold() or sensor.unit.startswith("°")
    spread = readings.std()
    is_skewed = np.median(readings) < readings.mean() - 0.1 * spread
    return bool(not is_thermometer and 0 <= readings.min() < 0.5 * spread and is_skewed)
