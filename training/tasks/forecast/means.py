"""Averaging over gaps, and over sensors."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from edge_runtime.data.sensors import Sensor


def mean_known(cells: NDArray, axis: int | tuple[int, ...] = 0) -> NDArray[np.float64]:
    """The mean of what is not NaN; 0 where nothing is."""
    return np.nansum(cells, axis, np.float64) / np.maximum(1, (~np.isnan(cells)).sum(axis))


def alike(sensors: Sequence[Sensor]) -> dict[str, list[int]]:
    """Positions of the sensors whose errors can be added up, by what they measure."""
    groups = defaultdict(list)
    for position, sensor in enumerate(sensors):
        groups[sensor.quantity or sensor.unit or sensor.name, sensor.unit].append(position)
    return {name if unit in ("", name) else f"{name} in {unit}": members for (name, unit), members in groups.items()}
