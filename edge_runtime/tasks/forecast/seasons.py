"""Remembers earlier days coarsely, and gives views of them around the present time of day."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from edge_runtime.stream.local_clock import time_of_week
from edge_runtime.tasks.forecast.spec import KNOTS, Spec
from edge_runtime.times import DAY, HOUR, WEEK

_SLOTS_AT_ONCE = 64
_UNLIKE_DAY = np.array([[0.002], [0.05]])
"""In each view of days, the weight of a workday for a weekend day, and the other way round."""
_FADING = np.array([[0.3], [1.0]])
"""In each view of days, a day's weight beside the next day's."""
_AROUND = np.arange(KNOTS[0] - 1, KNOTS[-1] + 2)


def is_weekend(since_monday: NDArray[np.int64]) -> NDArray[np.bool_]:
    return since_monday >= 5 * DAY


def _is_new(slots: NDArray[np.int64]) -> NDArray[np.bool_]:
    return np.concatenate([[True], slots[1:] != slots[:-1]])


class Seasons:
    """The views are means: of mostly the latest day of today's kind, of all such days, and of earlier weeks."""

    def __init__(self, spec: Spec, step: int, timezone: str) -> None:
        self._spec, self._step, self._timezone = spec, step, timezone
        self._span = spec.slot * step
        self._back = np.array(spec.days_back) * DAY
        size = (int(self._back.max()) + HOUR) // self._span + len(_AROUND) + _SLOTS_AT_ONCE
        self._means = np.full((size, len(spec.nodes)), np.nan, np.float32)
        """A ring, with a row per slot."""
        self._slot_in_row = np.full(size, np.iinfo(np.int64).min)
        self._open_sum, self._open_count = np.zeros(len(spec.nodes)), np.zeros(len(spec.nodes))
        self._latest: tuple[int, NDArray, NDArray] | None = None
        """A slot and its `_around`, which serves all of that slot's steps."""

    def push(self, time: NDArray[np.int64], value: NDArray[np.float32], wanted: NDArray[np.bool_]) -> NDArray:
        """Remembers the steps, and gives the views at the `wanted` ones: (steps, sensors, views, 1 + knots)."""
        slots = time // self._span
        views = [np.zeros((0, value.shape[1], self._spec.views, len(KNOTS) + 1), np.float32)]
        for start, stop in pairwise([*np.flatnonzero(_is_new(slots // _SLOTS_AT_ONCE)).tolist(), len(time)]):
            self._remember(slots[start:stop], value[start:stop])
            if wanted[start:stop].any():
                views.append(self._views(time[start:stop][wanted[start:stop]]))
        return np.concatenate(views)

    def _remember(self, slots: NDArray[np.int64], value: NDArray[np.float32]) -> None:
        starts = np.flatnonzero(_is_new(slots))
        slots = slots[starts]
        rows, known = slots % len(self._means), ~np.isnan(value)
        total = np.add.reduceat(np.where(known, value, 0), starts, dtype=np.float64)
        count = np.add.reduceat(known, starts, dtype=np.float64)
        if self._slot_in_row[rows[0]] == slots[0]:
            total[0] += self._open_sum
            count[0] += self._open_count
        self._open_sum, self._open_count = total[-1], count[-1]
        self._means[rows] = total / np.where(count, count, np.nan)
        self._slot_in_row[rows] = slots

    def _views(self, time: NDArray[np.int64]) -> NDArray[np.float32]:
        slots = time // self._span
        if self._latest and self._latest[0] == slots[0] == slots[-1]:
            _, mean, weight = self._latest
        else:
            new = _is_new(slots)
            mean, weight = (each[new.cumsum() - 1] for each in self._around(slots[new]))
            self._latest = int(slots[-1]), mean[-1:].copy(), weight[-1:].copy()
        # A slot's mean stands for its middle, so a step lies between its own slot and the one before or after.
        late = ((time % self._span + self._step / 2) / self._span - 0.5).astype(np.float32)[:, None, None, None]
        here = mean[:, :, 1:-1]
        knots = here + np.abs(late) * (np.where(late > 0, mean[:, :, 2:], mean[:, :, :-2]) - here)
        return np.concatenate([knots, weight.repeat(len(time) // len(weight), 0)], 2).transpose(0, 3, 1, 2)

    def _around(self, slots: NDArray[np.int64]) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """Each view's means (slots, views, around, sensors), and the weight of its days (slots, views, 1, sensors)."""
        start = slots * self._span
        today = time_of_week(start, self._timezone)[:, None]
        then = np.stack([time_of_week(start - back, self._timezone) for back in self._back.tolist()], 1)
        clock_change = (today - then - self._back + WEEK // 2) % WEEK - WEEK // 2
        earlier = slots[:, None] - np.rint((self._back - clock_change) / self._span).astype(np.int64)
        needed = earlier[..., None] + _AROUND  # (slots, days, around)
        rows = needed % len(self._means)
        stored = ((self._slot_in_row[rows] == needed) & (needed < slots[:, None, None])).all(2)
        days = self._means[rows]  # (slots, days, around, sensors)
        whole = stored[..., None] & ~np.isnan(days.sum(2))
        np.copyto(days, 0, where=~whole[:, :, None])

        shares = self._shares(is_weekend(today) == is_weekend(then))  # (slots, views, days)
        weight = shares @ whole.astype(np.float32)
        mean = (shares @ days.reshape(*days.shape[:2], -1)).reshape(*shares.shape[:2], *days.shape[2:])
        return mean / np.maximum(weight, 1e-12)[:, :, None], weight[:, :, None]

    def _shares(self, alike: NDArray[np.bool_]) -> NDArray[np.float32]:
        days, shares = self._spec.days, np.zeros((len(alike), self._spec.views, len(self._back)), np.float32)
        if days:
            weights = np.where(alike[:, None, :days], 1, _UNLIKE_DAY) * _FADING ** np.arange(days)
            shares[:, :2, :days] = weights / weights.max(2, keepdims=True)
        shares[:, -1, days:] = 1
        return shares
