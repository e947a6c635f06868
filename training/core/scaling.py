"""The one scaler: each sensor's centre, scale and resolution, unmoved by wild readings."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edge_runtime.data.validity import wild

_FLOAT32_STEP = 1e-6
"""Of a reading's size. Graphs cannot tell finer differences."""


def without_wild(value: NDArray) -> NDArray:
    """(rows, sensors) readings with NaN in place of the wild ones."""
    return np.where(wild(value), np.nan, value)


@dataclass(frozen=True)
class Scaler:
    """Each array has an entry for each sensor, in the sensor's unit."""

    centre: NDArray[np.float64]
    """The mean; 0 for a sensor that was never heard."""
    scale: NDArray[np.float64]
    """The standard deviation, but never less than the resolution."""
    resolution: NDArray[np.float64]
    """The smallest change that the sensor reports. For one that never changed, its last decimal place."""

    @classmethod
    def fit(cls, value: NDArray) -> "Scaler":
        """`value` is (rows, sensors) in time order, with NaN for missing."""
        columns = [_fit(column[np.isfinite(column)].astype(np.float64)) for column in without_wild(value).T]
        return cls(*np.array(columns).reshape(-1, 3).T)

    def standard(self, value: NDArray) -> NDArray[np.float32]:
        return ((value - self.centre) / self.scale).astype(np.float32)

    def raw(self, standard: NDArray) -> NDArray[np.float64]:
        return self.centre + self.scale * standard


def _fit(readings: NDArray[np.float64]) -> tuple[float, float, float]:
    if not len(readings):
        return 0.0, 1.0, 1.0
    centre = float(readings.mean())
    changes = np.abs(np.diff(readings))
    if changes.any():
        resolution = float(np.quantile(changes[changes > 0], 0.02))
    else:
        decimals = np.format_float_positional(np.float32(readings[0]), trim="-").partition(".")[2]
        resolution = 10.0 ** -len(decimals)
    resolution = max(resolution, _FLOAT32_STEP * abs(centre), 1e-30)
    return centre, max(float(readings.std()), resolution), resolution
