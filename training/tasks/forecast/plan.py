"""What a history supports, and what a gateway can afford."""

import numpy as np
from numpy.typing import NDArray

from edge_runtime.tasks.forecast.runaway import steady_slope
from edge_runtime.tasks.forecast.spec import LAGS
from training.tasks.forecast.layout import slot_steps
from training.tasks.forecast.network import Units
from training.tasks.forecast.settings import Settings
from training.tasks.forecast.tuning import TUNING

_DAY = 86400
_SHORTEST_VIEWED_HORIZON = 600
"""Seconds. Over less, the time of day says little."""
_RECORD_CELLS = 1_000_000
_MEMORY_CELLS = 2**21
"""8 MiB on the gateway."""
_WARMING_READINGS = 5_000_000
_WARMING_STEPS = 150_000
"""What a restart may have to read back."""
_FOR_LATER_WEEKS = 0.25
"""Weeks after the first gain less, and get only this share of those budgets."""


def days_and_weeks(settings: Settings, horizon: int, step: float, nodes: int) -> tuple[int, int]:
    """The earlier days and weeks to view. They need not be in the history: the gateway gathers them as it runs."""
    if horizon * step < _SHORTEST_VIEWED_HORIZON or step > _DAY:
        return 0, 0
    steps = min(_MEMORY_CELLS * slot_steps(horizon, step) / nodes, _WARMING_READINGS / nodes, _WARMING_STEPS)
    affordable = steps * step / _DAY
    weeks = max(int(affordable >= 7), int(_FOR_LATER_WEEKS * affordable / 7))
    return min(settings.days, int(affordable)), min(settings.weeks, weeks)


def decimals(units: Units) -> list[int]:
    """How many each sensor's forecasts get."""
    centre = units.scaler.centre
    move = np.where(units.move > 0, units.move, 1e-3 * units.scaler.resolution)
    finest = np.maximum(move / 100, 1e-6 * np.abs(centre))  # float32 has seven digits
    return np.ceil(-np.log10(finest)).clip(3, 30).astype(int).tolist()


def least_reach(units: Units) -> NDArray[np.float32]:
    """A reading is only sure to half its resolution. For a load that switches between two levels, that is no guide."""
    move = np.where(units.move > 0, units.move, 0.01 * units.scaler.resolution)
    return np.minimum(units.scaler.resolution / 2, move / 4).astype(np.float32)


def records(value: NDArray[np.float32]) -> NDArray[np.float32]:
    """(2, sensors): well beyond how low each has got in a steady fall, and how high in a steady climb."""
    rows = np.arange(0, len(value), 1 + value.size // _RECORD_CELLS)
    windows = np.maximum(0, rows[:, None] - np.array(LAGS))
    found = []
    for column in value.T:
        level = column[rows]
        slope = steady_slope(column[windows])
        low, high = np.nanquantile(column, [0.1, 0.9])
        found.append((level[slope < 0].min(initial=low), level[slope > 0].max(initial=high)))
    lowest, highest = np.array(found, np.float32).T
    margin = TUNING.record_margin * (highest - lowest)
    return np.array([lowest - margin, highest + margin])
