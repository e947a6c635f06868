"""ST-GAT (Zhang, Yu and Liu 2019), plain: it sees 12 readings, and no mask, clock or earlier day."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from training.models.graph_attention import GraphAttention, SensorGraph
from training.tasks.forecast.forecaster import Network, Units

_READINGS = 12
_HEADS = 8


class StGat(Network):
    def __init__(self, units: Units, index: Tensor, horizon: int) -> None:
        super().__init__(units)
        nodes = len(index)
        self.graph = SensorGraph(nodes, 1, index.shape[1] - 1, index)
        self.graph.embedding.requires_grad_(False).zero_()  # the paper scores pairs by their readings alone
        self.attention = GraphAttention(_READINGS, _HEADS * _READINGS, _HEADS, 1)
        self.narrow, self.wide = nn.LSTM(nodes, 32, batch_first=True), nn.LSTM(32, 128, batch_first=True)
        self.out = nn.Linear(128, nodes * horizon)
        self.reach = nn.Parameter(torch.ones(2, horizon))

    def describe(self, inputs: Tensor) -> tuple[Tensor, ...]:
        return (((inputs[..., :_READINGS] - self.centre) / self.spread).clamp(-100, 100),)

    def forward(self, readings: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        nodes = len(self.centre)
        mixed = self.attention(readings, self.graph)[0].reshape(-1, nodes, _HEADS, _READINGS).mean(2)
        state = self.wide(self.narrow(mixed.transpose(1, 2))[0])[0][:, -1]  # a step of the LSTM holds every node
        level = self.out(state).reshape(-1, nodes, self.reach.shape[1])
        change = (level - readings[..., :1]) * self.spread / self.move
        below, above = (torch.ones_like(change) * side for side in functional.softplus(self.reach))
        return change, below, above
