"""A reading as a person would say it: a state as a word, and a number at its sensor's own precision."""

import re

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edge_runtime.data.sensors import Sensor
from edge_runtime.data.values import LARGEST_VALUE

_OFF_AND_ON = {
    **dict.fromkeys(("door", "window", "gate", "opening"), ("closed", "open")),
    **dict.fromkeys(("motion", "occupancy", "presence", "pir", "smoke", "gas"), ("clear", "detected")),
    **dict.fromkeys(("leak", "moisture", "flood"), ("dry", "wet")),
    "running": ("stopped", "running"),
}
_MOST_OWN_DECIMALS = 3
"""A reading with more was not rounded by its device, so its last digits are noise."""
_SIGNIFICANT_DIGITS = 4
_MOST_DECIMALS = 12


def value_names(sensor: Sensor) -> tuple[str, ...]:
    """What 0, 1 and so on mean. Empty for a sensor whose readings are numbers."""
    if sensor.kind != "state":
        return sensor.categories
    last_word = "".join(re.findall(r"[a-z]+", (sensor.quantity or sensor.name).lower())[-1:])
    # Zigbee's `contact` is true for closed. Only its inverse is known to mean open.
    is_inverted_contact = last_word == "contact" and sensor.source and sensor.source.invert
    if is_inverted_contact or (sensor.role and sensor.role.sense == "contact"):
        return _OFF_AND_ON["door"]
    return _OFF_AND_ON.get(last_word, ("off", "on"))


def decimals(readings: ArrayLike) -> NDArray[np.int64]:
    """How many to show for each sensor. `readings` is (rows, sensors), and may hold NaN."""
    given = np.nan_to_num(np.asarray(readings, float).clip(-LARGEST_VALUE, LARGEST_VALUE).astype(np.float32))
    largest = np.abs(given).max(axis=0, initial=0)
    significant = _SIGNIFICANT_DIGITS - 1 - np.floor(np.log10(np.where(largest > 0, largest, 1)))
    found = significant.clip(0, _MOST_DECIMALS).astype(np.int64)
    for places in range(_MOST_OWN_DECIMALS, -1, -1):
        found[(given.astype(np.float64).round(places).astype(np.float32) == given).all(axis=0)] = places
    return found


def rounded(reading: float) -> float:
    """One reading by itself, with no digit that is noise."""
    return round(reading, int(decimals([[reading]])[0]))
