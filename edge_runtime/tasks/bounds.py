"""Values that a sensor cannot pass, such as a negative concentration. Forecasts and estimates keep within them."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from edge_runtime.data.sensors import Sensor

FULL = 100
_NEVER_NEGATIVE_UNITS = {"µg/m³", "μg/m³", "ug/m3", "mg/m³", "mg/m3", "mg/l", "ppm", "ppb", "lx", "lux", "ntu", "hz"}
_NEVER_NEGATIVE = re.compile(r"\b(pm ?[\d ]+|co2?|no2|so2|o3|t?voc|aqi|illuminance|turbidity|wind ?speed|rain(fall)?)$")
_A_SHARE = re.compile(r"\b(humidity|battery|moisture)( level)?$")


def known_bounds(sensors: Sequence[Sensor]) -> NDArray[np.float64]:
    """(2, sensors): the floor and the ceiling that each one's `valid` range, unit or name gives."""
    return np.array([_known(sensor) for sensor in sensors], np.float64).reshape(-1, 2).T


def tightest(first: NDArray, second: NDArray) -> NDArray[np.float64]:
    return np.array([np.maximum(first[0], second[0]), np.minimum(first[1], second[1])])


def keep_within(estimates: NDArray, bounds: NDArray, last: NDArray | float) -> NDArray:
    """A bound that the sensor's `last` reading has broken is none. The floor, the ceiling and `last` broadcast."""
    floor, ceiling = bounds
    above_floor = np.maximum(estimates, np.where(last < floor, -np.inf, floor))
    return np.minimum(above_floor, np.where(last > ceiling, np.inf, ceiling))


def rounded_within(bands: NDArray, quanta: NDArray, bounds: NDArray, last: NDArray) -> NDArray[np.float64]:
    """The value, low and high along the first axis, to a multiple of 1 / `quanta`, and at least that far apart."""
    units = np.rint(keep_within(bands, bounds, last) * quanta)
    units[1] -= units[1] == units[0]
    units[2] += units[2] == units[0]
    return keep_within(units / quanta, bounds, last) + 0.0  # never -0


def _known(sensor: Sensor) -> tuple[float, float]:
    if sensor.angle:
        return -np.inf, np.inf
    floor, ceiling = sensor.valid or (-np.inf, np.inf)
    lowest, _, highest = sensor.usual or (0, 0, 0)
    words = re.sub(r"[\W_]+", " ", sensor.quantity or sensor.name.rpartition("/")[2]).casefold()
    is_share = sensor.unit in ("", "%") and _A_SHARE.search(words)
    never_negative = sensor.unit.casefold() in _NEVER_NEGATIVE_UNITS or _NEVER_NEGATIVE.search(words)
    # A name can mislead. What the history showed, or a user's limit, overrules it.
    if (is_share or never_negative) and lowest >= 0 and (sensor.low is None or sensor.low > 0):
        floor = max(floor, 0)
    if is_share and highest <= FULL and (sensor.high is None or sensor.high < FULL):
        ceiling = min(ceiling, FULL)
    return floor, ceiling
