"""Embeds one sensor's window of evidence, so that windows with the same kind of fault lie close together."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from edge_runtime.tasks.faults.spec import DESCRIBED, EXPECTED, FROZEN, OWN, SEEN, SHARED, SUPPORT, UNREST, WINDOW

DIMENSIONS = 24
_VIEWS = 15
_SUMMARIES = 11
_PATCH = 4
_GROUP = 3
_TINY = 0.01


class FaultEncoder(nn.Module):
    """Dense layers over patches of steps. They cost a fifth of convolutions as deep, in torch and in onnxruntime."""

    lateness: Tensor
    waves: Tensor

    def __init__(self, width: int = 48) -> None:
        super().__init__()
        wide = width * 4 // 3
        groups = WINDOW // _PATCH // _GROUP
        self.patches = nn.Sequential(nn.Linear(_PATCH * _VIEWS, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU())
        self.groups = nn.Sequential(nn.Linear(_GROUP * width, wide), nn.ReLU())
        joined = groups * wide + 2 * width + DESCRIBED // 2 + _SUMMARIES
        self.mix = nn.Sequential(nn.Linear(joined, 2 * wide), nn.LayerNorm(2 * wide), nn.ReLU())
        self.refine = nn.Sequential(nn.Linear(2 * wide, 2 * wide), nn.ReLU())
        self.out = nn.Linear(2 * wide, DIMENSIONS)
        self.reach = nn.Parameter(torch.tensor(1.0))
        self.register_buffer("lateness", torch.linspace(0.1, 1, WINDOW).sqrt())
        steps = torch.arange(DESCRIBED)
        angle = 2 * math.pi * steps[:, None] * torch.arange(1, DESCRIBED // 2 + 1) / DESCRIBED
        taper = torch.sin(math.pi * (steps[:, None] + 1) / (DESCRIBED + 1))
        self.register_buffer("waves", torch.cat([angle.cos(), angle.sin()], 1) * taper)

    def forward(self, window: Tensor) -> Tensor:
        """(batch, CHANNELS, WINDOW) to (batch, DIMENSIONS)."""
        views, summary = self._describe(window)
        patches = self.patches(views.transpose(1, 2).reshape(-1, WINDOW // _PATCH, _PATCH * _VIEWS))
        groups = self.groups(patches.reshape(-1, WINDOW // _PATCH // _GROUP, _GROUP * patches.shape[2]))
        recent = patches[:, -DESCRIBED // _PATCH - 1 :]
        mixed = self.mix(torch.cat([groups.flatten(1), recent.mean(1), recent.amax(1), summary], 1))
        return self.out(mixed + self.refine(mixed))

    def squared_reach(self) -> Tensor:
        return 10 * self.reach

    def _describe(self, window: Tensor) -> tuple[Tensor, Tensor]:
        """Bounded views of each step, (batch, _VIEWS, WINDOW), and a summary of the whole window."""
        own, expected, shared, unrest = (window[:, channel] for channel in (OWN, EXPECTED, SHARED, UNREST))
        # A fault upwards is the same fault as downwards, so every window is turned to face up.
        up = torch.where(((own - expected) * self.lateness).sum(1, keepdim=True) < 0, -1.0, 1.0)
        own = own * up
        expected = expected * up
        shared = shared * up
        residual = own - expected
        bend = own - torch.cat([own[:, :1], own[:, :-1]], 1)
        paths = torch.stack([own, residual, own - shared], 1).cumsum(2)
        paths = paths - paths[..., : WINDOW - DESCRIBED].mean(2, keepdim=True)
        extent = paths.abs().amax(2) + _TINY
        usual = torch.stack([own.abs(), residual.abs(), unrest, bend.abs()], 1).mean(2) + _TINY
        local = usual[:, :1]
        views = [own / local, residual / local, shared / local, bend / local, unrest / local]
        views += [own / 8, residual / 8, own.abs() / _TINY, bend.abs() / _TINY]
        # A real change builds up over steps, and a fault's edge stands alone.
        size = pad(own.abs(), (1, 1))
        beside = torch.maximum(size[:, :-2], size[:, 2:])
        edge = (torch.minimum(own.abs(), (own - shared).abs()) - beside).relu()
        views += [edge / 4, edge / (2 * beside + local)]
        sharpest = torch.stack(views[-2:], 1)[..., -DESCRIBED - 8 :].amax(2).log1p()
        squashed = torch.stack(views, 1)
        squashed = squashed / (1 + squashed.abs())
        shape = paths / extent.amax(1)[:, None, None]
        parts = (own[:, -DESCRIBED:] / local @ self.waves).square()
        spectrum = (parts[:, : DESCRIBED // 2] + parts[:, DESCRIBED // 2 :] + 1).log() / 3
        state = [window[:, SUPPORT].mean(1, keepdim=True), 3 * window[:, FROZEN, -1:]]
        summary = torch.cat([spectrum, extent.log() / 2 - 1, usual.log() / 2, sharpest, *state], 1)
        return 2 * torch.cat([squashed, shape, (1 - window[:, SEEN : SEEN + 1]) / 2], 1), summary
