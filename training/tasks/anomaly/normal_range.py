"""How far a feature usually strays to each side, and so how far is too far.

It fails on a sensor whose history held a fault: the fault becomes part of its range.
"""

from statistics import NormalDist

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from edge_runtime.tasks.anomaly.spec import Kind
from training.tasks.anomaly.tuning import TUNING

_LEAST_ROWS = 30
_MOST_CELLS = 2**21
_TAIL = 1e-3
_STRETCHES = 12
_CONFIRMED_FROM = 16


class NormalRange(nn.Module):
    """(batch, spans, sensors) means over rising spans become signed deviations, where 1 is the limit."""

    middle: Tensor
    deadband: Tensor
    per_low: Tensor
    per_high: Tensor
    """The inverses of the limits. 0 for a feature that training saw too little of."""

    def __init__(
        self, means: NDArray, spans: list[int], chance: float, least: NDArray, deadband: NDArray, kind: Kind
    ) -> None:
        """`chance` is that of a Gaussian feature passing its limit in one step. `least` is a sensor's lowest limit."""
        super().__init__()
        steps = np.array(spans)[:, None]
        independent = np.isfinite(means).sum(axis=0) / steps
        means = means[:: 1 + means.size // _MOST_CELLS]
        ranked = np.sort(means, axis=0)
        count = np.isfinite(means).sum(axis=0)
        tail = np.clip(4 / np.maximum(count, 1), _TAIL, 0.1)
        low, middle, high = (_quantile(ranked, count, share) for share in (tail, np.full_like(tail, 0.5), 1 - tail))
        variance = _variance(means)
        # A short history shows little of its tails, so its standard deviation has to speak for them.
        plain = np.sqrt(variance) * (1 - np.clip(independent / 100 - 1, 0, 4) / 8)
        stretches = np.stack([_mean(part) for part in np.array_split(means[:, 0], _STRETCHES)])
        wandering = np.clip(_variance(stretches) / np.maximum(variance[0], 1e-12), 0, 1) ** 2
        reach = _sigmas(np.minimum(chance * steps, 0.01)) * (1 + TUNING.room_for_wander * wandering)
        for name, seen in (("per_low", middle - low), ("per_high", high - middle)):
            limit = np.hypot(reach * np.maximum(seen / _sigmas(tail), plain), least)
            self.register_buffer(name, _tensor(np.where(count >= _LEAST_ROWS, 1 / limit, 0)))
        if kind == Kind.UNREST:  # nobody minds a sensor that is easier to predict than it was
            self.per_low.zero_()
        if kind == Kind.NOISE:  # UNREST sees more noise, and better
            self.per_high.zero_()
        self.confirmed = [number for number, span in enumerate(spans) if number and span >= _CONFIRMED_FROM]
        self.register_buffer("middle", _tensor(middle))
        self.register_buffer("deadband", _tensor(deadband))

    def forward(self, means: Tensor) -> tuple[Tensor, Tensor]:
        off = torch.where(means.isnan(), 0, means - self.middle)
        # A long mean counts only as far as the next shorter one bears it out, so a spike does not linger in it.
        means_so_far = list(off.unbind(1))
        for number in self.confirmed:
            shorter = TUNING.borne_out * means_so_far[number - 1]
            means_so_far[number] = means_so_far[number].maximum(shorter.clamp(max=0)).minimum(shorter.clamp(min=0))
        off = torch.stack(means_so_far, 1)
        deviation = (off - self.deadband).relu() * self.per_high - (-off - self.deadband).relu() * self.per_low
        return deviation.flatten(1), (0 * off + self.middle).flatten(1)


def _quantile(ranked: NDArray, count: NDArray, share: NDArray | float) -> NDArray:
    """Of columns that are sorted with their NaNs last, and hold `count` numbers. 0 where they hold none."""
    rows = (share * np.maximum(count - 1, 0)).round().astype(np.intp)
    return np.nan_to_num(np.take_along_axis(ranked, rows[None], axis=0)[0])


def _sigmas(chance: NDArray) -> NDArray:
    return -np.vectorize(NormalDist().inv_cdf)(chance)


def _mean(values: NDArray) -> NDArray:
    count = np.isfinite(values).sum(axis=0)
    return np.nansum(values, axis=0, dtype=np.float64) / np.where(count, count, np.nan)


def _variance(values: NDArray) -> NDArray:
    return np.nan_to_num(_mean((values - _mean(values).astype(np.float32)) ** 2))


def _tensor(array: NDArray) -> Tensor:
    return torch.tensor(array, dtype=torch.float32)
