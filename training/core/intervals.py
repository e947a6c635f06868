"""The one interval calibration: split conformal, with a factor for each sensor and one for each side and distance."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from edge_runtime.tasks.adaptation import COVERAGE

_ENOUGH_CELLS = 30
_WORST = 10
"""Times its interval's reach. A larger miss says no more about a sensor's other readings."""


@dataclass(frozen=True)
class Misses:
    """Held-out readings against their estimates, with an entry for each."""

    sensor: NDArray[np.intp]
    error: NDArray
    """The reading less the estimate."""
    below: NDArray
    above: NDArray
    """How far the model's own interval reaches from the estimate."""
    nearness: NDArray
    """(cells, distances): shares in a few fixed distances, such as steps ahead or steps into a gap."""


@dataclass(frozen=True)
class Calibration:
    """What an interval's reach is multiplied by."""

    by_sensor: NDArray[np.float64]
    by_distance: NDArray[np.float64]
    """(distances, 2): below, then above."""


def interval_loss(error: Tensor, below: Tensor, above: Tensor) -> Tensor:
    """The pinball loss of the interval's two ends, from their reach. It does not move the estimate."""
    error = error.detach()
    return (1 - COVERAGE) / 2 * (below + above) + (error - above).relu() + (-error - below).relu()


def calibrate(misses: Misses, sensors: int, aim: float = COVERAGE, own_cells: float = _ENOUGH_CELLS) -> Calibration:
    """The factors with which intervals hold the share `aim` of these readings, and miss as often on each side.

    With `own_cells` readings, a sensor's own misses count as much as the site's.
    """
    if len(misses.error) < _ENOUGH_CELLS:
        return Calibration(np.ones(sensors), np.ones((misses.nearness.shape[1], 2)))
    needed = np.column_stack([-misses.error / misses.below, misses.error / misses.above]).astype(np.float64)
    size = needed.max(1).clip(max=_WORST)
    own_total = np.bincount(misses.sensor, size / (size.mean() + 1e-9), sensors)
    by_sensor = (own_total + own_cells) / (np.bincount(misses.sensor, minlength=sensors) + own_cells)
    needed /= by_sensor[misses.sensor, None]
    # A distance with few cells of its own leans on all the others.
    weights = misses.nearness.T + _ENOUGH_CELLS / len(needed)
    by_distance = [np.quantile(needed, (1 + aim) / 2, 0, method="inverted_cdf", weights=each) for each in weights]
    return Calibration(by_sensor, np.clip(by_distance, 0.01, None))
