"""The graph that the gateway runs for `forecast`: networks, a linear model where that is better, and intervals."""

from collections.abc import Sequence
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn

from edge_runtime.tasks.forecast.spec import HELD, SILENCE, VIEWS, Spec
from training.tasks.forecast.lagged_regression import LaggedRegression
from training.tasks.forecast.network import Network


class Forecaster(nn.Module):
    """(batch, nodes, channels) to (batch, 3 or 4, sensors, horizon), in the sensors' units.

    It gives the mean of the `networks`' forecasts, its low and high ends, and the `pretrained` network's forecast.
    With no `networks`, the pretrained one stands in for them.
    """

    lines: Tensor
    """(leads, horizon): straight lines between the steps that the networks forecast."""
    stretch: Tensor
    """(reporting or silent, below or above, sensors, horizon): what the intervals' reach is multiplied by."""
    mirror: Tensor | None
    """Turns the inputs upside down. If set, the pretrained network forecasts both, and the two are averaged."""

    def __init__(self, networks: Sequence[Network], pretrained: Network | None, sensors: int, horizon: int) -> None:
        super().__init__()
        self.networks = nn.ModuleList(networks)
        self.pretrained = pretrained
        self.sensors = sensors
        self.linear: LaggedRegression | None = None
        # Where a slot is one step, the next step is there twice, and the slot's forecast is the better one.
        leads = self._first.leads - 0.5 * (np.diff(self._first.leads, append=0) == 0)
        lines = [np.interp(np.arange(1, horizon + 1), leads, lead) for lead in np.eye(len(leads))]
        self.register_buffer("lines", torch.tensor(np.array(lines)).float())
        self.register_buffer("stretch", torch.ones(2, 2, sensors, horizon))
        self.register_buffer("mirror", None)

    @property
    def _first(self) -> Network:
        return cast(Network, self.networks[0] if self.networks else self.pretrained)

    def forward(self, inputs: Tensor) -> Tensor:
        mirrored = None
        if self.pretrained and self.mirror is not None:
            mirrored = self.pretrained(*self.pretrained.describe(inputs * self.mirror))
        return self.answer(inputs[..., :VIEWS], self.describe(inputs), mirrored)

    def describe(self, inputs: Tensor) -> tuple[Tensor, ...]:
        return self._first.describe(inputs)

    def answer(self, recent: Tensor, described: Sequence[Tensor], mirrored: Tensor | None = None) -> Tensor:
        """`recent` is the inputs up to the views. `mirrored` is the pretrained network's answer to the mirror image."""
        own = recent[:, None, : self.sensors]
        now = own[..., :1]

        def in_units(answer: Tensor) -> Tensor:
            """(batch, nodes, n, leads) to (batch, n, sensors, horizon)."""
            return (answer * described[0][..., None])[:, : self.sensors].transpose(1, 2) @ self.lines

        general = in_units(self.pretrained(*described)) if self.pretrained else None
        if general is not None and mirrored is not None:
            general = torch.cat([(general[:, :1] - in_units(mirrored)[:, :1]) / 2, general[:, 1:]], 1)
        if self.networks or general is None:
            site = in_units(torch.stack([network(*described) for network in self.networks]).mean(0))
        else:
            site = general
        if self.linear:
            site = self.linear.in_place_of(site, recent)
        reach = site[:, 1:] * torch.where(own[..., SILENCE, None] > 0, self.stretch[1], self.stretch[0])
        middle = now + site[:, :1]
        bands = [middle, middle - reach[:, :1], middle + reach[:, 1:]]
        if general is not None:
            bands.append(now + general[:, :1])
        return torch.cat(bands, 1)


def mirror_of(spec: Spec) -> Tensor:
    """(channels,): -1 for each input that is in the sensor's unit, and 1 for the others."""
    signs = -torch.ones(spec.channels)
    signs[HELD + 1 : VIEWS] = 1
    signs[VIEWS + len(spec.knots) : spec.first_slot_lag : len(spec.knots) + 1] = 1  # the views' weights
    return signs
