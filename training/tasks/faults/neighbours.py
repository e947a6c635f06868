"""What a sensor's neighbours say about it at one step: where it should be, and how it should have moved."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from edge_runtime.data.sensors import Sensor
from training.models.neighbour_estimate import NeighbourEstimate

SPAN = 8
"""Changes are related over this many steps. Over one step, noise hides what two sensors share."""
_PEERS = 4
_LEAST_CORRELATION = 0.25
_FURTHEST = 1e4


class FaultNeighbours(nn.Module):
    """It has no trained weights. Changes leave it in units of each sensor's usual change per step."""

    watched: Tensor
    unit: Tensor
    low: Tensor
    high: Tensor
    """Per sensor, the range of the training history."""
    least_doubt: Tensor
    """Per sensor, the spread of its estimate with every neighbour there."""
    peers: Tensor
    """(watched, 4): the sensors that move most like each. With fewer than four, they repeat."""
    gain: Tensor
    """From a peer's change to the watched sensor's units; 0 where it has no peer."""

    def __init__(self, value: NDArray, change: NDArray, sensors: Sequence[Sensor], watched: NDArray, use: bool) -> None:
        """`value` and `change` are (steps, sensors) of healthy history. Without `use`, every sensor stands alone."""
        super().__init__()
        spans = sum(change[lag : len(change) - SPAN + lag + 1] for lag in range(SPAN))
        self.use = use
        self.level = NeighbourEstimate.fit(value, sensors)
        self.motion = NeighbourEstimate.fit(np.asarray(spans), sensors)
        self.motion.centre.zero_()  # a trend of the training season is no part of the relation
        unit = np.array([_usual_change(change[:, sensor]) for sensor in watched])
        scale = self.motion.scale.numpy()
        peers, sign = _peers(np.nan_to_num(spans / scale).clip(-5, 5), self.motion.index.numpy(), watched)
        gain = use * sign * scale[watched, None] / scale[peers] / unit[:, None]
        doubt = self.level.estimate(self.level.centre.numpy()[None], np.array(not use))[1][0]
        for name, array in (("watched", watched), ("peers", peers)):
            self.register_buffer(name, torch.tensor(array, dtype=torch.int64))
        low, high = (np.nan_to_num(extreme.reduce(value)) for extreme in (np.fmin, np.fmax))
        for name, array in (("unit", unit), ("gain", gain), ("least_doubt", doubt), ("low", low), ("high", high)):
            self.register_buffer(name, torch.tensor(array, dtype=torch.float32))

    def forward(self, value: Tensor, change: Tensor, repeats: Tensor, distrusted: Tensor) -> tuple[Tensor, ...]:
        """Inputs are (steps, sensors). Gives, for the watched: the first five channels of their evidence, the reading
        less its estimate, how well founded that is from 0 to 1, and for how long their peers have held still."""
        barred = distrusted if self.use else distrusted * 0 + 1
        level, doubt = self.level(value, barred)
        # Far outside the training range the relation is a guess, and with its best neighbours gone there is none.
        beyond = torch.maximum(value - self.high, self.low - value) / self.level.scale
        beyond = torch.where((beyond > 0) & (barred < 0.5), beyond.clamp(max=_FURTHEST), 0.0)
        stretch = 1 + (beyond[:, self.level.index] * self.level.bits.sign()).amax(-1)
        residual = torch.where(value.isnan(), level, value) - level
        founded = ((doubt <= 2 * self.least_doubt) & ~value.isnan()) / stretch
        # Stretched to the size of a span's change, so that the estimate knows a neighbour's jump for a lie.
        expected, spread = self.motion(change * SPAN**0.5, barred)
        expected = expected[:, self.watched] / SPAN**0.5 / self.unit
        support = (1 - spread / self.motion.scale)[:, self.watched].clamp(0, 1)
        unknown = change.isnan()
        change = torch.where(unknown, 0.0, change)
        own = torch.where(unknown[:, self.watched], expected, change[:, self.watched] / self.unit)
        usable = (~unknown & (barred < 0.5))[:, self.peers]  # (steps, watched, peers)
        around = torch.where(usable, change[:, self.peers] * self.gain, expected[..., None])
        compared = torch.stack([own, expected, _median(around), _median(around.abs()), support], -1)
        at_rest = _median(repeats[:, self.peers] * usable * self.gain.abs().sign())
        compared = compared.clamp(-_FURTHEST, _FURTHEST)
        return compared, residual[:, self.watched], founded[:, self.watched], at_rest

    def followed(self) -> NDArray[np.float32]:
        """For each watched sensor, the share of a change that the estimate follows when all its peers make it too."""
        table = self.motion.table
        weights = table.reshape(len(self.motion.scale), -1, table.shape[1])[self.watched, -1, :-1]
        return (weights.abs().sum(-1).clamp(max=1) * self.gain[:, 0].abs().sign()).numpy()

    def explained(self) -> NDArray[np.bool_]:
        """Which of the watched have neighbours that know their level."""
        return (self.least_doubt < 0.8 * self.level.scale)[self.watched].numpy()


def _median(four: Tensor) -> Tensor:
    a, b, c, d = four.unbind(-1)
    return (torch.maximum(a.minimum(b), c.minimum(d)) + torch.minimum(a.maximum(b), c.maximum(d))) / 2


def _usual_change(change: NDArray) -> float:
    """The root mean square, with the wildest moves cut down so that a glitch in the history does not set it."""
    size = np.abs(change[~np.isnan(change)]).astype(float)
    return float(np.sqrt(np.mean(np.minimum(size, np.quantile(size[size > 0], 0.995)) ** 2)))


def _peers(spans: NDArray, candidates: NDArray, watched: NDArray) -> tuple[NDArray, NDArray]:
    spans = spans[:: max(1, len(spans) // 4096)]
    spans = spans / np.maximum(np.linalg.norm(spans, axis=0), 1e-9)
    least = max(_LEAST_CORRELATION, 3 * (SPAN / len(spans)) ** 0.5)  # above what chance gives a short history
    peers, sign = np.repeat(watched[:, None], _PEERS, 1), np.zeros((len(watched), _PEERS))
    for row, sensor in enumerate(watched):
        others = candidates[sensor][candidates[sensor] != sensor]
        correlation = spans[:, sensor] @ spans[:, others]
        alike = np.abs(correlation)
        best = np.argsort(-alike)[: np.sum(alike > max(least, 0.5 * alike.max(initial=0)))]
        if len(best):
            chosen = np.resize(best[:_PEERS], _PEERS)
            peers[row], sign[row] = others[chosen], np.sign(correlation[chosen])
    return peers, sign
