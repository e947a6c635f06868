"""A linear forecast from a sensor's and its neighbours' recent readings.

It finds an exact dead time, such as along a pipe, in far less history than the network needs.
"""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from edge_runtime.tasks.forecast.spec import LAGS, TRUSTED, UNBROKEN
from training.core.scaling import Scaler
from training.tasks.forecast.network import as_column

_READINGS = LAGS.index(24) + 1
_RIDGE = 1e-4
_ROWS_PER_WEIGHT = 3
_FARTHEST = 50
_LEEWAY = 1.25
_WILD = 3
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

    def __init__(self, index: NDArray[np.int64], scaler: Scaler, horizon: int) -> None:
        """`index` has each of its sensors and then their neighbours."""
        super().__init__()
        self.sensors = index[:, 0]
        self.register_buffer("index", torch.from_numpy(index))
        self.register_buffer("centre", as_column(scaler.centre[index.ravel()]))
        self.register_buffer("spread", as_column(scaler.scale[index.ravel()]))
        self.register_buffer("weights", torch.zeros(len(index), index.shape[1] * _READINGS + 1, horizon))
        self.register_buffer("bound", torch.full((len(index), 1), float(_FARTHEST)))
        self.register_buffer("reach", torch.zeros(len(index), horizon))

    def fit(self, recent: Tensor, future: Tensor) -> None:
        """Ridge regression of the change from now. `future` is (examples, its sensors, horizon)."""
        given, usable = self._given(recent)
        change = future - recent[:, self.index[:, 0], :1]
        usable = usable[..., 0] & ~change.isnan().any(2)
        furthest = (given.abs() * usable[..., None]).amax(0)
        self.bound = torch.cat([_LEEWAY * furthest[:, :1], _WILD * furthest[:, 1:].clamp(min=1)], 1)
        for sensor, rows in enumerate(usable.T):
            if rows.sum() >= _ROWS_PER_WEIGHT * given.shape[2]:
                known = given[rows, sensor].double()
                gram = known.T @ known + _RIDGE * len(known) * torch.eye(given.shape[2])
                self.weights[sensor] = torch.linalg.solve(gram, known.T @ change[rows, sensor].double())

    def forward(self, recent: Tensor) -> tuple[Tensor, Tensor]:
        """The change from now (batch, its sensors, horizon), and where all that it reads is sound."""
        given, usable = self._given(recent)
        return (given.transpose(0, 1) @ self.weights).transpose(0, 1), usable

    def in_place_of(self, answer: Tensor, recent: Tensor) -> Tensor:
        """`answer` (batch, 3, sensors, horizon) with its own change and reaches, for its sensors, where it is sound."""
        change, usable = self(recent)
        reach = self.reach + 0 * change
        own = torch.where(usable[:, None], torch.stack([change, reach, reach], 1), answer[:, :, self.index[:, 0]])
        source = np.arange(int(answer.shape[2]))
        source[self.sensors] = len(source) + np.arange(len(self.sensors))
        return torch.cat([answer, own], 2).index_select(2, torch.from_numpy(source))

    def _given(self, recent: Tensor) -> tuple[Tensor, Tensor]:
        sensors, linked = self.index.shape
        theirs = recent.index_select(1, self.index.flatten())
        readings = ((theirs[..., :_READINGS] - self.centre) / self.spread).clamp(-_FARTHEST, _FARTHEST)
        given = readings.reshape(-1, sensors, linked * _READINGS)
        sound = theirs[..., TRUSTED] * (theirs[..., UNBROKEN] > LAGS[_READINGS - 1])
        sound = sound.reshape(-1, sensors, linked).sum(2, keepdim=True)
        given = torch.cat([given, torch.ones_like(sound)], 2)
        return given, (sound > linked - 0.5) & ((given.abs() - self.bound).amax(2, keepdim=True) <= 0)
