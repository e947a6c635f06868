"""Trains an RRN on one group's windows, and makes it a view."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from training.core.fit import Plan, fit
from training.core.job import NotEnoughData
from training.tasks.anomaly.rrn import RRN, Design
from training.tasks.anomaly.settings import Settings

STEPS = 600
TRAINED_SHARE = 0.7
_BATCH = 64
_CHECKED = 256
_LEARNING_RATE = 5e-3
_LEAST_WINDOWS = 16
_FURTHEST = 20.0


class Reconstruction(nn.Module):
    """The sensor with the largest share of the distance carries all of it, and the others their proportion."""

    tracks: Tensor

    def __init__(self, network: RRN, tracks: NDArray) -> None:
        super().__init__()
        self.network = network
        self.typical = 1.0
        self.register_buffer("tracks", torch.from_numpy(tracks))

    def forward(self, windows: Tensor) -> tuple[Tensor, Tensor]:
        shares, rebuilt = self.network(self.own(windows))
        distance = shares.sum(1, keepdim=True).relu().sqrt() / self.typical
        return distance * shares.relu() / shares.amax(1, keepdim=True).clamp(min=1e-9), rebuilt

    def own(self, windows: Tensor) -> Tensor:
        return windows[:, 0].index_select(1, self.tracks).transpose(1, 2)  # (batch, samples, sensors)


def train_reconstruction(
    earlier: NDArray, later: NDArray, tracks: NDArray, settings: Settings, steps: int
) -> Reconstruction:
    """The windows are (rows, 1, all tracks, samples). `later` ones validate, and fit the Gaussian."""
    given = settings.rrn
    design = Design(
        hidden=given.hidden, layers=given.layers, attention=given.attention, forcing=given.forcing, skip=given.skip
    )
    view = Reconstruction(network := RRN(len(tracks), design), tracks)
    train, held_out = (view.own(torch.from_numpy(each)).clamp(-_FURTHEST, _FURTHEST) for each in (earlier, later))
    train, held_out = (each[each[:, 0].isfinite().any(1)] for each in (train, held_out))
    if min(len(train), len(held_out)) < _LEAST_WINDOWS:
        raise NotEnoughData("the RRN needs more unbroken windows than the history holds; use the default method")
    checked = held_out[np.linspace(0, len(held_out) - 1, _CHECKED).astype(int)]
    plan = Plan(steps, _LEARNING_RATE, checks=10)
    fit(
        "anomaly",
        network,
        lambda: network.loss(train[torch.randint(len(train), (_BATCH,))]),
        lambda: network.calibrate(checked),
        plan,
    )
    with torch.no_grad():
        network.calibrate(held_out[:: 1 + held_out.numel() // 2**21])
        if not given.gaussian:
            network.mean = torch.zeros(len(tracks))
            network.precision = torch.eye(len(tracks))
        view.typical = float(network(checked)[0].sum(1).relu().sqrt().quantile(0.98).clamp(min=0.1))
    return view
