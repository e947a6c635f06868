"""Which numbers a measurement can take: whether it is an angle, its quantity's range, and its error codes."""

import re

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from edge_runtime.data.angles import full_turns
from edge_runtime.data.sensors import Sensor
from edge_runtime.data.validity import KNOWN_CODES, WILD_WIDTHS
from training.config.site import SensorSettings

_ANGLE_NAME = re.compile(r"direction|bearing|heading|azimuth|angle|yaw|richtung|(?<![a-z])w?(ind)?dir(?![a-z])")
_ANGLE_UNITS = ("", "°", "deg", "degrees", "rad")
_LEAST_CROSSINGS = 10
_PH_NAME = re.compile(r"(?<![a-z])ph(?![a-z0-9]|[ _][a-c1-3](?![a-z0-9]))")
"""`ph_a` and `ph1` are the phases of a power supply."""
_PH_RANGE = 0.0, 14.0
_MOSTLY = 0.9
_LIKE_A_CODE = re.compile(r"-[1-9]00+|-?99+(\.9+)?|-888+")
_LEAST_OTHERS = 3
"""Different values. A set point has fewer."""


def with_possible_values(sensor: Sensor, given: SensorSettings, value: NDArray[np.float64]) -> Sensor:
    """`value` holds its valid readings in time order. What the user gave stands."""
    if sensor.kind != "measurement" or len(value) < 2:
        return sensor
    about = f"{sensor.name} {sensor.quantity}".casefold().strip()
    angle = _is_angle(sensor, about, value) if given.angle is None else given.angle
    return replace(sensor, angle=angle, valid=sensor.valid or _physical_range(sensor, about, value))


def unlisted_codes(sensor: Sensor, value: NDArray[np.float64]) -> tuple[float, ...]:
    """A logger's own numbers for "no data", such as -200 or 999: round, and alone at one end of the readings."""
    if sensor.kind not in ("measurement", "counter") or np.isnan(value).all():
        return ()
    ends = [end for end in {np.nanmin(value), np.nanmax(value)} if _LIKE_A_CODE.fullmatch(f"{end:.10g}")]
    others = value[~np.isin(value, [*ends, *KNOWN_CODES]) & ~np.isnan(value)] if ends else value[:0]
    if len(np.unique(others)) < _LEAST_OTHERS:
        return ()
    low = others.min()
    high = others.max()
    width = max(high - low, 0.1 * abs(high))
    codes = []
    for end in sorted(ends):
        gap = max(low - end, end - high)
        is_repeated = np.count_nonzero(value == end) > 1
        is_only_negative = end < 0 <= low
        if gap > (1 if is_repeated else WILD_WIDTHS) * width or is_only_negative:
            codes.append(float(end))
    return tuple(codes)


def _is_angle(sensor: Sensor, about: str, value: NDArray[np.float64]) -> bool:
    """It stays within one turn, and either its name says so or it often crosses from one end to the other."""
    turn = float(full_turns([replace(sensor, angle=True)])[0])
    low, high = np.quantile(value, [0.001, 0.999]).tolist()
    from_zero = low >= 0 and high <= turn * 1.001
    around_zero = low >= -turn / 2 * 1.001 and high <= turn / 2 * 1.001
    if sensor.unit not in _ANGLE_UNITS or not (from_zero or around_zero):
        return False
    if _ANGLE_NAME.search(about):
        return bool(high - low > turn / 4 or sensor.unit)
    jumps = np.abs(np.diff(value)) / turn
    crossings = np.count_nonzero(jumps > 0.9)
    halfway = np.count_nonzero((jumps > 0.4) & (jumps < 0.6))
    # A load that switches between 0 and 350 W crosses too, but is rarely found in between.
    all_round = np.histogram(value % turn, 12, (0, turn))[0].min() > 0.005 * len(value)
    return bool(crossings >= _LEAST_CROSSINGS and crossings >= 2 * halfway and all_round)


def _physical_range(sensor: Sensor, about: str, value: NDArray[np.float64]) -> tuple[float, float] | None:
    """Only where the readings bear the name out."""
    named = sensor.unit == "pH" or (not sensor.unit and _PH_NAME.search(about))
    within = np.mean((value > _PH_RANGE[0]) & (value < _PH_RANGE[1]))
    return _PH_RANGE if named and within >= _MOSTLY else None
