"""A linear forecast from a sensor's and its neighbours' recent readings.

It finds an exact dead time, such as along a pipe, in far less history than the network needs.
"""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from edge_runtime.tasks.forecast.spec import LAGS, TRUSTED, UNBROKEN

_READINGS = LAGS.index(24) + 1
_RIDGE = 1e-4
_ROWS_PER_WEIGHT = 3
_FARTHEST = 50
_LEEWAY, _WILD = 1.25, 3
"""Times the furthest that it was fitted on: for the sensor's present reading, and for any other."""


class LaggedRegression(nn.Module):
    """Rows of the buffers are the sensors that it forecasts."""

    index: Tensor
    weights: Tensor
    reach: Tensor
    centre: Tensor
    spread: Tensor
    bound: Tensor
    """How far out, in spreads, each reading may be. Beyond what it was fitted on, a line is confidently wrong."""

    def __init__(self, index: Tensor, centre: Tensor, spread: Tensor, horizon: int) -> None:
        """`index` has each of its sensors and then their neighbours. `centre` and `spread` are (nodes, 1)."""
        super().__init__()
        self.register_buffer("index", index)
        self.register_buffer("centre", centre[index.flatten()])
        self.register_buffer("spread", spread[index.flatten()])
        self.register_buffer("weights", torch.zeros(len(index), index.shape[1] * _READINGS + 1, horizon))
        self.register_buffer("bound", torch.full((len(index), 1), float(_FARTHEST)))
        self.register_buffer("reach", torch.zeros(len(index), horizon))

    def fit(self, inputs: NDArray[np.float32], future: NDArray[np.float32]) -> None:
        """Ridge regression of the change from now. `future` is (examples, its sensors, horizon)."""
        given, usable = self._given(torch.from_numpy(inputs))
        change = torch.from_numpy(future - inputs[:, self.index[:, 0].numpy(), :1])
        usable = usable[..., 0] & ~change.isnan().any(2)
        furthest = (given.abs() * usable[..., None]).amax(0)
        self.bound = torch.cat([_LEEWAY * furthest[:, :1], _WILD * furthest[:, 1:].clamp(min=1)], 1)
        for sensor, rows in enumerate(usable.T):
            if rows.sum() >= _ROWS_PER_WEIGHT * given.shape[2]:
                known = given[rows, sensor].double()
                gram = known.T @ known + _RIDGE * len(known) * torch.eye(given.shape[2])
                self.weights[sensor] = torch.linalg.solve(gram, known.T @ change[rows, sensor].double())

    def forward(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """The forecast, low and high as (batch, 3, sensors, horizon), and where all that it reads is sound."""
        given, usable = self._given(inputs)
        now = inputs[..., :1].index_select(1, self.index[:, 0])
        middle = now + (given.transpose(0, 1) @ self.weights).transpose(0, 1)
        return torch.stack([middle, middle - self.reach, middle + self.reach], 1), usable

    def _given(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        sensors, linked = self.index.shape
        theirs = inputs.index_select(1, self.index.flatten())
        readings = ((theirs[..., :_READINGS] - self.centre) / self.spread).clamp(-_FARTHEST, _FARTHEST)
        given = readings.reshape(-1, sensors, linked * _READINGS)
        sound = theirs[..., TRUSTED] * (theirs[..., UNBROKEN] > LAGS[_READINGS - 1])
        sound = sound.reshape(-1, sensors, linked).sum(2, keepdim=True)
        given = torch.cat([given, torch.ones_like(sound)], 2)
        return given, (sound > linked - 0.5) & ((given.abs() - self.bound).amax(2, keepdim=True) <= 0)
