"""Fits how each sensor runs through the day, as finely as the days bear each other out."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d, uniform_filter1d

from edge_runtime.expectation.profile import WORKING_DAYS
from edge_runtime.times import DAY, HOUR, MINUTE
from training.models.expectation.tuning import TUNING

_MOST_SLOTS = 288
_MOST_FLOATS = 2**16
_MOST_CELLS = 2**21
_SMOOTHINGS = (0, 15 * MINUTE, 45 * MINUTE, 2 * HOUR)
_LEAST_DAYS = 2
_DAYS_FOR_WEEKENDS = 12


@dataclass(frozen=True)
class DailyProfile:
    """Each sensor's usual course through the day. It fails on a routine that does not follow the clock."""

    table: NDArray[np.float32]
    """(kinds of day, slots, sensors), as `profile_at` takes it."""
    optimism: NDArray[np.float64]
    """For each sensor, its error on a day that the profile has not seen, over that on the days that it has."""


def fit_profile(standard: NDArray, time: NDArray[np.int64], clock: NDArray[np.int64], step: int) -> DailyProfile:
    """`standard` is (rows, sensors) with NaN for missing, and `clock` each row's local time of the week.

    All sensors get the same smoothing, so that a sum or a twin of others stays exactly that.
    """
    sensors = standard.shape[1]
    slots = int(min(DAY // step, np.clip(_MOST_FLOATS // max(sensors, 1), 48, _MOST_SLOTS)))
    best = DailyProfile(np.zeros((1, 1, sensors), np.float32), np.ones(sensors))
    if slots < 4 or len(time) * step < _LEAST_DAYS * DAY * 0.98 or not sensors:
        return best
    latest = slice(-max(_MOST_CELLS // sensors, 14 * DAY // step), None)
    days, weekend = _by_day(_without_trend(standard[latest], DAY // step), time[latest], clock[latest], slots)
    plain = _variance(days, 0)
    best_gain = 0.0
    for kinds in (1, 2) if len(days) >= _DAYS_FOR_WEEKENDS and 2 <= weekend.sum() < len(days) - 1 else (1,):
        for smoothing in _SMOOTHINGS[::-1]:
            kind = weekend * (kinds - 1)
            table, unseen = _averaged(days, kind, kinds, smoothing * slots / DAY)
            error = _variance(days, unseen)
            ratio = error / plain
            useful = (ratio < TUNING.profile_worth_it) | (np.log(ratio).mean() < np.log(TUNING.profile_worth_it))
            gain = -np.log(ratio[useful]).sum()
            if gain > best_gain - useful.sum() * np.log(TUNING.profile_worth_it) / 4:
                optimism = np.sqrt(error / _variance(days, table[kind])).clip(1, 2)
                best = DailyProfile((table * useful).astype(np.float32), np.where(useful, optimism, 1))
                best_gain = gain
    return best


def _without_trend(standard: NDArray, day_steps: int) -> NDArray:
    """Less its mean over the surrounding day. A rare burst is cut down, or it would be expected every day."""
    known = ~np.isnan(standard)
    value = np.nan_to_num(standard).clip(-4, 4)
    total, count = (uniform_filter1d(each, day_steps, axis=0, mode="constant") for each in (value, known.astype("f4")))
    whole_day = count > 0.9
    # Part of a day says little of the day's mean, so the nearest whole days stand in.
    trend = np.zeros_like(value)
    for column in range(value.shape[1]):
        rows = np.flatnonzero(whole_day[:, column] if whole_day[:, column].any() else known[:, column])
        if len(rows):
            trend[:, column] = np.interp(np.arange(len(value)), rows, total[rows, column] / count[rows, column])
    return np.where(known, value - trend, np.nan)


def _by_day(value: NDArray, time: NDArray, clock: NDArray, slots: int) -> tuple[NDArray, NDArray[np.bool_]]:
    """(days, slots, sensors) means with NaN for an empty slot, and which days are on a weekend."""
    slot = (clock % DAY * slots + DAY // 2) // DAY % slots
    _, first, day = np.unique((time - clock % DAY + DAY // 2) // DAY, return_index=True, return_inverse=True)
    total, count = np.zeros((2, len(first), slots, value.shape[1]), np.float32)
    np.add.at(total, (day, slot), np.nan_to_num(value))
    np.add.at(count, (day, slot), ~np.isnan(value))
    return total / np.where(count > 0, count, np.nan), clock[first] // DAY >= WORKING_DAYS


def _averaged(days: NDArray, kind: NDArray, kinds: int, smoothing: float) -> tuple[NDArray, NDArray]:
    """The profile of each kind of day, and for each day the profile of all the others of its kind."""
    total = np.nan_to_num(days)
    count = (~np.isnan(days)).astype(np.float32)
    if smoothing:
        total, count = (gaussian_filter1d(each, smoothing, axis=1, mode="wrap") for each in (total, count))
    totals, counts = (np.stack([each[kind == k].sum(axis=0) for k in range(kinds)]) for each in (total, count))
    table = totals / np.maximum(counts, 0.5)
    return table, (totals[kind] - total) / np.maximum(counts[kind] - count, 0.5)


def _variance(days: NDArray, profile: NDArray | float) -> NDArray[np.float64]:
    return np.asarray(np.nansum((days - profile) ** 2, axis=(0, 1), dtype=np.float64)) / len(days) + 1e-6
