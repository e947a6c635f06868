"""The habits of states, events and categories: the hours they keep, their silences, and how long they stay put.

It knows working days from weekends, given two weeks of history. It does not know holidays.
"""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

SLOT = 1800
_DAY_SLOTS = 86400 // SLOT
_WEEK_SLOTS = 7 * _DAY_SLOTS
_WORKING_DAYS = 5
_WITH_THE_OTHERS = 2.0
_ANY_HOUR = 0.01
"""The weights, in bouts of activity, of the beliefs that a sensor keeps the site's hours, and that it keeps none."""
_ODD = 3.0
_LEAST_SILENCE = 6.0
"""Both are in nats."""
_LEAVING = 120.0
"""Any sensor that was active in these last seconds before a silence may be where it began."""
_LEAST_BOUTS = 25
"""A sensor that was used less often than this is never missed."""
_MOST_VALUES = 128
ABSENCE = 20 * 3600
"""Seconds. A crowd that was silent for longer was away or not recorded, which says nothing of an ordinary day."""


def _per_slot(share: NDArray, clock: NDArray, days: float, kernel: NDArray) -> NDArray:
    """(week's slots, columns): the mean of `share` near each time of day. Flat, unless there are two days of it."""
    known = np.isfinite(share)
    slot = (clock[:, 0] // SLOT).astype(np.intp)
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


def _limit(silences: NDArray, exceptions: int) -> Tensor:
    ranked = np.sort(np.pad(silences, ((exceptions + 1, 0), (0, 0))), axis=0)
    return torch.tensor(ranked[-1 - exceptions] + _LEAST_SILENCE, dtype=torch.float32)


class OddHours(nn.Module):
    """How unlikely activity is at this time of day. It fails for a while after a routine has moved."""

    surprise: Tensor

    def __init__(self, idle: NDArray, clock: NDArray, sensors: int, days: float, step: float) -> None:
        super().__init__()
        self.sensors = sensors
        self.lately = max(step, 300.0)
        kernel = (1 + np.arange(_DAY_SLOTS) * SLOT / max(SLOT, step)) ** -4.0
        rate = _per_slot(_bouts(idle[:, :sensors], self.lately), clock, days, kernel)
        bouts = rate.mean(axis=0) * days * 86400 / self.lately
        own = rate / np.maximum(rate.mean(axis=0), 1e-12)
        others = np.median(own[:, bouts > 0], axis=1, keepdims=True) if bouts.any() else 1
        relative = (bouts * own + _WITH_THE_OTHERS * others + _ANY_HOUR) / (bouts + _WITH_THE_OTHERS + _ANY_HOUR)
        # Two or three bouts make no habit.
        surprise = -np.log(relative).clip(max=0) * bouts / (bouts + 3) / _ODD
        self.register_buffer("surprise", torch.tensor(surprise, dtype=torch.float32))

    def forward(self, idle: Tensor, clock: Tensor) -> tuple[Tensor, Tensor]:
        deviation = _look_up(self.surprise, clock / SLOT) * (idle[:, : self.sensors] < self.lately)
        return deviation, 0 * deviation


class Silences(nn.Module):
    """A silence is as strange as the activity that its hours would usually have held.

    A crowd's is judged by where it began: one that follows the front door may be long, and one that follows the
    bedroom may not. Columns are the sensors, and then the crowds.
    """

    hazard: Tensor
    summed: Tensor
    """Per second in each slot of the week, and in all from Monday to that slot."""
    limit: Tensor
    limit_after: Tensor
    """(sensors, crowds): the limit of a crowd's silence that began at that sensor."""

    def __init__(
        self, idle: NDArray, quiet: NDArray, lead: NDArray, clock: NDArray, crowds: NDArray, days: float, recent: float
    ) -> None:
        super().__init__()
        chance = _per_slot(_bouts(idle, recent), clock, days, 0.4 ** np.arange(_DAY_SLOTS))
        hazard = -np.log1p(-0.95 * chance) / recent
        hazard[:, np.flatnonzero(crowds.any(axis=1))] = 2 / recent  # their silences are in the crowd's busy time
        self.register_buffer("hazard", torch.tensor(hazard, dtype=torch.float32))
        self.register_buffer("summed", (self.hazard.cumsum(0) - self.hazard) * SLOT)
        # Each silence counts once, where it ends. The worst few do not, so that one bad day spoils nothing.
        ends = ~(np.diff(quiet, axis=0, append=np.nan) >= 0) & (quiet > recent / 4)
        rows = ends.any(axis=1)
        sensors = len(crowds)
        missed = self._missed(torch.tensor(quiet[rows]), torch.tensor(clock[rows])).numpy() * ends[rows]
        if days >= 14:  # a weekend that is always silent is known by then, and is not missed
            half_a_day = self.summed[-1, sensors:].numpy() / 14
            missed[:, sensors:] *= (quiet[rows, sensors:] < ABSENCE) | (missed[:, sensors:] < half_a_day)
        missed_after = (missed[:, sensors:] @ crowds.T) * (lead[rows] == 0)
        self.register_buffer("limit", _limit(missed[:, :sensors], min(3, int(days) // 7)))
        self.limit[(np.diff(idle[:, :sensors], axis=0) < 0).sum(axis=0) < _LEAST_BOUTS] = 1e9
        self.register_buffer("limit_after", _limit(missed_after, int(days >= 14))[:, None] * torch.tensor(crowds))

    def forward(self, quiet: Tensor, lead: Tensor, clock: Tensor) -> tuple[Tensor, Tensor]:
        missed = self._missed(quiet, clock)
        sensors = len(self.limit)
        deviation = missed[:, :sensors] / self.limit
        if self.limit_after.numel():
            limit = ((lead <= _LEAVING)[..., None] * self.limit_after).amax(1).clamp(min=_LEAST_SILENCE)
            deviation = torch.cat([deviation, missed[:, sensors:] / limit], dim=1)
        return deviation, 0 * deviation

    def _missed(self, quiet: Tensor, clock: Tensor) -> Tensor:
        return (self._until(clock) - self._until(clock - _known(quiet))).relu()

    def _until(self, seconds: Tensor) -> Tensor:
        slots = (seconds / SLOT).floor()
        weeks = (slots / _WEEK_SLOTS).floor()
        slot = slots - weeks * _WEEK_SLOTS
        whole_week = self.summed[-1] + self.hazard[-1] * SLOT
        return weeks * whole_week + _look_up(self.summed, slot) + _look_up(self.hazard, slot) * (seconds - slots * SLOT)


class Spells(nn.Module):
    """A value that lasts longer than it ever did, or was never seen. A sensor's commonest value may last for ever."""

    per_longest: Tensor
    commonest: Tensor

    def __init__(self, held: NDArray, shown: NDArray, step: float, least: float) -> None:
        super().__init__()
        self.step = step
        rows, columns = np.nonzero(np.isfinite(shown))
        values = shown[rows, columns].clip(0, _MOST_VALUES).astype(np.intp)
        sensors = shown.shape[1]
        shape = int(values.max(initial=1)) + 2, sensors  # the last row is for values beyond all that were seen
        cell = values * sensors + columns
        count = np.bincount(cell, minlength=shape[0] * sensors).reshape(shape)
        longest = np.zeros(shape, np.float32)
        np.maximum.at(longest.reshape(-1), cell, held[rows, columns])
        per_longest = 1 / np.where(count, 1.5 * longest + least, step / 16)
        per_longest[count.argmax(axis=0), np.arange(sensors)] = 0
        self.register_buffer("per_longest", torch.tensor(per_longest * count.any(axis=0), dtype=torch.float32))
        self.register_buffer("commonest", torch.tensor(count.argmax(axis=0), dtype=torch.float32))

    def forward(self, held: Tensor, shown: Tensor) -> tuple[Tensor, Tensor]:
        per_longest = _look_up(self.per_longest, _known(shown).clamp(0, len(self.per_longest) - 1))
        share = (_known(held) + self.step) * per_longest
        deviation = share.minimum(share.sqrt())
        return deviation, 0 * deviation + self.commonest
