"""The default network of `forecast`: two rounds of graph attention, then an LSTM, with views of earlier days."""

import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from edge_runtime.tasks.forecast import spec as layout
from edge_runtime.tasks.forecast.spec import KNOTS, LAGS, Spec
from training.models.graph_attention import GraphAttention, SensorGraph
from training.tasks.forecast.forecaster import Network, Units

_WIDTH, _MESSAGE, _EMBEDDING, _HEADS, _ROUNDS, _MEMORY = 64, 32, 16, 4, 2, 32
_CONTRASTS = 4
_COMPARED = [0, 1, 3, 6, 12]
"""The features that a sensor compares with each neighbour's: its level, and its changes over these many steps."""
_FARTHEST = 40
"""Moves. A wild reading counts as this far off, so that it cannot swamp the neighbours."""
_NOW = KNOTS.index(0)


class AttentionForecaster(Network):
    drift: Tensor
    clock: Tensor
    shapes: Tensor
    """How each lead plays out over the horizon: a gap closing at once, or gradually, or a view's knot."""
    gate_of_lead: Tensor

    def __init__(self, units: Units, index: Tensor, spec: Spec, knows: tuple[bool, bool], per_edge: bool) -> None:
        """`knows` says whether to use the time of day, and the weekend. `per_edge` gives each edge its own weights."""
        super().__init__(units)
        self.horizon, self.views = spec.horizon, spec.views
        self.register_buffer("clock", torch.tensor([knows[0]] * 8 + [knows[1]]).float())
        features, _, gaps, _ = self.describe(torch.zeros(1, len(index), spec.channels))
        ahead, count = np.arange(1, spec.horizon + 1), gaps.shape[2]
        knots = [np.interp(ahead / spec.slot, KNOTS, knot) for knot in np.eye(len(KNOTS))]
        shapes = [np.ones(len(ahead))] * count + [ahead / len(ahead)] * count + knots * spec.views
        leads_per_gate = torch.tensor([1] * 2 * count + [len(KNOTS)] * spec.views)
        self.register_buffer("shapes", torch.tensor(np.array(shapes)).float())
        self.register_buffer("gate_of_lead", torch.eye(len(leads_per_gate)).repeat_interleave(leads_per_gate, 1))

        self.graph = SensorGraph(len(index), _EMBEDDING, index.shape[1] - 1, index)
        self.read, self.identify = nn.Linear(features.shape[2], _WIDTH), nn.Linear(_EMBEDDING, _WIDTH, bias=False)
        self.contrast = _Contrast(index) if per_edge else None
        self.rounds = nn.ModuleList(_Round() for _ in range(_ROUNDS))
        self.lstm = nn.LSTM(_WIDTH, _MEMORY)
        self.sizes = [spec.horizon, 2 * spec.horizon, len(leads_per_gate)]
        self.out = nn.Linear(_WIDTH + _MEMORY, sum(self.sizes))
        with torch.no_grad():  # it starts out near the last value
            self.out.weight *= 0.1
            self.out.bias.zero_()

    def describe(self, inputs: Tensor) -> tuple[Tensor, ...]:
        """Features; each view's course from now; gaps that the sensor may close; and whether it is trusted."""

        def channel(position: int) -> Tensor:
            return inputs[..., position : position + 1]

        def moves(difference: Tensor) -> Tensor:
            return (difference / self.move).clamp(-_FARTHEST, _FARTHEST)

        now, silence = channel(0), channel(layout.SILENCE)
        past, steps = moves(inputs[..., 1 : len(LAGS)] - now), moves(inputs[..., :12] - inputs[..., 1:13])
        courses, gaps, weights = [], [moves(channel(layout.HELD) - now), past[..., 2:3], past[..., 11:12]], []
        for view in range(self.views):
            first = layout.VIEWS + view * (len(KNOTS) + 1)
            then, weight = channel(first + _NOW), channel(first + len(KNOTS))
            courses.append(moves(inputs[..., first : first + len(KNOTS)] - then) * (weight > 0))
            gaps.append(moves(then - now) * (weight > 0))
            weights.append(weight / (weight + 1))
        angles = channel(layout.TIME_OF_DAY) * torch.arange(1.0, 5.0, device=inputs.device) * 2 * math.pi
        features = [
            ((now - self.centre) / self.spread).clamp(-8, 8),
            _softened(torch.cat([past, 3 * steps[..., :3], gaps[0], *gaps[3:], *courses], 2)),
            *(0.5 * (changes.abs().mean(2, keepdim=True) + 0.02).log() for changes in (steps, past)),
            torch.cat([angles.sin(), angles.cos(), channel(layout.WEEKEND)], 2) * self.clock,
            silence.clamp(max=1),
            0.4 * (1 + silence).log(),
            1 / (1 + 0.3 * channel(layout.UNBROKEN)),
            *weights,
        ]
        course = torch.cat(courses, 2) if courses else now
        return torch.cat(features, 2), course, torch.cat(gaps, 2), inputs[..., layout.TRUSTED]

    def forward(self, features: Tensor, course: Tensor, gaps: Tensor, trusted: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        nodes = len(self.centre)
        identity = self.identify(self.graph.embedding)
        if self.training:
            # A level that wanders with the seasons would serve as a date by which to memorise the history.
            level = features[..., :1] + 3 * self.drift * torch.randn_like(features[:, :1, :1])
            features = torch.cat([level, features[..., 1:]], 2)
            identity = identity * (torch.rand_like(level) > 0.3)
        hidden = self.read(features) + identity
        if self.contrast:
            hidden = hidden + self.contrast(features, trusted)
        alone = hidden = hidden.relu().reshape(-1, _WIDTH)  # with two axes, onnxruntime fuses each layer into one call
        for attend in self.rounds:
            hidden = attend(hidden, self.graph, trusted)
        hidden = torch.cat([hidden, self.lstm(torch.stack([alone, hidden]))[0][-1]], 1)
        if self.training:
            kept = functional.dropout(torch.ones_like(features[:, :1, :1]).expand(-1, 1, hidden.shape[1]), 0.15)
            hidden = (hidden.unflatten(0, (-1, nodes)) * kept).flatten(0, 1)
        change, reach, gates = self.out(hidden).split(self.sizes, 1)

        leads = torch.cat([gaps, gaps, course] if self.views else [gaps, gaps], 2).reshape(-1, len(self.shapes))
        change = change + (gates @ self.gate_of_lead * leads) @ self.shapes
        reach = ((reach + (reach * reach + 2).sqrt()) / 2 + 1e-3).reshape(-1, nodes, 2 * self.horizon)  # positive
        return change.reshape(-1, nodes, self.horizon), reach[..., : self.horizon], reach[..., self.horizon :]


class _Round(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.attention, self.take = GraphAttention(_WIDTH, _MESSAGE, _HEADS, _EMBEDDING), nn.Linear(_MESSAGE, _WIDTH)
        self.think = nn.Sequential(nn.Linear(_WIDTH, 2 * _WIDTH), nn.ReLU(), nn.Linear(2 * _WIDTH, _WIDTH))

    def forward(self, hidden: Tensor, graph: SensorGraph, trusted: Tensor) -> Tensor:
        """`hidden` is (batch * nodes, width)."""
        heard = self.attention(hidden.reshape(-1, len(graph.embedding), _WIDTH), graph, trusted)[0]
        hidden = hidden + self.take(heard.reshape(-1, _MESSAGE))
        return hidden + self.think(hidden)


class _Contrast(nn.Module):
    """Signed sums of how a sensor differs from each neighbour, such as upwind against downwind."""

    index: Tensor

    def __init__(self, index: Tensor) -> None:
        super().__init__()
        self.register_buffer("index", index)
        self.weights = nn.Parameter(0.1 * torch.randn(len(index), _CONTRASTS, index.shape[1]))
        self.read = nn.Linear(_CONTRASTS * len(_COMPARED), _WIDTH)

    def forward(self, features: Tensor, trusted: Tensor) -> Tensor:
        own = torch.cat([features[..., _COMPARED], trusted[..., None]], 2)
        theirs = own.index_select(1, self.index.flatten()).reshape(-1, *self.index.shape, len(_COMPARED) + 1)
        differences = (theirs[..., :-1] - own[:, :, None, :-1]) * theirs[..., -1:]  # (batch, nodes, edges, compared)
        return self.read(torch.einsum("nce,bnef->bncf", self.weights, differences).flatten(2))


def _softened(moves: Tensor) -> Tensor:
    return moves * torch.rsqrt(1 + 0.5 * moves.abs())
