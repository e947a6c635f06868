"""The graph `expectation`: what each sensor should read, and how it should just have moved.

The level comes from the neighbours alone, so it does not follow a slow failure down. The move also uses the sensor's
own past and the clock: a linear term, and a hidden layer for sensors whose relations are clearly not linear.
A neighbour that is silent, distrusted or found to be lying is replaced by its own estimate, and the spread grows.
"""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from edge_runtime.expectation.spec import PAST_STEPS
from training.models.neighbour_estimate import NeighbourEstimate

INPUTS = ("departure", "distrusted", "changes", "profile_change", "usual", "step_offset", "clock")
OUTPUTS = ("estimate", "spread", "step_estimate", "step_spread", "estimated_change", "shared_change", "unrest")
PEERS = 4
OWN_TERMS = 5
_WILD_CHANGE = 100.0
"""Times the sensor's usual change."""
_AGO = np.arange(PAST_STEPS)[::-1]
_MEANS = [np.where((_AGO > 0) & (span > _AGO), (_AGO - span) / span, 0) for span in (4, PAST_STEPS)]
PAST_TERMS = torch.tensor(np.stack([_AGO == 1, *_MEANS]), dtype=torch.float32)
"""(3, PAST_STEPS): from changes to the last but one, and to how far two moving means lie from the last reading."""


class StepInputs(NamedTuple):
    """As `Expectation.compare` offers them. All are (batch, sensors) but for two."""

    departure: Tensor
    distrusted: Tensor
    changes: Tensor
    """(batch, PAST_STEPS, sensors)"""
    profile_change: Tensor
    usual: Tensor
    step_offset: Tensor
    clock: Tensor
    """(batch, terms)"""


class HiddenLayer(nn.Module):
    """One small network for each sensor. (batch, sensors, terms) to a correction and a log spread for each."""

    centre: Tensor
    per_scale: Tensor
    lowest: Tensor
    highest: Tensor
    """(sensors, terms). Terms are held to the range of training, as a network knows nothing beyond it."""

    def __init__(self, terms: Tensor, width: int) -> None:
        super().__init__()
        _, sensors, count = terms.shape
        self.register_buffer("centre", terms.mean(0))
        self.register_buffer("per_scale", 1 / terms.std(0).clamp(min=0.02))
        self.register_buffer("lowest", terms.amin(0))
        self.register_buffer("highest", terms.amax(0))
        self.first = nn.Parameter(torch.randn(sensors, count, width) / count**0.5)
        self.bias = nn.Parameter(torch.zeros(sensors, 1, width))
        self.second = nn.Parameter(torch.zeros(sensors, width, 2))
        self.skip = nn.Parameter(torch.zeros(sensors, count, 2))
        self.offset = nn.Parameter(torch.zeros(sensors, 1, 2))

    def forward(self, terms: Tensor) -> tuple[Tensor, Tensor]:
        held = (terms.maximum(self.lowest).minimum(self.highest) - self.centre) * self.per_scale
        held = held.transpose(0, 1)  # (sensors, batch, terms)
        out = (held @ self.first + self.bias).relu() @ self.second + held @ self.skip + self.offset
        return out[..., 0].T, out[..., 1].T.clamp(-5, 4)


class ExpectationNetwork(nn.Module):
    """Everything is in standard units. The buffers of the step's estimate are zero until they are fitted."""

    weights: Tensor
    """(sensors, terms)"""
    step_spread: Tensor
    least_spread: Tensor
    change_size: Tensor
    absence_cost: Tensor
    """(sensors, k): the variance that each neighbour adds when it must be replaced."""
    gap_cost: Tensor
    """(PAST_STEPS, sensors): the error that each of its own past changes adds when it is unknown."""
    peers: Tensor
    peer_gains: Tensor
    nonlinear: Tensor
    """1 for a sensor that uses the hidden layer, as long as the usual levels stay within these two."""
    lowest_usual: Tensor
    highest_usual: Tensor
    hidden_spread: Tensor

    def __init__(self, level: NeighbourEstimate, least_spread: NDArray, peers: NDArray, gains: NDArray) -> None:
        super().__init__()
        self.level = level
        self.hidden: HiddenLayer | None = None
        self.register_buffer("peers", torch.tensor(peers, dtype=torch.int64))
        self.set(least_spread=least_spread, peer_gains=gains)

    def set(self, **buffers: NDArray | Tensor) -> None:
        for name, array in buffers.items():
            self.register_buffer(name, torch.as_tensor(array, dtype=torch.float32))

    def forward(self, *given: Tensor) -> tuple[Tensor, ...]:
        inputs = StepInputs(*given)
        standard, usable = self.level.standardised(inputs.departure, inputs.distrusted)
        estimate, spread, believed = self.level.judge(standard, usable)
        estimate = self.level.centre + self.level.scale * estimate
        reading = inputs.usual + torch.where(believed > 0, inputs.departure, estimate)
        change = _zeroed(inputs.changes[:, -1])
        known = 1 - inputs.changes[:, -1].isnan().float()
        own = self.own_terms(inputs)

        # The way back from a spike may be just what was predicted, and is still no guide to any other sensor.
        moving = believed * known * (change.abs() < _WILD_CHANGE * self.change_size).float()
        predicted, step_spread, _, _ = self._step(inputs, own, reading, change, moving)
        moving = self.level.without_lies(moving * (change - predicted).abs() / step_spread, moving)
        predicted, step_spread, terms, estimated_change = self._step(inputs, own, reading, change, moving)
        if self.hidden is not None:
            correction, log_spread = self.hidden(self.hidden_terms(terms))
            familiar = moving * (inputs.usual >= self.lowest_usual) * (inputs.usual <= self.highest_usual)
            use = (
                self.nonlinear
                * self.level.all_neighbours(familiar)
                * (1 - inputs.changes[:, -4:].isnan().float().amax(1))
                > 0
            )
            predicted = torch.where(use, predicted + self.step_spread * correction, predicted)
            step_spread = torch.where(use, self.least_spread + self.hidden_spread * log_spread.exp(), step_spread)

        peers_moved = (change - inputs.profile_change)[:, self.peers] * self.peer_gains  # (batch, sensors, PEERS)
        around = torch.where((usable * known)[:, self.peers] > 0, peers_moved, estimated_change[..., None])
        spread = (self.level.scale * spread).maximum(self.least_spread) * self.level.stretch(standard * believed)
        step_spread = step_spread * self.level.stretch(change * moving / self.change_size)
        return estimate, spread, predicted, step_spread, estimated_change, _median(around), _median(around.abs())

    @staticmethod
    def own_terms(inputs: StepInputs) -> Tensor:
        """(batch, sensors, OWN_TERMS): its last reading first, then its past moves and its profile's."""
        changes = _zeroed(inputs.changes)
        previous = inputs.usual + _zeroed(inputs.departure) - changes[:, -1]
        return torch.cat([previous[:, None], PAST_TERMS @ changes, inputs.profile_change[:, None]], 1).transpose(1, 2)

    def terms(self, inputs: StepInputs, own: Tensor, reading: Tensor, change: Tensor) -> Tensor:
        """(batch, sensors, terms): its own, its neighbours' readings and then their changes, the clock, and 1."""
        real = self.level.bits.sign()
        clock = torch.cat([inputs.clock, torch.ones_like(inputs.clock[:, :1])], 1)
        neighbours = [each[:, self.level.index] * real for each in (reading, change)]
        return torch.cat([own, *neighbours, clock[:, None].expand(-1, own.shape[1], -1)], 2)

    def hidden_terms(self, terms: Tensor) -> Tensor:
        """The same, with the linear estimate in place of the constant."""
        return torch.cat([terms[..., :-1], (terms * self.weights).sum(2, keepdim=True)], 2)

    def _step(
        self, inputs: StepInputs, own: Tensor, reading: Tensor, change: Tensor, moving: Tensor
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The linear estimate of the change and its spread, its terms, and the change that neighbours suggest."""
        estimated_change = self.level.carried(change - inputs.profile_change, moving)
        change = torch.where(moving > 0, change, estimated_change + inputs.profile_change)
        terms = self.terms(inputs, own, reading, change)
        doubt = ((1 - moving)[:, self.level.index] * self.absence_cost).sum(2)
        doubt = doubt + (inputs.changes.isnan().float() * self.gap_cost).sum(1).square()
        return (
            (terms * self.weights).sum(2) + inputs.step_offset,
            (self.step_spread.square() + doubt).sqrt(),
            terms,
            estimated_change,
        )


def _zeroed(value: Tensor) -> Tensor:
    return torch.where(value.isnan(), 0, value)


def _median(four: Tensor) -> Tensor:
    a, b, c, d = four.unbind(-1)
    return (torch.maximum(a.minimum(b), c.minimum(d)) + torch.minimum(a.maximum(b), c.maximum(d))) / 2
