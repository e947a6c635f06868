"""The one rule for numbers that are no readings, in training and on the gateway.

An *invalid* number is an error code, or lies outside the sensor's `valid` range. The stream turns it into "missing"
before any task sees it, and the engine reports a sensor fault.

A *wild* reading is merely very far from the sensor's others. It may be true, as when a freezer fails, so the gateway
judges it like any other. Training leaves it out, because one such reading would stretch all that counts as normal.
"""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from edge_runtime.data.sensors import Sensor

_LOGGER_CODES = (-200, -999, -999.9, -6999, 6999, -7999, 7999, -9999, 9999, -99999, 99999)
_FULL_REGISTERS = (-32768, -32767, 32767, 65535, -3276.8, 3276.7, 6553.5, -327.68, 327.67, 655.35)
_FULL_LONG_REGISTERS = (-(2**31), 2**31 - 1, 2**32 - 1)
_PROBE_UNPLUGGED = -127
_PROBE_JUST_POWERED = 85
"""The DS18B20 thermometer's two codes, in °C."""
KNOWN_CODES = (*_LOGGER_CODES, *_FULL_REGISTERS, *_FULL_LONG_REGISTERS, _PROBE_UNPLUGGED, _PROBE_JUST_POWERED)

WILD_WIDTHS = 10
"""A wild reading lies this many times the width of a sensor's other readings beyond them."""
_RARE = 0.01
"""On each side, at most this share of a sensor's readings can be wild. More are a habit."""
_LEAST_READINGS = 20
_CELSIUS = ("°C", "C", "degC", "℃")
_NO_THERMOMETER = re.compile(r"hum|feucht|moist|batt|level|power|load|percent|speed")


def error_codes(sensor: Sensor) -> tuple[float, ...]:
    """Those that the user declared, and the known ones that this sensor's history never came near."""
    if sensor.kind not in ("measurement", "counter"):
        return sensor.missing
    if sensor.kind == "counter" or sensor.usual is None:  # it may come to any positive number
        return (*sensor.missing, *(code for code in KNOWN_CODES if code < 0))
    low, _, high = sensor.usual
    return (*sensor.missing, *(code for code in KNOWN_CODES if _is_far(code, low, high, _widths(code, sensor))))


def plain_error_codes(sensor: Sensor, value: NDArray) -> NDArray[np.bool_]:
    """Marks the invalid numbers in a history whose usual range is not known yet, however many they are."""
    invalid = np.isin(value, sensor.missing)
    if sensor.valid:
        invalid |= (value < sensor.valid[0]) | (value > sensor.valid[1])
    suspect = np.isin(value, KNOWN_CODES) & ~invalid
    others = value[~(invalid | suspect | np.isnan(value))]
    if sensor.kind not in ("measurement", "counter") or not suspect.any():
        return invalid
    if not len(others):
        return invalid | (suspect & (value < 0))
    low, high = np.quantile(others, [_RARE, 1 - _RARE]).tolist()
    # A boiler's set point may well be 85 for half of the day, so that code must be wild to be plain.
    widths = {code: WILD_WIDTHS if code == _PROBE_JUST_POWERED else 1 for code in KNOWN_CODES}
    far = [code for code in KNOWN_CODES if _is_far(code, low, high, max(widths[code], _widths(code, sensor)))]
    return invalid | np.isin(value, far)


class Validity:
    """Finds the invalid numbers among readings."""

    def __init__(self, sensors: Sequence[Sensor]) -> None:
        self._codes = [error_codes(sensor) for sensor in sensors]
        self._valid = [sensor.valid or (-np.inf, np.inf) for sensor in sensors]
        spans = np.array([_safe_span(*each) for each in zip(sensors, self._codes, self._valid, strict=True)])
        self.safe_low, self.safe_high = spans.reshape(-1, 2).T.copy()
        """For each sensor, a span around its usual readings in which nothing is invalid. It spares a closer look."""

    def invalid_rows(self, sensor: NDArray[np.int32], value: NDArray[np.float64]) -> list[int]:
        doubtful = np.flatnonzero((value < self.safe_low[sensor]) | (value > self.safe_high[sensor]))
        cells = zip(doubtful.tolist(), sensor[doubtful].tolist(), value[doubtful].tolist(), strict=True)
        return [row for row, index, number in cells if self._is_invalid(index, number)]

    def _is_invalid(self, index: int, number: float) -> bool:
        low, high = self._valid[index]
        return number in self._codes[index] or not low <= number <= high


def wild(value: NDArray) -> NDArray[np.bool_]:
    """Marks the wild cells of (rows, sensors) readings, in which NaN is missing."""
    marks = np.zeros(value.shape, bool)
    for column, marked in zip(value.T, marks.T, strict=True):
        known = column[~np.isnan(column)].astype(np.float64)
        if len(known) >= _LEAST_READINGS:
            rare = max(1, int(_RARE * len(known)))
            low, high = np.partition(known, [rare, -1 - rare])[[rare, -1 - rare]]
            # Where all else is one value, any other would be wild. Its own size is then the only yardstick.
            reach = WILD_WIDTHS * (high - low or abs(high) or np.inf)
            marked[:] = (column < low - reach) | (column > high + reach)
    return marks


def _widths(code: float, sensor: Sensor) -> float:
    """How far from a sensor's usual range a known code must lie to be one."""
    if code != _PROBE_JUST_POWERED or sensor.unit in _CELSIUS:
        return 1
    about = f"{sensor.name} {sensor.quantity}".casefold()
    if sensor.unit or _NO_THERMOMETER.search(about):
        return np.inf
    return 1 if "temp" in about else WILD_WIDTHS


def _is_far(code: float, low: float, high: float, widths: float) -> bool:
    width = max(high - low, 0.1 * max(abs(low), abs(high)), 1e-9)
    return not low - widths * width <= code <= high + widths * width


def _safe_span(sensor: Sensor, codes: Sequence[float], valid: tuple[float, float]) -> tuple[float, float]:
    middle = sensor.usual[1] if sensor.usual else 0.0
    below = max((code for code in codes if code <= middle), default=-np.inf)
    above = min((code for code in codes if code > middle), default=np.inf)
    return max(valid[0], np.nextafter(below, np.inf)), min(valid[1], np.nextafter(above, -np.inf))
