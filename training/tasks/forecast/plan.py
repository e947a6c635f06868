"""What a history supports: which sensors, in what units, with how long a memory."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from edge_runtime.data.sensors import Sensor
from edge_runtime.tasks.forecast.runaway import steady_slope
from edge_runtime.tasks.forecast.spec import KNOTS, LAGS, SLOTS_AHEAD
from training.models.warp import FULL, rests_at_bounds
from training.tasks.forecast.settings import Settings

_DAY = 86400
_SHORTEST_SLOT = 300
_RECORD_CELLS = 1_000_000
_MEMORY_CELLS = 2**21
"""8 MiB on the gateway."""
_WARMING_READINGS, _WARMING_STEPS = 5_000_000, 150_000
"""What a restart may have to read back."""


def memory(settings: Settings, horizon: int, step: float, nodes: int, rows: int) -> tuple[int, int, int]:
    """The steps in a slot, and the earlier days and weeks that `rows` of history and the gateway's budget allow."""
    slot = max(math.ceil(horizon / SLOTS_AHEAD), math.ceil(_SHORTEST_SLOT / step))
    known = rows * step / _DAY
    if settings.method == "st-gat" or horizon * step < 2 * _SHORTEST_SLOT or known < 3:
        return slot, 0, 0
    affordable = min(_MEMORY_CELLS * slot / nodes, _WARMING_READINGS / nodes, _WARMING_STEPS) * step / _DAY
    days = min(settings.days, int(affordable))
    weeks = min(settings.weeks, int(affordable / 7), int(known / 14))
    ahead = (KNOTS[-1] + 2) * slot * step / _DAY  # a view ends this much later than it starts, and must be past
    return slot, days if days >= ahead else 0, weeks if 7 * weeks >= ahead else 0


def alike(sensors: Sequence[Sensor]) -> dict[str, list[int]]:
    """Positions of the sensors whose errors can be added up, by what they measure."""
    groups = defaultdict(list)
    for position, sensor in enumerate(sensors):
        groups[sensor.quantity or sensor.unit or sensor.name, sensor.unit].append(position)
    return {name if unit in ("", name) else f"{name} in {unit}": members for (name, unit), members in groups.items()}


def tamed(value: NDArray[np.float32]) -> NDArray[np.float32]:
    """Without the rare wild readings, such as -9999, that would spoil every statistic."""
    low, high = np.nanquantile(value[:: max(1, len(value) // 20_000)], [0.005, 0.995], axis=0)
    room = np.where(high > low, 2 * (high - low), np.inf)
    return np.where((value < low - room) | (value > high + room), np.nan, value)


def records(value: NDArray[np.float32]) -> NDArray[np.float32]:
    """(2, sensors): how low each has got in a steady fall, and how high in a steady climb."""
    rows = np.arange(0, len(value), 1 + value.size // _RECORD_CELLS)
    windows = np.maximum(0, rows[:, None] - np.array(LAGS))
    found = []
    for column in value.T:
        level, slope = column[rows], steady_slope(column[windows])
        low, high = np.nanquantile(column, [0.1, 0.9])
        found.append((level[slope < 0].min(initial=low), level[slope > 0].max(initial=high)))
    return np.array(found, np.float32).T


def bounds(value: NDArray[np.float32], sensors: Sequence[Sensor]) -> NDArray[np.float32]:
    """(2, sensors): the floor and ceiling of each one's forecasts. A user's limit says that it can get beyond that."""
    found = []
    for column, sensor in zip(value.T, sensors, strict=True):
        at_zero, at_full = rests_at_bounds(column[~np.isnan(column)])
        at_zero &= sensor.low is None or sensor.low > 0
        at_full &= sensor.high is None or sensor.high < FULL
        found.append((0 if at_zero else -np.inf, FULL if at_full else np.inf))
    return np.array(found, np.float32).T


def mean_known(cells: NDArray, axis: int | tuple[int, ...] = 0) -> NDArray[np.float64]:
    """The mean of what is not NaN; 0 where nothing is."""
    return np.nansum(cells, axis, np.float64) / np.maximum(1, (~np.isnan(cells)).sum(axis))
