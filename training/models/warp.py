"""Scaling that also evens out a sensor whose noise grows with its level, such as dust or power."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from training.models.neighbour_regression import standardise

FULL = 100
_POWERS = (1.0, 0.6, 0.3)
_WORTH_IT = 0.02
"""The gain in log likelihood per step for which a lower power is taken."""
_FIT_PAIRS = 20_000
_AT_A_BOUND = 0.005
_NO_BOUND = 1e30
_BROKEN = 0.01
"""Standard deviations beyond a bound, which is more than rounding."""
_FURTHEST = 1e4


class Warp(nn.Module):
    """A signed power, then standardisation. It rises everywhere, so quantiles carry over in both directions."""

    table: Tensor
    """A row per sensor: power, knee, centre, scale, floor and ceiling."""

    def __init__(self, value: NDArray, bends: bool = True) -> None:
        """`value` is (steps, sensors) in time order, with NaN for missing."""
        super().__init__()
        rows = [_fit(column[~np.isnan(column)], bends) for column in value.T]
        self.register_buffer("table", torch.tensor(np.array(rows), dtype=torch.float32))

    def forward(self, value: Tensor, sensor: Tensor | None = None) -> Tensor:
        """(..., sensors), or one reading of each `sensor`. NaN stays NaN."""
        power, knee, centre, scale, _, _ = (self.table if sensor is None else self.table[sensor]).unbind(1)
        bent = value.sign() * ((value.abs() + knee) ** power - knee**power)
        return (torch.where(power < 1, bent, value) - centre) / scale

    def undo(self, standard: Tensor, sensor: Tensor, seen: Tensor | None = None) -> Tensor:
        """Back in the unit of each `sensor`, and within its bounds, unless the reading `seen` has broken them."""
        power, knee, centre, scale, floor, ceiling = self.table[sensor].unbind(-1)
        if seen is not None:
            floor = torch.where(seen < self(floor, sensor) - _BROKEN, -_NO_BOUND, floor)
            ceiling = torch.where(seen > self(ceiling, sensor) + _BROKEN, _NO_BOUND, ceiling)
        bent = centre + scale * standard.clamp(-_FURTHEST, _FURTHEST)
        value = torch.where(power < 1, bent.sign() * ((bent.abs() + knee**power) ** (1 / power) - knee), bent)
        return value.maximum(floor).minimum(ceiling)

    def standard(self, value: NDArray) -> NDArray[np.float32]:
        return self(torch.from_numpy(value.astype(np.float32))).clamp(-_FURTHEST, _FURTHEST).numpy()

    def of_cells(self, value: NDArray, sensor: NDArray) -> NDArray[np.float32]:
        return self(torch.from_numpy(value), torch.from_numpy(sensor)).clamp(-_FURTHEST, _FURTHEST).numpy()

    def raw(self, standard: NDArray, sensor: NDArray) -> NDArray[np.float32]:
        return self.undo(torch.from_numpy(standard), torch.from_numpy(sensor)).numpy()


def _fit(readings: NDArray, bends: bool) -> tuple[float, ...]:
    """The power under which the changes from step to step look most alike, by their Laplace likelihood."""
    if len(readings) < 2:
        return 1, 1, readings.sum(), 1, -_NO_BOUND, _NO_BOUND
    stride = 1 + len(readings) // _FIT_PAIRS
    pairs = np.column_stack([readings[:-1:stride], readings[1::stride]]).astype(np.float64)
    pairs[np.isnan(standardise(pairs.reshape(-1, 1))[2]).reshape(-1, 2)] = np.nan
    value, pairs = pairs[~np.isnan(pairs)], pairs[~np.isnan(pairs).any(1)]
    knee, power = 0.1 * np.abs(value).mean(), 1.0
    if bends and value.min() >= 0 and np.diff(pairs).any():
        height = np.log(pairs + knee).mean()
        likelihood = [(p - 1) * height - np.log(np.abs(np.diff((pairs + knee) ** p / p)).mean()) for p in _POWERS]
        power = _POWERS[int(np.argmax(np.array(likelihood) - _WORTH_IT * np.arange(len(_POWERS))))]
    (centre,), (scale,), _ = standardise(
        ((value + knee) ** power - knee**power)[:, None] if power < 1 else value[:, None]
    )
    at_zero, at_full = rests_at_bounds(value)
    skewed = power < 1 and np.median(value) < value.mean() - 0.1 * value.std()
    return power, knee, centre, scale, 0 if at_zero or skewed else -_NO_BOUND, FULL if at_full else _NO_BOUND


def rests_at_bounds(readings: NDArray) -> tuple[bool, bool]:
    """At 0, and at FULL. Only these are trusted as bounds: a mild autumn says nothing of how cold winter gets."""
    at_zero = readings.min() == 0 and np.mean(readings == 0) > _AT_A_BOUND
    at_full = readings.max() == FULL and np.mean(readings == FULL) > _AT_A_BOUND
    return bool(at_zero), bool(at_full)
