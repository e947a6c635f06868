"""A memory of normal windows, per sensor and time scale. A window is as strange as it is far from the nearest.

Distance is judged against what is usual near that window: a busy stretch never repeats as exactly as a calm one.
It fails where normal behaviour has more forms than the memory has room for; the threshold then rises to match.
"""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from training.tasks.anomaly.tuning import TUNING

_FLOATS = 2**18
_SIZES = 32, 1536
_FAR = 1e15


def memory_size(scales: int, sensors: int, points: int) -> int:
    return int(np.clip(_FLOATS // (scales * sensors * points), *_SIZES))


class WindowMemory(nn.Module):
    """(batch, scales, sensors, points) windows become a deviation for each sensor, near 1 at the edge of normal."""

    memory: Tensor
    """(scales * sensors, points + 2, size)"""
    centring: Tensor
    typical: Tensor
    per_limit: Tensor

    def __init__(self, windows: NDArray, when: NDArray, apart: NDArray, wanders: NDArray, quantum: NDArray) -> None:
        """`when` is each row's step. Only windows `apart` (scales, sensors) steps or more count as repeats."""
        super().__init__()
        _, self.scales, self.sensors, points = windows.shape
        size = min(memory_size(self.scales, self.sensors, points), len(windows))
        self.register_buffer("centring", torch.tensor(1 - TUNING.level_weight * ~wanders, dtype=torch.float32)[:, None])
        drawn, kept = _drawn(windows, size)
        memory = self._centred(torch.from_numpy(drawn)).contiguous()
        unused = torch.from_numpy(kept < 0)
        bias = (-0.5 * memory.square().sum(2)).masked_fill(unused, -_FAR)[:, None]

        times = torch.from_numpy(when[kept].astype(np.int32))
        gaps = apart.ravel().tolist()
        floors = np.tile(np.hypot(quantum / 2, TUNING.negligible_distance), self.scales).tolist()
        rows = [_repeats(*each) for each in zip(memory, bias, times, gaps, floors, strict=True)]
        strictness, typical, distance = (torch.stack(column) for column in zip(*rows, strict=True))
        # One product then gives every squared distance, already weighed by its window's strictness.
        terms = torch.cat([-2 * memory, torch.ones_like(memory[..., :1]), -2 * bias.transpose(1, 2)], 2)
        self.register_buffer("memory", (terms * strictness[..., None].square() / points).transpose(1, 2).contiguous())
        usual = (distance * strictness).view(self.scales, self.sensors, size)
        middle, edge = usual.nanquantile(torch.tensor([0.5, 0.98]), dim=2).nan_to_num()
        live = (strictness.amax(1) > 0).view(self.scales, self.sensors).sum(0).clamp(min=1)
        limit = ((edge - middle).sum(0) / live).clamp(min=TUNING.least_shape_limit)
        self.register_buffer("typical", middle[..., None])
        self.register_buffer("per_limit", 1 / (live ** (1 / TUNING.pooling) * limit))
        self.reach = (typical.view(self.scales, self.sensors).mean(0) * (1 + limit)).numpy()
        """How far each sensor's windows may lie from a normal one, roughly, before they deviate."""

    def forward(self, windows: Tensor) -> tuple[Tensor, Tensor]:
        void = windows[..., 0].isnan().permute(1, 2, 0)  # (scales, sensors, batch)
        windows = torch.where(windows.isnan(), 0, windows)
        query = self._centred(windows)
        energy = query.square().sum(2, keepdim=True)
        # Nothing may depend on which window is the nearest: coarse readings tie, and rounding would decide.
        squares = torch.cat([query, energy, torch.ones_like(energy)], 2) @ self.memory
        strangeness = squares.amin(2).relu().sqrt()
        excess = torch.where(void, 0, strangeness.view(self.scales, self.sensors, -1) - self.typical)
        deviation = excess.relu().pow(TUNING.pooling).sum(0).pow(1 / TUNING.pooling).T * self.per_limit
        return deviation, torch.zeros_like(deviation)

    def _centred(self, windows: Tensor) -> Tensor:
        centred = windows - self.centring * windows.mean(3, keepdim=True)
        return centred.flatten(1, 2).transpose(0, 1)  # (scales * sensors, batch, points)


def _drawn(windows: NDArray, size: int) -> tuple[NDArray, NDArray]:
    """Up to `size` whole windows for each scale and sensor, and their rows, with -1 for a place left empty."""
    order = np.random.default_rng(0).permutation(len(windows))
    whole = np.isfinite(windows[..., 0])[order]
    first = np.argsort(~whole, axis=0, kind="stable")[:size]
    rows = order[first]
    found = np.take_along_axis(whole, first, axis=0)
    scale, sensor = np.indices(rows.shape[1:])
    return np.nan_to_num(windows[rows, scale, sensor]), np.where(found, rows, -1).reshape(size, -1).T


def _repeats(memory: Tensor, bias: Tensor, when: Tensor, apart: int, least: float) -> tuple[Tensor, Tensor, Tensor]:
    """For one scale of one sensor: each window's strictness, the typical distance to a repeat, and each one's own."""
    used = bias[0] > -_FAR
    likeness = torch.addmm(bias, memory, memory.T)
    similar = likeness.topk(min(len(memory), max(4, int(used.sum()) // 100)), dim=1, sorted=False).indices
    repeat = likeness.masked_fill_((when[:, None] - when).abs_() < apart, -_FAR).numpy().argmax(1)
    repeats = used & (likeness[np.arange(len(memory)), repeat] > -_FAR / 2)
    distance = torch.where(repeats, (memory - memory[repeat]).square().mean(1).sqrt(), torch.nan)
    if repeats.sum() < _SIZES[0] // 2:
        return torch.zeros(len(memory)), torch.tensor(0.0), distance * torch.nan
    typical = distance.nanmean()
    nearby = distance[similar].nanmean(1).nan_to_num(float(distance.nanmean()))
    typical, nearby = ((each.square() + least**2).sqrt() for each in (typical, nearby))
    return (nearby / typical + TUNING.calm) ** -TUNING.locality / typical, typical, distance
