"""The habits of states, events and categories: the hours they keep, their silences, and how long they stay put.

It knows working days from weekends, given two weeks of history. It does not know holidays.
"""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from training.models.normal_range import quantile

SLOT = 1800
_DAY_SLOTS = 86400 // SLOT
_WEEK_SLOTS = 7 * _DAY_SLOTS
_WORKING_DAYS = 5
_NEVER_SEEN = 0.01
"""The weight, in bouts of activity, of the belief that a sensor may fire at any hour."""
_ODD = 3.0
_LEAST_SILENCE = 4.0
"""Both are in nats."""
_MOST_VALUES = 64


def _per_slot(share: NDArray, clock: NDArray, days: float, kernel: NDArray) -> NDArray:
    """(week's slots, columns): the mean of `share` near each time of day. Flat, unless there are two days of it."""
    known, slot = np.isfinite(share), (clock[:, 0] // SLOT).astype(np.intp)
    sums = np.zeros((_WEEK_SLOTS, 2 * share.shape[1]), np.float32)
    cells = np.concatenate([np.nan_to_num(share), known], axis=1, dtype=np.float32)
    torch.from_numpy(sums).index_add_(0, torch.from_numpy(slot), torch.from_numpy(cells))
    apart = np.abs(np.arange(_DAY_SLOTS)[:, None] - np.arange(_DAY_SLOTS))
    near = kernel[np.minimum(apart, _DAY_SLOTS - apart)] if days >= 2 else np.ones(apart.shape)
    weekend = np.arange(7) >= _WORKING_DAYS
    alike = np.where(weekend[:, None] == weekend, 1, 0.02 if days >= 14 else 1)
    total, count = np.split(np.kron(alike, near) @ sums, 2, axis=1)
    return total / np.maximum(count, 1e-9)


def _bouts(idle: NDArray, recent: float) -> NDArray:
    return np.where(np.isnan(idle), np.nan, idle < recent)


def _look_up(table: Tensor, rows: Tensor) -> Tensor:
    """`table[rows[b, c], c]`"""
    return table.flatten()[rows.long() * table.shape[1] + torch.arange(table.shape[1])]


def _known(feature: Tensor) -> Tensor:
    return torch.where(feature.isnan(), 0, feature)


class OddHours(nn.Module):
    surprise: Tensor

    def __init__(self, idle: NDArray, clock: NDArray, sensors: int, days: float, step: float) -> None:
        super().__init__()
        self.sensors, self.lately = sensors, max(step, 300.0)
        kernel = (1 + np.arange(_DAY_SLOTS) * SLOT / max(SLOT, step)) ** -4.0
        rate = _per_slot(_bouts(idle[:, :sensors], self.lately), clock, days, kernel)
        bouts = rate.mean(axis=0) * days * 86400 / self.lately
        relative = (bouts * rate / np.maximum(rate.mean(axis=0), 1e-12) + _NEVER_SEEN) / (bouts + _NEVER_SEEN)
        # Two or three bouts make no habit.
        surprise = -np.log(relative).clip(max=0) * bouts / (bouts + 3) / _ODD
        self.register_buffer("surprise", torch.tensor(surprise, dtype=torch.float32))

    def forward(self, idle: Tensor, clock: Tensor) -> tuple[Tensor, Tensor]:
        deviation = _look_up(self.surprise, clock / SLOT) * (idle[:, : self.sensors] < self.lately)
        return deviation, 0 * deviation


class Silences(nn.Module):
    """A silence is as strange as the activity that its hours would usually have held."""

    hazard: Tensor
    summed: Tensor
    """Per second in each slot of the week, and in all from Monday to that slot."""
    per_limit: Tensor

    def __init__(self, idle: NDArray, quiet: NDArray, clock: NDArray, days: float, recent: float) -> None:
        super().__init__()
        chance = _per_slot(_bouts(idle, recent), clock, days, 0.4 ** np.arange(_DAY_SLOTS))
        hazard = -np.log1p(-0.95 * chance) / recent
        self.register_buffer("hazard", torch.tensor(hazard, dtype=torch.float32))
        self.register_buffer("summed", (self.hazard.cumsum(0) - self.hazard) * SLOT)
        self.register_buffer("per_limit", torch.ones(idle.shape[1]))
        some = slice(None, None, 1 + quiet.size // 2**20)
        seen = self(torch.tensor(quiet[some]), torch.tensor(clock[some]))[0].numpy() + 0 * quiet[some]
        usual = quantile(np.sort(seen, axis=0), np.isfinite(seen).sum(axis=0), 0.99)
        self.per_limit = torch.tensor(1 / (usual + _LEAST_SILENCE), dtype=torch.float32)

    def forward(self, quiet: Tensor, clock: Tensor) -> tuple[Tensor, Tensor]:
        deviation = (self._until(clock) - self._until(clock - _known(quiet))).relu() * self.per_limit
        return deviation, 0 * deviation

    def _until(self, seconds: Tensor) -> Tensor:
        slots = (seconds / SLOT).floor()
        weeks = (slots / _WEEK_SLOTS).floor()
        slot, whole_week = slots - weeks * _WEEK_SLOTS, self.summed[-1] + self.hazard[-1] * SLOT
        return weeks * whole_week + _look_up(self.summed, slot) + _look_up(self.hazard, slot) * (seconds - slots * SLOT)


class Spells(nn.Module):
    """A value that lasts longer than it ever did, or was never seen. A sensor's commonest value may last for ever."""

    per_longest: Tensor
    commonest: Tensor

    def __init__(self, held: NDArray, shown: NDArray, step: float, least: float, accepted_after: float) -> None:
        super().__init__()
        self.step, self.accepted_after = step, accepted_after
        rows, columns = np.nonzero(np.isfinite(shown))
        values, sensors = shown[rows, columns].clip(0, _MOST_VALUES).astype(np.intp), shown.shape[1]
        shape = int(values.max(initial=1)) + 2, sensors  # the last row is for values beyond all that were seen
        cell = values * sensors + columns
        count, longest = np.bincount(cell, minlength=shape[0] * sensors).reshape(shape), np.zeros(shape, np.float32)
        np.maximum.at(longest.reshape(-1), cell, held[rows, columns])
        per_longest = 1 / np.where(count, 1.5 * longest + least, step / 16)
        per_longest[count.argmax(axis=0), np.arange(sensors)] = 0
        self.register_buffer("per_longest", torch.tensor(per_longest * count.any(axis=0), dtype=torch.float32))
        self.register_buffer("commonest", torch.tensor(count.argmax(axis=0), dtype=torch.float32))

    def forward(self, held: Tensor, shown: Tensor) -> tuple[Tensor, Tensor]:
        per_longest = _look_up(self.per_longest, _known(shown).clamp(0, len(self.per_longest) - 1))
        deviation = ((_known(held) + self.step) * per_longest).sqrt() * (held < self.accepted_after)
        return deviation, 0 * deviation + self.commonest
