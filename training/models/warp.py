"""Scaling that also evens out a sensor whose noise grows with its level, such as dust or power."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from training.core.scaling import Scaler, without_wild

_POWERS = (1.0, 0.6, 0.3)
_WORTH_IT = 0.02
"""The gain in log likelihood per step for which a lower power is taken."""
_FIT_PAIRS = 20_000
_FURTHEST = 1e4


class Warp(nn.Module):
    """A signed power, then standardisation. It rises everywhere, so quantiles carry over in both directions.

    It bends only a sensor that was never negative, so it does nothing for a meter that also exports.
    """

    table: Tensor
    """A row per sensor: power, knee, centre and scale."""

    def __init__(self, value: NDArray, bends: bool = True) -> None:
        """`value` is (steps, sensors) in time order, with NaN for missing."""
        super().__init__()
        rows = [_fit(column[~np.isnan(column)], bends) for column in value.T]
        self.register_buffer("table", torch.tensor(np.array(rows), dtype=torch.float32))

    def forward(self, value: Tensor, sensor: Tensor | None = None) -> Tensor:
        """(..., sensors), or one reading of each `sensor`. NaN stays NaN."""
        power, knee, centre, scale = (self.table if sensor is None else self.table[sensor]).unbind(1)
        bent = value.sign() * ((value.abs() + knee) ** power - knee**power)
        return (torch.where(power < 1, bent, value) - centre) / scale

    def undo(self, standard: Tensor, sensor: Tensor) -> Tensor:
        """Back in the unit of each `sensor`."""
        power, knee, centre, scale = self.table[sensor].unbind(-1)
        bent = centre + scale * standard.clamp(-_FURTHEST, _FURTHEST)
        return torch.where(power < 1, bent.sign() * ((bent.abs() + knee**power) ** (1 / power) - knee), bent)

    def standard(self, value: NDArray) -> NDArray[np.float32]:
        return self(torch.from_numpy(value.astype(np.float32))).clamp(-_FURTHEST, _FURTHEST).numpy()

    def of_cells(self, value: NDArray, sensor: NDArray) -> NDArray[np.float32]:
        return self(torch.from_numpy(value), torch.from_numpy(sensor)).clamp(-_FURTHEST, _FURTHEST).numpy()

    def raw(self, standard: NDArray, sensor: NDArray) -> NDArray[np.float32]:
        return self.undo(torch.from_numpy(standard), torch.from_numpy(sensor)).numpy()


def _fit(readings: NDArray, bends: bool) -> tuple[float, ...]:
    """The power under which the changes from step to step look most alike, by their Laplace likelihood."""
    if len(readings) < 2:
        return 1, 1, readings.sum(), 1
    stride = 1 + len(readings) // _FIT_PAIRS
    pairs = np.column_stack([readings[:-1:stride], readings[1::stride]]).astype(np.float64)
    pairs = without_wild(pairs.reshape(-1, 1)).reshape(-1, 2)
    value = pairs[~np.isnan(pairs)]
    pairs = pairs[~np.isnan(pairs).any(1)]
    knee = 0.1 * np.abs(value).mean()
    power = 1.0
    if bends and value.min() >= 0 and np.diff(pairs).any():
        height = np.log(pairs + knee).mean()
        likelihood = [(p - 1) * height - np.log(np.abs(np.diff((pairs + knee) ** p / p)).mean()) for p in _POWERS]
        power = _POWERS[int(np.argmax(np.array(likelihood) - _WORTH_IT * np.arange(len(_POWERS))))]
    bent = (value + knee) ** power - knee**power if power < 1 else value
    scaler = Scaler.fit(bent[:, None])
    return power, knee, scaler.centre[0], scaler.scale[0]
