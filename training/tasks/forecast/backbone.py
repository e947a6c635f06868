"""The pretrained part of the default network: gated layers with two rounds of graph attention between them."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from training.models.graph_attention import GraphAttention, SensorGraph
from training.tasks.forecast.earlier_days import COURSES, MEANS
from training.tasks.forecast.features import WindowFeatures
from training.tasks.forecast.layout import SLOTS_AHEAD

WIDTH = 128
EMBEDDING = 16
_FEATURES = 328
_GAPS = 10 + 2 * MEANS
_MESSAGE = 32
_HEADS = 4
_LEADS = 1 + SLOTS_AHEAD
_GAP_KNOTS = (0, 3, 10, 24)
_COURSE_KNOTS = (0, 6, 24)
_REACH_KNOTS = (0, 1, 2, 4, 8, 12, 18, 24)
"""Slots ahead. The network gives its gates and its intervals at these, and straight lines join them."""


class Backbone(nn.Module):
    """Forecasts a change of its own, plus gated shares of earlier days' courses and of gaps that may close.

    It holds nothing about any one sensor. It fails where the cause of a change is in no sensor's past.
    """

    gap_shapes: Tensor
    course_shapes: Tensor
    reach_shapes: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.read = nn.Linear(_FEATURES, WIDTH)
        self.layers = nn.ModuleList(_GatedLayer() for _ in range(3))
        self.rounds = nn.ModuleList(_AttentionRound() for _ in range(2))
        self.norm = nn.LayerNorm(WIDTH)
        self.sizes = [_LEADS, _GAPS * len(_GAP_KNOTS), COURSES * len(_COURSE_KNOTS), 2 * len(_REACH_KNOTS)]
        self.out = nn.Linear(WIDTH, sum(self.sizes))
        nn.init.zeros_(self.out.weight)  # it starts out as the last value
        nn.init.zeros_(self.out.bias)
        self.register_buffer("gap_shapes", _hats(_GAP_KNOTS), persistent=False)
        self.register_buffer("course_shapes", _hats(_COURSE_KNOTS)[:, 1:], persistent=False)
        self.register_buffer("reach_shapes", _hats(_REACH_KNOTS), persistent=False)

    def encode(self, features: WindowFeatures, graph: SensorGraph, site_term: Tensor | float = 0.0) -> Tensor:
        """(batch * nodes, width). With two axes, onnxruntime fuses each layer into one call."""
        hidden = self.layers[0](self.read(features.own.flatten(0, 1)) + site_term)
        for attend, layer in zip(self.rounds, self.layers[1:], strict=True):
            hidden = layer(attend(hidden, graph, features.trusted[..., 0]))
        return self.norm(hidden)

    def decode(self, hidden: Tensor, features: WindowFeatures) -> Tensor:
        """(batch, nodes, 3, leads), in scales: the change from now, and the interval's reach below and above it."""
        nodes, _, slots = features.courses.shape[1:]
        leads = 1 + slots
        free, gap_gates, course_gates, reach = self.out(hidden).float().split(self.sizes, 1)
        gaps = features.gaps.flatten(0, 1)[:, None]
        closing = (0.2 * gap_gates.unflatten(1, (-1, _GAPS)) * gaps).sum(2) @ self.gap_shapes[:, :leads]
        courses = 0.2 * course_gates.unflatten(1, (-1, COURSES)) @ features.courses.flatten(0, 1)
        following = functional.pad((courses * self.course_shapes[:, :slots]).sum(1), (1, 0))
        change = 0.5 * free[:, :leads] + closing + following
        reach = (reach.reshape(-1, len(_REACH_KNOTS)) @ self.reach_shapes[:, :leads]).clamp(-9, 5).exp()
        return torch.cat([change, reach.reshape(-1, 2 * leads)], 1).reshape(-1, nodes, 3, leads)


class _GatedLayer(nn.Module):
    """A residual SwiGLU layer (Shazeer 2020). Its products let one feature weigh another."""

    def __init__(self) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(WIDTH)
        self.gate = nn.Linear(WIDTH, WIDTH)
        self.value = nn.Linear(WIDTH, WIDTH)
        self.take = nn.Linear(WIDTH, WIDTH)

    def forward(self, hidden: Tensor) -> Tensor:
        normed = self.norm(hidden)
        return hidden + self.take(functional.silu(self.gate(normed)) * self.value(normed))


class _AttentionRound(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.attention = GraphAttention(WIDTH, _MESSAGE, _HEADS, EMBEDDING)
        self.take = nn.Linear(_MESSAGE, WIDTH)

    def forward(self, hidden: Tensor, graph: SensorGraph, trusted: Tensor) -> Tensor:
        """`hidden` is (batch * nodes, width)."""
        heard = self.attention(hidden.reshape(-1, len(graph.embedding), WIDTH), graph, trusted)[0]
        return hidden + self.take(heard.reshape(-1, _MESSAGE))


def _hats(knots: tuple[int, ...]) -> Tensor:
    """(knots, leads): linear interpolation."""
    return torch.tensor(np.array([np.interp(np.arange(_LEADS), knots, row) for row in np.eye(len(knots))])).float()
