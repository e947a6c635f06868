"""What every network of `forecast` takes and gives, and the units that it works in."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from edge_runtime.data.sensors import Sensor
from training.core.scaling import Scaler
from training.tasks.forecast.means import alike, mean_known


@dataclass(frozen=True)
class Units:
    """Each array has an entry for each node."""

    scaler: Scaler
    move: NDArray[np.float64]
    """A typical change over half the horizon; 0 for a sensor that never changed."""
    drift: NDArray[np.float64]
    """How far the level wanders between long stretches of the history, in standard deviations."""
    importance: NDArray[np.float64]
    """The weight of an error of one move, by which a degree counts about the same in every thermometer."""

    @classmethod
    def of(cls, value: NDArray[np.float32], sensors: Sequence[Sensor], horizon: int) -> "Units":
        """`value` is (steps, nodes), with no wild readings."""
        scaler = Scaler.fit(value)
        span = max(1, horizon // 2)
        changes = np.fmax.reduce(value) > np.fmin.reduce(value)
        move = np.maximum(mean_known(np.abs(value[span:] - value[:-span])), 1e-3 * scaler.scale)
        importance = np.ones(len(move))
        for members in alike(sensors).values():
            importance[members] = np.sqrt(move[members] / move[members].mean()).clip(1 / 3, 3)
        drift = np.std([mean_known(stretch) for stretch in np.array_split(scaler.standard(value), 4)], 0)
        return cls(scaler, move * changes, drift, importance * changes)


def as_column(per_node: NDArray) -> Tensor:
    """(nodes, 1), to broadcast against (batch, nodes, n)."""
    return torch.tensor(per_node, dtype=torch.float32)[:, None]


class Network(nn.Module):
    """`forward(*describe(inputs))` is (batch, nodes, 3, leads): the change from now, and the reach below and above it.

    All three are in scales. `describe` has no weights, so training runs it only once.
    """

    leads: NDArray[np.intp]
    """The steps ahead that it forecasts. Straight lines join them."""

    def describe(self, inputs: Tensor) -> tuple[Tensor, ...]:
        """The first is the scale (batch, nodes, 1), in each sensor's unit."""
        raise NotImplementedError
