"""The default networks of `forecast`: the pretrained backbone as it ships, and a copy that learns this site."""

import math

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from edge_runtime.tasks.forecast import spec as channel
from edge_runtime.tasks.forecast.spec import Spec
from training.models.graph_attention import SensorGraph
from training.tasks.forecast.backbone import EMBEDDING, WIDTH
from training.tasks.forecast.cellwise import clipped, softened
from training.tasks.forecast.earlier_days import COURSES, LIKE_TODAY
from training.tasks.forecast.features import Describe, WindowFeatures
from training.tasks.forecast.layout import leads_of
from training.tasks.forecast.network import Network, Units, as_column
from training.tasks.forecast.tuning import TUNING
from training.tasks.forecast.weights import load_backbone

_HARMONICS = 4
_COMPARED_CHANGES = [channel.LAGS.index(lag) - 1 for lag in (1, 3, 6, 12)]
"""A sensor compares its level, and its changes over these many steps, with each neighbour's."""
_CONTRASTS = 4
_READ_COURSES = [LIKE_TODAY, COURSES - 1]


class PretrainedNetwork(Network):
    """Knows nothing of the site but who neighbours whom. It misses what only this site's history could teach."""

    def __init__(self, spec: Spec, step: float, index: NDArray[np.int64], move: NDArray) -> None:
        super().__init__()
        self.leads = leads_of(spec)
        self.features = Describe(spec, step, torch.tensor(index), as_column(move))
        self.backbone = load_backbone()
        self.graph = SensorGraph(len(index), EMBEDDING, index.shape[1] - 1, torch.tensor(index))
        self.graph.embedding.requires_grad_(False).zero_()

    def describe(self, inputs: Tensor) -> tuple[Tensor, ...]:
        return self.features(inputs)

    def forward(self, *described: Tensor) -> Tensor:
        features = WindowFeatures(*described[: len(WindowFeatures._fields)])
        return self.backbone.decode(self.backbone.encode(features, self.graph), features)


class SiteNetwork(PretrainedNetwork):
    """Also learns each sensor, each edge and the site's clock. It memorises a short history, and ages with seasons."""

    centre: Tensor
    spread: Tensor
    move: Tensor
    drift: Tensor
    clock_mask: Tensor

    def __init__(
        self, spec: Spec, step: float, index: NDArray[np.int64], units: Units, clock: tuple[bool, bool]
    ) -> None:
        """`clock` says whether to use the time of day, and the weekend."""
        super().__init__(spec, step, index, units.move)
        self.requires_grad_(True)
        self.register_buffer("centre", as_column(units.scaler.centre))
        self.register_buffer("spread", as_column(units.scaler.scale))
        self.register_buffer("move", as_column(np.where(units.move > 0, units.move, units.scaler.scale)))
        self.register_buffer("drift", as_column(units.drift))
        self.register_buffer("clock_mask", torch.tensor([clock[0]] * 2 * _HARMONICS + [clock[1]]).float())
        self.dropout_strength = math.sqrt(min(1, TUNING.nodes_at_full_dropout / len(index)))
        self.identify = nn.Linear(EMBEDDING, WIDTH, bias=False)
        self.contrasts = nn.Parameter(0.3 * torch.randn(len(index), _CONTRASTS, index.shape[1]))
        *_, own, compared = self.describe(torch.zeros(1, len(index), spec.channels))
        self.read = nn.Linear(own.shape[2] + (1 + _CONTRASTS) * compared.shape[2], WIDTH, bias=False)
        self.out = nn.Linear(WIDTH, len(self.leads))
        """A further change in moves, for what depends on the sensor's level and not on the window's scale."""
        for weight in (self.read.weight, self.out.weight, self.out.bias):
            nn.init.zeros_(weight)  # it starts out as the pretrained network

    def describe(self, inputs: Tensor) -> tuple[Tensor, ...]:
        """`WindowFeatures`, then features in the site's units: the sensor's own, and those that neighbours compare."""
        features = self.features(inputs)
        now = inputs[..., :1]
        level = ((now - self.centre) / self.spread).clamp(-8, 8)
        changes = softened(clipped((inputs[..., 1 : len(channel.LAGS)] - now) / self.move))
        scale_in_moves = (features.scale / self.move).clamp(0.05, 30)
        by_window = torch.cat([features.gaps, features.courses[:, :, _READ_COURSES].flatten(2)], 2)
        harmonics = 2 * math.pi * torch.arange(1.0, 1 + _HARMONICS, device=inputs.device)
        angles = inputs[..., channel.TIME_OF_DAY, None] * harmonics
        clock = torch.cat([angles.sin(), angles.cos(), inputs[..., channel.WEEKEND, None]], 2) * self.clock_mask
        own = [0.5 * changes, 0.5 * softened(by_window * scale_in_moves), clock, scale_in_moves.log()]
        return *features, torch.cat(own, 2), torch.cat([level, changes[..., _COMPARED_CHANGES]], 2)

    def forward(self, *described: Tensor) -> Tensor:
        *common, own, compared = described
        features = WindowFeatures(*common)
        identity = self.identify(self.graph.embedding)
        if self.training:
            # A level that wanders with the seasons would serve as a date by which to memorise the history.
            level = compared[..., :1] + 3 * self.drift * torch.randn_like(compared[:, :1, :1])
            compared = torch.cat([level, compared[..., 1:]], 2)
            identity = identity * (torch.rand_like(level) > self.dropout_strength * TUNING.identity_dropout)
            features = features._replace(own=_dropped(features.own, self.dropout_strength * TUNING.feature_dropout))
        read = self.read(torch.cat([own, compared, self._contrasted(compared, features.trusted)], 2))
        hidden = self.backbone.encode(features, self.graph, TUNING.site_gain * (read + identity).flatten(0, 1))
        if self.training:
            by_node = hidden.unflatten(0, own.shape[:2])
            hidden = _dropped(by_node, self.dropout_strength * TUNING.hidden_dropout).flatten(0, 1)
        answer = self.backbone.decode(hidden, features)
        in_moves = self.out(hidden).reshape(-1, len(self.move), len(self.leads))
        further = in_moves / (features.scale / self.move).clamp(0.05)
        return torch.cat([answer[:, :, :1] + further[:, :, None], answer[:, :, 1:]], 2)

    def _contrasted(self, compared: Tensor, trusted: Tensor) -> Tensor:
        """Signed sums of how a sensor differs from each neighbour, such as upwind against downwind."""
        index = self.features.index
        theirs = torch.cat([compared, trusted], 2).index_select(1, index.flatten()).unflatten(1, index.shape)
        differences = (theirs[..., :-1] - compared[:, :, None]) * theirs[..., -1:]  # (batch, nodes, edges, compared)
        return (self.contrasts @ differences).flatten(2)


def _dropped(values: Tensor, share: float) -> Tensor:
    """Dropout with one mask for all nodes of (batch, nodes, n), or a sensor would get what it lacks from its twin."""
    return values * functional.dropout(torch.ones_like(values[:, :1]), share)
