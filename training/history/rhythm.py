"""How often a sensor reports, how long its value may be held, and the step that suits a site."""

from collections.abc import Sequence
from statistics import median_low

import numpy as np
from numpy.typing import NDArray

from edge_runtime.data.sensors import Sensor
from edge_runtime.times import SECOND

EVENT_STEP = 60.0
_ROUND_SECONDS = np.array(
    [0.001, 0.01, 0.02, 0.05, 0.1, 0.2, 0.25, 0.5, 1, 2, 3, 5, 10, 15, 20, 30, 60, 120, 180, 300, 600, 900, 1200, 1800]
    + [hours * 3600 for hours in (1, 2, 3, 4, 6, 12, 24, 168)]
)
_LONGEST_STEP = 31 * 86400.0
_JITTER = 0.2
_LEAST_MAX_AGE = 30.0
"""Seconds. A network's hiccup must not count as silence, however fast the sensor is."""


def gaps_of(time: NDArray[np.int64]) -> NDArray[np.float64]:
    gaps = np.diff(time)
    return gaps[gaps > 0] / SECOND


def beat(gaps: NDArray[np.float64]) -> tuple[float, float]:
    """The commonest gap, and the share of gaps that are near it."""
    if not len(gaps):
        return 0.0, 0.0
    gaps = np.sort(gaps[:: 1 + len(gaps) // 100_000])
    candidates = gaps[(len(gaps) * np.array([0.5, 0.1, 0.3, 0.7, 0.9])).astype(int)]
    low = gaps.searchsorted(candidates * (1 - _JITTER))
    high = gaps.searchsorted(candidates * (1 + _JITTER), "right")
    best = int(np.argmax(high - low))
    near = gaps[low[best] : high[best]]
    period = float(near[len(near) // 2])
    if (near == period).mean() < 0.9:
        rounded = _ROUND_SECONDS[np.abs(np.log(_ROUND_SECONDS / period)).argmin()]
        period = float(rounded) if abs(rounded / period - 1) < 0.05 else float(f"{period:.3g}")
    return max(period, 0.001), len(near) / len(gaps)


def period_of(
    time: NDArray[np.int64], value: NDArray[np.float64], discrete: bool, rows: NDArray | None
) -> float | None:
    """From the times of a sensor's reports, its known values, and the times of its cells in a wide table."""
    gaps = gaps_of(time)
    period, share = beat(gaps)
    if rows is not None and len(time):
        row_period, row_share = beat(gaps_of(rows))
        filled = len(time) / (rows.searchsorted(time[-1], "right") - rows.searchsorted(time[0]))
        every_row = len(time) == len(rows) or (len(time) > 2 and filled > 0.6)
        if row_share >= 0.5 and every_row:
            return row_period
    if len(value) < 4 or len(gaps) < 3 or (len(gaps) < 10 and share < 0.75):
        return None
    changes = np.abs(np.diff(value))
    if discrete:  # a motion sensor's on and off can keep a beat too, but a heartbeat repeats its value
        return period if share >= 0.9 and (changes == 0).mean() >= 0.5 else None
    if share < 0.95 and changes.all() and (changes < 1.5 * changes.min()).mean() > 0.2:
        return None  # it often moves by its finest step, yet never by none: repeats are not sent
    beats = gaps / period
    on_beat = (np.abs(beats - np.rint(beats)) < _JITTER) & (beats > 0.5)
    return period if (share >= 0.6 and (beats < 0.5).mean() < 0.2) or (share >= 0.3 and on_beat.mean() >= 0.9) else None


def max_age_of(period: float, unexplained_gaps: NDArray[np.float64]) -> float:
    """Long enough for two lost reports in a row, and for twice the longest of the sensor's everyday gaps."""
    everyday = unexplained_gaps[unexplained_gaps <= max(30 * period, 4 * _LEAST_MAX_AGE)]
    longest = float(np.quantile(everyday, 0.999, method="lower")) if len(everyday) else 0.0
    return float(f"{max(3.5 * period, 2 * longest, _LEAST_MAX_AGE):.6g}")


def step_of(sensors: Sequence[Sensor], paces: dict[str, float]) -> float:
    """`paces` has the median gap of each sensor that reported."""
    heard = [sensor for sensor in sensors if sensor.name in paces] or [each for each in sensors if each.period]
    periods = [sensor.period for sensor in heard if sensor.period]
    if periods and 2 * len(periods) >= len(heard):
        return min(float(median_low(periods)), _LONGEST_STEP)
    measured = [paces[sensor.name] for sensor in heard if sensor.kind in ("measurement", "counter")]
    if not measured or 2 * len(measured) < len(heard):
        return EVENT_STEP
    pace = median_low(measured) if len(measured) == len(heard) else min(median_low(measured), EVENT_STEP)
    return float(_ROUND_SECONDS[max(0, int(_ROUND_SECONDS.searchsorted(1.1 * pace)) - 1)])
