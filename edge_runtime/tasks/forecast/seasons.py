"""Remembers earlier days coarsely, and gives views of them around the present time of day."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from edge_runtime.stream.local_clock import time_of_week
from edge_runtime.tasks.forecast.spec import Spec
from edge_runtime.times import DAY, HOUR, WEEK

_SLOTS_AT_ONCE = 64
_OVERHANG = 3
"""Slots. A day whose last knots lie this little in the future still counts, and they get the newest slot's mean."""


def is_weekend(since_monday: NDArray[np.int64]) -> NDArray[np.bool_]:
    return since_monday >= 5 * DAY


def _is_new(slots: NDArray[np.int64]) -> NDArray[np.bool_]:
    return np.concatenate([[True], slots[1:] != slots[:-1]])


class Seasons:
    """A mean per slot of time and sensor, kept for as many days as the spec's views need."""

    def __init__(self, spec: Spec, step: int, timezone: str) -> None:
        self._step = step
        self._timezone = timezone
        self._span = spec.slot * step
        self._back = np.array(spec.days_back) * DAY
        knots = np.array(spec.knots)
        # A step lies between the middles of two slots, unless a slot is one step.
        self._around = knots if spec.slot == 1 else np.unique([knots - 1, knots, knots + 1])
        self._knot = self._around.searchsorted(knots)
        self._faded = np.zeros((len(spec.views), len(self._back)), np.float32)
        for row, view in zip(self._faded, spec.views, strict=True):
            row[np.searchsorted(spec.days_back, view.days)] = view.fading ** np.arange(len(view.days))
        self._unlike = np.array([[view.unlike] for view in spec.views], np.float32)
        self._relative = np.array([[view.relative] for view in spec.views])

        size = (int(self._back[-1]) + HOUR) // self._span - self._around[0] + 2 + _SLOTS_AT_ONCE
        self._means = np.full((size, len(spec.nodes)), np.nan, np.float32)
        """A ring, with a row per slot."""
        self._slot_in_row = np.full(size, np.iinfo(np.int64).min)
        self._open_sum = np.zeros(len(spec.nodes))
        self._open_count = np.zeros(len(spec.nodes))
        self._latest: tuple[int, NDArray, NDArray] | None = None
        """A slot and its `_slot_views`, which serve all of that slot's steps."""

    def push(self, time: NDArray[np.int64], value: NDArray[np.float32], wanted: NDArray[np.bool_]) -> NDArray:
        """Remembers the steps, and gives the views at the `wanted` ones: (steps, sensors, views, knots + 1)."""
        slots = time // self._span
        views = np.empty((wanted.sum(), value.shape[1], len(self._faded), len(self._knot) + 1), np.float32)
        done = 0
        for start, stop in pairwise([*np.flatnonzero(_is_new(slots // _SLOTS_AT_ONCE)).tolist(), len(time)]):
            self._remember(slots[start:stop], value[start:stop])
            if len(times := time[start:stop][wanted[start:stop]]):
                self._write_views(times, views[done : done + len(times)].transpose(0, 2, 3, 1))
                done += len(times)
        return views

    def _remember(self, slots: NDArray[np.int64], value: NDArray[np.float32]) -> None:
        starts = np.flatnonzero(_is_new(slots))
        slots = slots[starts]
        rows = slots % len(self._means)
        known = ~np.isnan(value)
        total = np.add.reduceat(np.where(known, value, 0), starts, dtype=np.float64)
        count = np.add.reduceat(known, starts, dtype=np.float64)
        if self._slot_in_row[rows[0]] == slots[0]:
            total[0] += self._open_sum
            count[0] += self._open_count
        self._open_sum = total[-1]
        self._open_count = count[-1]
        self._means[rows] = total / np.where(count, count, np.nan)
        self._slot_in_row[rows] = slots

    def _write_views(self, time: NDArray[np.int64], views: NDArray[np.float32]) -> None:
        """Fills `views`, shaped (steps, views, knots + 1, sensors)."""
        slots = time // self._span
        if self._latest and self._latest[0] == slots[0] == slots[-1]:
            _, mean, weight = self._latest
        else:
            new = _is_new(slots)
            mean, weight = self._slot_views(slots[new])
            self._latest = int(slots[-1]), mean[-1:].copy(), weight[-1:].copy()
            if not new.all():
                which = new.cumsum() - 1
                mean = mean[which]
                weight = weight[which]
        views[:, :, -1] = weight
        if self._span == self._step:
            views[:, :, :-1] = mean
            return
        late = ((time % self._span + self._step / 2) / self._span - 0.5).astype(np.float32)[:, None, None, None]
        here = mean[:, :, self._knot]
        beside = np.where(late > 0, mean[:, :, self._knot + 1], mean[:, :, self._knot - 1])
        views[:, :, :-1] = here + np.abs(late) * (beside - here)

    def _slot_views(self, slots: NDArray[np.int64]) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """Each view's means (slots, views, around, sensors), and the weight of its days (slots, views, sensors)."""
        start = slots * self._span
        today, then = np.split(self._local_times(start), [1], axis=1)
        clock_change = (today - then - self._back + WEEK // 2) % WEEK - WEEK // 2
        earlier = slots[:, None] - np.rint((self._back - clock_change) / self._span).astype(np.int64)
        is_past = earlier + self._around[-1] < slots[:, None] + _OVERHANG  # (slots, days)
        needed = np.minimum(earlier[..., None] + self._around, slots[:, None, None] - 1)  # (slots, days, around)
        rows = needed % len(self._means)
        stored = is_past & (self._slot_in_row[rows] == needed).all(2)
        days = self._means.take(rows, 0)  # (slots, days, around, sensors)
        whole = stored[..., None] & ~np.isnan(np.ones(len(self._around), np.float32) @ days)  # (slots, days, sensors)
        if not whole.all():
            np.copyto(days, 0, where=~whole[:, :, None])

        alike = is_weekend(today) == is_weekend(then)
        shares = np.where(alike[:, None], self._faded, self._faded * self._unlike)  # (slots, views, days)
        shares /= np.where(self._relative, shares.max(2, keepdims=True), 1)
        weight = shares @ whole.astype(np.float32)
        mean = (shares @ days.reshape(*days.shape[:2], -1)).reshape(*shares.shape[:2], *days.shape[2:])
        mean /= np.maximum(weight, 1e-12)[:, :, None]
        return mean, weight

    def _local_times(self, start: NDArray[np.int64]) -> NDArray[np.int64]:
        """The time of week at each instant, and then whole days earlier: (instants, 1 + days)."""
        instants = start[:, None] - np.concatenate([self._back[::-1], [0]])

        def local(rows: NDArray[np.int64]) -> NDArray[np.int64]:
            return time_of_week(rows.ravel(), self._timezone).reshape(rows.shape)[:, ::-1]

        first, last = local(instants[[0, -1]])
        times = (first + (start - start[0])[:, None]) % WEEK
        clock_changed = (times[-1] != last).any() or start[-1] - start[0] > WEEK
        return local(instants) if clock_changed else times
