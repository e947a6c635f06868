"""Chooses how fast each sensor's baseline follows it, and where the baselines stood through the history."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from edge_runtime.expectation.baselines import Baselines
from training.models.expectation.tuning import TUNING


@dataclass(frozen=True)
class SeasonFit:
    """Where each sensor's baseline would have stood through the history, if it were fast and if it were slow."""

    rates: tuple[float, float]
    paths: tuple[NDArray[np.float64], NDArray[np.float64]]
    """Each is (blocks + 1, sensors): the baselines in force in each block, and after the last."""
    block: NDArray[np.intp]
    """The block of each row."""
    wanders: NDArray[np.bool_]
    """Which sensors have the fast one."""

    @property
    def rate(self) -> NDArray[np.float64]:
        return np.where(self.wanders, *self.rates)

    @cached_property
    def path(self) -> NDArray[np.float64]:
        return np.where(self.wanders, *self.paths)

    def agreed_in(self, cluster: NDArray[np.intp]) -> "SeasonFit":
        """The sensors of each cluster go by their majority."""
        return replace(self, wanders=(np.bincount(cluster, self.wanders) >= np.bincount(cluster) / 2)[cluster])


def fit_seasons(
    level: NDArray, time: NDArray[np.int64], block_steps: int, step: int, day: int, adapts: bool
) -> SeasonFit:
    """`level` is (rows, sensors) of standard readings less their daily profile. `step` and `day` are durations."""
    number = time // (block_steps * step)
    bounds = [0, *(np.flatnonzero(np.diff(number)) + 1).tolist(), len(time)]
    block = np.repeat(np.arange(len(bounds) - 1), np.diff(bounds))
    fast, slow = (
        -np.expm1(-block_steps * step / (days * day)) * adapts for days in (TUNING.fast_days, TUNING.slow_days)
    )
    first = np.array([_first_mean(column, TUNING.fast_days * day // step) * adapts for column in level.T])
    fast_path = _follow(level, bounds, first, fast, block_steps)
    slow_path = _follow(level, bounds, 0 * first, slow, block_steps)
    wanders = np.full(len(first), adapts)
    if len(time) * step >= TUNING.days_to_tell * day:
        # The start was chosen knowing the first days, so those cannot test it.
        days = np.arange(0, len(time), day // step)[2:]
        wanders = _daily_error(level - fast_path[block], days) < TUNING.wanders * _daily_error(level, days)
    return SeasonFit((fast, slow), (fast_path, slow_path), block, wanders)


def _first_mean(column: NDArray, rows: float) -> float:
    known = column[~np.isnan(column)][: int(rows)]
    return float(known.mean()) if len(known) else 0.0


def _follow(level: NDArray, bounds: list[int], start: NDArray, rate: float, block_steps: int) -> NDArray[np.float64]:
    baselines = Baselines(start, np.full(len(start), rate), block_steps)
    path = [start]
    for first, stop in pairwise(bounds):
        baselines.note(level[first:stop] - baselines.level, np.ones(1, bool))
        baselines.close_block()
        path.append(baselines.level)
    return np.stack(path)


def _daily_error(departure: NDArray, days: NDArray[np.intp]) -> NDArray[np.float64]:
    total = np.add.reduceat(np.nan_to_num(departure), days, axis=0, dtype=np.float64)
    count = np.add.reduceat(~np.isnan(departure), days, axis=0, dtype=np.int64)
    return (total**2 / np.maximum(count, 1)).sum(axis=0)
