"""Steady climbs and falls. A model that has never seen a freezer fail expects it to cool again, however warm it is."""

import numpy as np
from numpy.typing import NDArray

from edge_runtime.tasks.forecast.spec import LAGS, UNBROKEN

_SPANS = (96, 32, 11)
"""Steps. A slow climb stands out from the noise only over a long span."""
_STRAIGHT = 0.9
"""The share of a span's variance that a line must explain."""
_FRESH_READINGS = 3


def steady_slope(recent: NDArray[np.float32]) -> NDArray[np.float64]:
    """The change per step over the shortest span of `recent` (..., LAGS) that is nearly straight, or NaN."""
    found = np.full(recent.shape[:-1], np.nan)
    for count in (LAGS.index(span) + 1 for span in _SPANS):
        when = np.mean(LAGS[:count]) - np.array(LAGS[:count])
        around = recent[..., :count] - recent[..., :count].mean(-1, np.float64, keepdims=True)
        slope = around @ when / (when @ when)
        found = np.where(slope**2 * (when @ when) > _STRAIGHT * np.square(around).sum(-1), slope, found)
    return found


def runaway(inputs: NDArray[np.float32], bounds: NDArray) -> NDArray[np.float64]:
    """The slope of each sensor that is beyond its `bounds` (2, ..., sensors) and steadily going further, or NaN."""
    outward = (inputs[..., 0] > bounds[1]).astype(int) - (inputs[..., 0] < bounds[0])
    beyond = (outward != 0) & (inputs[..., UNBROKEN] >= _FRESH_READINGS)
    slope = np.full(outward.shape, np.nan)
    if beyond.any():
        slope[beyond] = steady_slope(inputs[beyond])
    return np.where(slope * outward > 0, slope, np.nan)


def follow_runaways(bands: NDArray[np.float32], inputs: NDArray[np.float32], records: NDArray) -> None:
    """Replaces a forecast that turns back, for a sensor on its way to far beyond where it went in training.

    `bands` is (steps, 3, sensors, horizon). The interval grows to hold both the line and the forecast.
    """
    slope = runaway(inputs, records)
    ahead = np.arange(1, bands.shape[3] + 1)
    for row, sensor in np.argwhere(~np.isnan(slope)).tolist():
        middle, low, high = bands[row, :, sensor]
        now = inputs[row, sensor, 0]
        progress = (middle - now) / slope[row, sensor]
        if progress[: 1 + len(ahead) // 4].mean() < 0 or progress[-1] < 0:
            line = now + slope[row, sensor] * ahead
            bands[row, :, sensor] = line, np.minimum(low, line + low - middle), np.maximum(high, line + high - middle)
