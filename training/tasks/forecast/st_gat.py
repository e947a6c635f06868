"""ST-GAT (Zhang, Yu and Liu 2019), plain: it sees 12 readings, and no mask, clock or earlier day."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from training.models.graph_attention import GraphAttention, SensorGraph
from training.tasks.forecast.network import Network, Units, as_column

_READINGS = 12
_HEADS = 8


class StGat(Network):
    """It forecasts levels, so it fails once the seasons take a sensor where it never was in training."""

    centre: Tensor
    spread: Tensor

    def __init__(self, units: Units, index: NDArray[np.int64], horizon: int) -> None:
        super().__init__()
        nodes = len(index)
        self.leads = np.arange(1, horizon + 1)
        self.register_buffer("centre", as_column(units.scaler.centre))
        self.register_buffer("spread", as_column(units.scaler.scale))
        self.graph = SensorGraph(nodes, 1, index.shape[1] - 1, torch.tensor(index))
        self.graph.embedding.requires_grad_(False).zero_()  # the paper scores pairs by their readings alone
        self.attention = GraphAttention(_READINGS, _HEADS * _READINGS, _HEADS, 1)
        self.narrow = nn.LSTM(nodes, 32, batch_first=True)
        self.wide = nn.LSTM(32, 128, batch_first=True)
        self.out = nn.Linear(128, nodes * horizon)
        self.reach = nn.Parameter(torch.zeros(2, horizon))

    def describe(self, inputs: Tensor) -> tuple[Tensor, ...]:
        readings = ((inputs[..., :_READINGS] - self.centre) / self.spread).clamp(-100, 100)
        return self.spread + 0 * readings[..., :1], readings

    def forward(self, scale: Tensor, readings: Tensor) -> Tensor:
        nodes = len(self.centre)
        mixed = self.attention(readings, self.graph)[0].reshape(-1, nodes, _HEADS, _READINGS).mean(2)
        state = self.wide(self.narrow(mixed.transpose(1, 2))[0])[0][:, -1]  # a step of the LSTM holds every node
        level = self.out(state).reshape(-1, nodes, 1, len(self.leads))
        change = level - readings[..., :1, None]
        return torch.cat([change, torch.ones_like(change) * functional.softplus(self.reach)], 2)
