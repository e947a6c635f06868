"""Fills a history's holes, each kind of sensor in its own way."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from training.config.site import Site
from training.history.read import Loaded
from training.tasks.fill.offline.holes import Grid, Track, find_holes
from training.tasks.fill.settings import Method, Settings
from training.tasks.fill.site_dynamics import usable_clock

_MOST_DECIMALS = 9


@dataclass(frozen=True)
class Filled:
    track: Track
    cells: NDArray[np.float64]
    """(3, holes): value, low and high. A held value has no bounds, so NaN."""
    errors: NDArray | None = None
    """(2, hidden readings): the absolute error on made-up gaps, and linear interpolation's."""


@dataclass(frozen=True)
class Repair:
    sensors: list[Filled]
    method: Method
    untried: list[str]
    """The measurements with a gap too long for the measured error to hold in it."""


def repair(loaded: Loaded, site: Site) -> Repair:
    settings = site.task("fill", Settings)
    grid, tracks = find_holes(loaded.history, loaded.step, loaded.layout, settings.max_gap)
    columns = {n: _on_grid(track, grid) for n, track in enumerate(tracks) if track.sensor.kind != "category"}
    columns = {n: column for n, column in columns.items() if _varies(column)}
    # Float32 would blur a sensor that moves little around a large level.
    offsets = {n: _offset(column) for n, column in columns.items()}
    wanted = {n: _wanted(tracks[n], column, grid) for n, column in columns.items()}
    guesses: dict[int, NDArray] = {}
    errors: dict[int, NDArray] = {}
    method = settings.method
    untried: list[str] = []
    if any(cells.any() for cells in wanted.values()):
        from training.tasks.fill.offline.estimates import estimate

        value = np.column_stack([(columns[n] - offsets[n]).astype(np.float32) for n in columns])
        mask, clock = np.column_stack(list(wanted.values())), usable_clock(grid.times, site.timezone)
        made = estimate(value, mask, [tracks[n].sensor for n in columns], clock, settings, site.general.seed)
        method, column_of = made.method, mask.nonzero()[1]
        by_column = _split(made.cells, column_of, len(columns))
        guesses = {n: cells.astype(np.float64) + offsets[n] for n, cells in zip(columns, by_column, strict=True)}
        deep = (tracks[n].sensor for n, is_deep in zip(columns, made.untried, strict=True) if is_deep)
        untried = [sensor.name for sensor in deep if sensor.kind == "measurement"]
        if trial := made.trial:
            tried = _split(np.stack([trial.error, trial.linear_error]), trial.sensor, len(columns))
            errors = {n: pair for n, pair in zip(columns, tried, strict=True) if tracks[n].sensor.kind == "measurement"}
    filled = []
    for n, track in enumerate(tracks):
        slots = None
        if n in guesses:
            slots = np.full((3, grid.slots), np.nan)
            slots[0], slots[:, wanted[n]] = columns[n], guesses[n]
        filled.append(Filled(track, _cells(track, grid, slots), errors.get(n)))
    return Repair(filled, method, untried)


def _on_grid(track: Track, grid: Grid) -> NDArray[np.float64]:
    """A value per slot, NaN where unknown: the mean reading, a counter's increase, or the number of events."""
    time, value = track.measured()
    slot = grid.slot(time)
    count = np.bincount(slot, minlength=grid.slots)
    if track.sensor.kind == "event":
        return count.astype(np.float64)
    column = np.where(count > 0, np.bincount(slot, value, grid.slots) / np.maximum(count, 1), np.nan)
    if track.holds:
        column = np.where(count > 0, column, track.standing(grid.times))
    if track.sensor.kind == "counter":
        rise = np.diff(column, prepend=np.nan)
        return np.where(rise >= 0, rise, np.nan)
    return column


def _varies(column: NDArray) -> bool:
    return bool(np.fmax.reduce(column) > np.fmin.reduce(column))


def _offset(column: NDArray) -> float:
    low, high = np.fmin.reduce(column), np.fmax.reduce(column)
    return float(np.nanmean(column)) if max(abs(low), abs(high)) > 100 * (high - low) else 0.0


def _wanted(track: Track, column: NDArray, grid: Grid) -> NDArray[np.bool_]:
    wanted = np.zeros(grid.slots, bool)
    if track.sensor.kind == "measurement":
        wanted[grid.slot(track.holes)] = True
    elif track.sensor.kind == "counter" and len(track.holes):
        wanted[1:] = True
    return wanted & np.isnan(column)


def _split(cells: NDArray, column: NDArray, columns: int) -> Sequence[NDArray]:
    ends = np.cumsum(np.bincount(column, minlength=columns))[:-1]
    return np.split(cells[:, np.argsort(column, kind="stable")], ends, axis=1)


def _cells(track: Track, grid: Grid, slots: NDArray | None) -> NDArray[np.float64]:
    """`slots` is the value, low and high at each slot of the grid, where the sensor was modelled."""
    holes, (time, value) = track.holes, track.measured()
    cells = np.full((3, len(holes)), np.nan)
    if not len(holes):
        return cells
    after = time.searchsorted(holes)
    before, after = (after - 1).clip(min=0), after.clip(max=len(time) - 1)
    cells[0] = value[before]
    estimated = np.isnan(track.standing(holes)) if track.holds else np.ones(len(holes), bool)
    if track.sensor.kind == "counter":
        # The rise across a gap is shared out as the estimated rate says. Across a reset, the total is held.
        rate = np.ones(grid.slots) if slots is None else np.nan_to_num(slots[0]).clip(min=0)
        pace = np.cumsum(rate + 1e-3 * rate.mean() + 1e-12)
        now, first, last = (np.interp(at, grid.times, pace) for at in (holes, time[before], time[after]))
        rise = (value[after] - value[before]).clip(min=0) * estimated
        share = ((now - first) / np.maximum(last - first, 1e-30)).clip(0, 1)
        cells[0] = _rounded(value[before] + rise * share, value, 0).clip(value[before], value[before] + rise)
        cells[0] = np.where(rise > 0, np.minimum(cells[0], value[after]), cells[0])
        cells[1:] = np.where((value[after] >= value[before]) & (after > before), [value[before], value[after]], np.nan)
    elif track.sensor.kind == "measurement":
        guess = cells.copy() if slots is None else slots[:, grid.slot(holes)]
        # With other readings in the same slot, the two beside it say more than the slot's mean.
        shared = np.isin(grid.slot(holes), grid.slot(time))
        guess[0] = np.where(shared | (slots is None), np.interp(holes, time, value), guess[0])
        cells[:, estimated] = _rounded(guess, value, 1)[:, estimated]
    return cells


def _rounded(estimates: NDArray, measured: NDArray, more: int) -> NDArray:
    """To the decimals that the sensor itself uses, and `more`. If it uses all, to a small share of its range."""
    some = measured[:: 1 + len(measured) // 1000]
    decimals = next((n + more for n in range(_MOST_DECIMALS) if np.array_equal(some.round(n), some)), None)
    if decimals is None:
        size = np.ptp(np.quantile(some, [0.1, 0.9])) or np.abs(some).max()
        decimals = max(0, 5 - int(np.log10(size)))
    return estimates.round(decimals) + 0.0  # or a small negative estimate is written as -0
