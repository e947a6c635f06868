"""The graph that the gateway runs for `forecast`: a network, simpler forecasts where they are better, and intervals."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from edge_runtime.tasks.forecast.spec import SILENCE
from training.tasks.forecast.lagged_regression import LaggedRegression


@dataclass(frozen=True)
class Units:
    """One number per node, each."""

    centre: NDArray[np.float64]
    spread: NDArray[np.float64]
    move: NDArray[np.float64]
    """A typical change over half the horizon."""
    drift: NDArray[np.float64]
    """How far the level wanders between long stretches of the history, in spreads."""


class Network(nn.Module):
    """`forward(*describe(inputs))` gives the change from now, and the interval's reach below and above it.

    Each is (batch, nodes, horizon), in moves. `describe` has no weights, so training runs it only once.
    """

    centre: Tensor
    spread: Tensor
    move: Tensor

    def __init__(self, units: Units) -> None:
        super().__init__()
        for name, column in vars(units).items():
            self.register_buffer(name, torch.tensor(column, dtype=torch.float32)[:, None])

    def describe(self, inputs: Tensor) -> tuple[Tensor, ...]:
        raise NotImplementedError


class Ensemble(Network):
    """The mean of networks that differ only by chance in their training."""

    def __init__(self, units: Units, members: Sequence[Network]) -> None:
        super().__init__(units)
        self.members = nn.ModuleList(members)

    def describe(self, inputs: Tensor) -> tuple[Tensor, ...]:
        return cast(Network, self.members[0]).describe(inputs)

    def forward(self, *described: Tensor) -> tuple[Tensor, ...]:
        answers = [member(*described) for member in self.members]
        return tuple(torch.stack(parts).mean(0) for parts in zip(*answers, strict=True))


class Forecaster(nn.Module):
    """The first axis of each buffer is the sensor's state: reporting, then silent."""

    use_last: Tensor
    stretch: Tensor

    def __init__(self, network: Network, sensors: int, horizon: int) -> None:
        super().__init__()
        self.network, self.sensors = network, sensors
        self.linear: LaggedRegression | None = None
        self.register_buffer("use_last", torch.zeros(2, sensors, 1))
        self.register_buffer("stretch", torch.ones(2, sensors, horizon))

    def forward(self, inputs: Tensor) -> Tensor:
        """(batch, nodes, channels) to (batch, 3, sensors, horizon): the forecast, then its low and high ends."""
        parts = self.network(*self.network.describe(inputs))
        change, below, above = ((part * self.network.move)[:, : self.sensors] for part in parts)
        own = inputs[:, : self.sensors]
        silent = own[..., SILENCE : SILENCE + 1] > 0
        use_last = torch.where(silent, self.use_last[1], self.use_last[0]) > 0.5
        middle = own[..., :1] + torch.where(use_last, 0.0, change)
        stretch = torch.where(silent, self.stretch[1], self.stretch[0])
        bands = torch.stack([middle, middle - stretch * below, middle + stretch * above], 1)
        if self.linear is None:
            return bands
        theirs, (linear, usable) = self.linear.index[:, 0], self.linear(inputs)
        linear = torch.where(usable[:, None], linear, bands.index_select(2, theirs))
        source = np.arange(self.sensors)
        source[theirs.tolist()] = self.sensors + np.arange(len(theirs))
        return torch.cat([bands, linear], 2).index_select(2, torch.from_numpy(source))
