"""Fills a history's holes, each kind of sensor in its own way."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from edge_runtime.data.readings import Readings
from edge_runtime.tasks.angle_parts import AngleParts
from edge_runtime.tasks.bounds import known_bounds, rounded_within, tightest
from training.config.site import Site
from training.core.bounds import learned_bounds
from training.core.scaling import without_wild
from training.history.exclusions import excluded_readings
from training.history.read import Loaded, read_history
from training.history.rewrite import among
from training.history.summary import describe
from training.tasks.fill.offline.holes import Grid, SensorSeries, find_holes
from training.tasks.fill.settings import Method, Settings
from training.tasks.fill.site_dynamics import usable_clock

_MOST_DECIMALS = 9


@dataclass(frozen=True)
class Filled:
    """One sensor's series, and what goes into its holes."""

    track: SensorSeries
    cells: NDArray[np.float64]
    """(3, holes): value, low and high. A held value has no bounds, so NaN."""
    errors: NDArray | None = None
    """(2, hidden readings): the absolute error on made-up gaps, and linear interpolation's."""


@dataclass(frozen=True)
class Repair:
    """All that `kith fill` found for a history."""

    loaded: Loaded
    sensors: list[Filled]
    method: Method
    untried: list[str]
    """The measurements with a gap too long for the measured error to hold in it."""

    def estimates(self) -> Readings:
        """Sensor by sensor."""
        parts = [
            Readings.of(each.track.holes, np.full(len(each.track.holes), n), each.cells[0])
            for n, each in enumerate(self.sensors)
        ]
        return Readings.joined(parts)

    def replacements(self) -> Readings:
        """The estimates, and NaN for each number that was taken out and has none."""
        estimates = self.estimates()
        masked = self.loaded.masked
        left_open = masked[~among(masked, estimates)]
        return Readings.joined([estimates, replace(left_open, value=np.full(len(left_open), np.nan))])


def read_for_repair(paths: Sequence[Path], site: Site) -> Loaded:
    """With its layout, and with error codes missing."""
    loaded = read_history(paths, site, with_layout=True, mask_codes=True)
    describe(loaded, site)
    return loaded


def fill_files(paths: Sequence[Path], site: Site) -> Repair:
    loaded = read_for_repair(paths, site)
    return repair(loaded.without(excluded_readings(loaded.history, site)), site)


def repair(loaded: Loaded, site: Site) -> Repair:
    settings = site.task("fill", Settings)
    grid, tracks = find_holes(loaded.history, loaded.step, loaded.layout, settings.max_gap)
    parts = [_parts(track) for track in tracks]
    filled, method, untried = _filled([part for own in parts for part in own], grid, site, settings)
    in_turn = iter(filled)
    whole = [_joined(track, [next(in_turn) for _ in own]) for track, own in zip(tracks, parts, strict=True)]
    return Repair(loaded, whole, method, list(dict.fromkeys(untried)))


def _parts(track: SensorSeries) -> list[SensorSeries]:
    """An angle is filled as its cosine and its sine."""
    if not track.sensor.angle:
        return [track]
    both = AngleParts([track.sensor], [0, 0]).split(np.column_stack([track.value, track.value]))
    part = structs.replace(track.sensor, angle=False, unit="", valid=None)
    return [replace(track, sensor=part, value=value) for value in both.T]


def _joined(track: SensorSeries, parts: list[Filled]) -> Filled:
    if not track.sensor.angle:
        return parts[0]
    bands = np.stack([part.cells for part in parts], axis=-1)  # (3, holes, 2)
    AngleParts([track.sensor], [0, 0]).join(bands)
    decimals = _decimals(track.measured()[1], 1) if len(track.holes) else 0
    return Filled(track, bands[..., 0].round(decimals))


def _filled(
    tracks: list[SensorSeries], grid: Grid, site: Site, settings: Settings
) -> tuple[list[Filled], Method, list[str]]:
    """The last two are `Repair.method` and `Repair.untried`."""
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
        mask = np.column_stack(list(wanted.values()))
        clock = usable_clock(grid.times, site.timezone)
        made = estimate(value, mask, [tracks[n].sensor for n in columns], clock, settings, site.general.seed)
        method = made.method
        column_of = mask.nonzero()[1]
        by_column = _split(made.cells, column_of, len(columns))
        guesses = {n: cells.astype(np.float64) + offsets[n] for n, cells in zip(columns, by_column, strict=True)}
        deep = (tracks[n].sensor for n, is_deep in zip(columns, made.untried, strict=True) if is_deep)
        untried = [sensor.name for sensor in deep if sensor.kind == "measurement"]
        if hidden := made.errors:
            tried = _split(np.stack([hidden.error, hidden.linear_error]), hidden.sensor, len(columns))
            errors = {n: pair for n, pair in zip(columns, tried, strict=True) if tracks[n].sensor.kind == "measurement"}
    filled = []
    for n, track in enumerate(tracks):
        slots = None
        if n in guesses:
            slots = np.full((3, grid.slots), np.nan)
            slots[0] = columns[n]
            slots[:, wanted[n]] = guesses[n]
        filled.append(Filled(track, _cells(track, grid, slots), errors.get(n)))
    return filled, method, untried


def _on_grid(track: SensorSeries, grid: Grid) -> NDArray[np.float64]:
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
    low = np.fmin.reduce(column)
    high = np.fmax.reduce(column)
    return float(np.nanmean(column)) if max(abs(low), abs(high)) > 100 * (high - low) else 0.0


def _wanted(track: SensorSeries, column: NDArray, grid: Grid) -> NDArray[np.bool_]:
    wanted = np.zeros(grid.slots, bool)
    if track.sensor.kind == "measurement":
        wanted[grid.slot(track.holes)] = True
    elif track.sensor.kind == "counter" and len(track.holes):
        wanted[1:] = True
    return wanted & np.isnan(column)


def _split(cells: NDArray, column: NDArray, columns: int) -> Sequence[NDArray]:
    ends = np.cumsum(np.bincount(column, minlength=columns))[:-1]
    return np.split(cells[:, np.argsort(column, kind="stable")], ends, axis=1)


def _cells(track: SensorSeries, grid: Grid, slots: NDArray | None) -> NDArray[np.float64]:
    """`slots` is the value, low and high at each slot of the grid, where the sensor was modelled."""
    holes = track.holes
    cells = np.full((3, len(holes)), np.nan)
    if not len(holes):
        return cells
    time, value = track.measured()
    following = time.searchsorted(holes)
    before = (following - 1).clip(min=0)
    cells[0] = value[before]
    estimated = np.isnan(track.standing(holes)) if track.holds else np.ones(len(holes), bool)
    if track.sensor.kind == "counter":
        return _counter_cells(track, grid, slots, estimated, before, following.clip(max=len(time) - 1))
    if track.sensor.kind == "measurement":
        guess = cells.copy() if slots is None else slots[:, grid.slot(holes)]
        # With other readings in the same slot, the two beside it say more than the slot's mean.
        shared = np.isin(grid.slot(holes), grid.slot(time))
        guess[0] = np.where(shared | (slots is None), np.interp(holes, time, value), guess[0])
        bounds = tightest(learned_bounds(without_wild(value[:, None]), [track.sensor]), known_bounds([track.sensor]))
        rounded = rounded_within(guess, np.array(10.0 ** _decimals(value, 1)), bounds, value[before])
        cells[:, estimated] = rounded[:, estimated]
    return cells


def _counter_cells(
    track: SensorSeries,
    grid: Grid,
    slots: NDArray | None,
    estimated: NDArray[np.bool_],
    before: NDArray,
    after: NDArray,
) -> NDArray[np.float64]:
    """The rise across a gap is shared out as the estimated rate says. Across a reset, the total is held.

    `before` and `after` are the readings on each side of each hole.
    """
    time, value = track.measured()
    rate = np.ones(grid.slots) if slots is None else np.nan_to_num(slots[0]).clip(min=0)
    pace = np.cumsum(rate + 1e-3 * rate.mean() + 1e-12)
    now, first, last = (np.interp(at, grid.times, pace) for at in (track.holes, time[before], time[after]))
    rise = (value[after] - value[before]).clip(min=0) * estimated
    share = ((now - first) / np.maximum(last - first, 1e-30)).clip(0, 1)
    total = (value[before] + rise * share).round(_decimals(value, 0))
    total = total.clip(value[before], np.where(rise > 0, value[after], value[before]))
    ends = np.where((value[after] >= value[before]) & (after > before), [value[before], value[after]], np.nan)
    return np.vstack([total, ends])


def _decimals(measured: NDArray, more: int) -> int:
    """Those that the sensor itself uses, and `more`. If it uses all, enough for a small share of its range."""
    some = measured[:: 1 + len(measured) // 1000]
    decimals = next((n + more for n in range(_MOST_DECIMALS) if np.array_equal(some.round(n), some)), None)
    if decimals is None:
        size = np.ptp(np.quantile(some, [0.1, 0.9])) or np.abs(some).max()
        decimals = max(0, 5 - int(np.log10(size)))
    return decimals
