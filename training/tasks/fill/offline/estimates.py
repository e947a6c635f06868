"""Fills a table of numbers, and measures its own error on gaps that it makes in the same table."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from edge_runtime.data.sensors import Sensor
from edge_runtime.tasks.fill.evidence import Clues
from training.core.fit import seed_everything
from training.models.neighbour_regression import standardise
from training.models.warp import Warp
from training.tasks.fill.gap_blend import FOLDS, GapBlend, joined, picked, trained_blend
from training.tasks.fill.offline.gaps import gaps_like, longest_made
from training.tasks.fill.offline.rivals import Cells, Rivals
from training.tasks.fill.offline.tatd import Decomposition, tensor_axes
from training.tasks.fill.settings import Method, Settings
from training.tasks.fill.site_dynamics import related_groups
from training.tasks.fill.smoother import interpolated
from training.terminal import note, progress

_LEAST_ROWS = 48
_LEAST_TRIALS = 10
_ENOUGH_TRIALS = 400_000
_MOST_ROUNDS = 8
_ROUND_CELLS = 3_000_000
"""A small table is tried several times over, until this many cells have been worked through."""
_BLOCKS = 12 * (FOLDS + 1)
"""Blocks of time are dealt out to the folds that teach the weighing, and to one more that measures the error."""
_SWEEPS_IN_BLEND = 5


@dataclass(frozen=True)
class Trial:
    """Hidden readings that nothing was fitted on: each one's column, and the absolute errors in the sensor's unit."""

    sensor: NDArray
    error: NDArray
    linear_error: NDArray


@dataclass(frozen=True)
class Estimates:
    cells: NDArray[np.float32]
    """(3, cells): the value, low and high of each wanted cell, row by row. Bounds that were not measured are NaN."""
    method: Method
    trial: Trial | None
    untried: NDArray[np.bool_]
    """The columns with cells deeper in a gap than any gap that could be made in them."""


def estimate(
    value: NDArray, wanted: NDArray[np.bool_], sensors: Sequence[Sensor], clock: NDArray, settings: Settings, seed: int
) -> Estimates:
    """`value` is (steps, sensors), with NaN at least where `wanted`. Every column has a reading."""
    wild = _wild(value)
    made = _modelled(_without_error_codes(value, wild), wanted, sensors, clock, settings, seed)
    if wild.any():
        # The models know nothing of a level that the sensor seldom has, but both ends of the gap agree on it.
        cells = Cells(np.isnan(value), wanted)
        sides = wild[cells.before, cells.sensor] * wild[cells.after, cells.sensor]
        far_out = (sides > 0) & (cells.before != cells.after)
        made.cells[0, far_out], made.cells[1:, far_out] = cells.line(value)[far_out], np.nan
    return made


def _modelled(
    value: NDArray, wanted: NDArray[np.bool_], sensors: Sequence[Sensor], clock: NDArray, settings: Settings, seed: int
) -> Estimates:
    seed_everything(seed)
    rng = np.random.default_rng(seed)
    rounds = int(np.clip(_ROUND_CELLS // value.size, 1, _MOST_ROUNDS))
    hidings = [gaps_like(wanted, ~np.isnan(value), rng) for _ in range(rounds)]
    hidings = [hidden for hidden in hidings if hidden.any()]
    rows = np.concatenate([np.zeros(0, np.intp), *(hidden.nonzero()[0] for hidden in hidings)])
    part = _parts(rows)
    testable = min(np.bincount(part, minlength=FOLDS + 1)) >= _LEAST_TRIALS
    method = settings.method
    if method == "blend" and not (testable and len(value) >= _LEAST_ROWS):
        note("There are too few readings to weigh estimates on, so gaps get straight lines.")
        method = "linear"
    warp = Warp(value, bends=method == "blend")
    clues_of = _estimator(method, warp, value, hidings, sensors, clock, settings)
    if not testable:
        clues = clues_of(value, wanted)
        cells = np.full((3, len(clues.sensor)), np.nan, np.float32)
        cells[0] = warp.raw(clues.estimates[:, 0], clues.sensor)
        return Estimates(cells, method, None, np.zeros(len(sensors), bool))

    tried = []
    with progress("trying made-up gaps", len(hidings)) as report:
        for hidden in hidings:
            tried.append(clues_of(np.where(hidden, np.nan, value), hidden))
            report(len(tried), "")
    kept = np.flatnonzero(rng.random(len(rows)) < _ENOUGH_TRIALS / len(rows))
    clues, rows, part = picked(joined(tried), kept), rows[kept], part[kept]
    del tried
    truth = value[rows, clues.sensor]
    teaches = part < FOLDS
    seen, standard, fold = picked(clues, teaches), warp.of_cells(truth, clues.sensor)[teaches], part[teaches]
    if method == "blend":
        steps = settings.steps or int(np.clip(len(standard) // 80, 100, 3000))
        blend = trained_blend("weighing the estimates", warp, seen, standard, fold, steps)
    else:
        blend = GapBlend(warp, seen)
        blend.calibrate(seen, standard, blend.unseen(seen, fold))
    tested, truth = picked(clues, ~teaches), truth[~teaches]
    line = warp.raw(tested.estimates[:, 1], tested.sensor)
    trial = Trial(tested.sensor, np.abs(blend.apply_to(tested)[0] - truth), np.abs(line - truth))
    clues = clues_of(value, wanted)
    cells = blend.apply_to(clues)
    # So far from any reading the networks would only guess, at the value and at its interval.
    deep = clues.context[:, 0] > np.log1p(longest_made(~np.isnan(value)) + 0.5)[clues.sensor]
    first, plain = clues.estimates[deep, :2].T
    sensor = clues.sensor[deep]
    cells[0, deep], cells[1:, deep] = warp.raw(np.where(blend.trust.numpy()[sensor] > 0, first, plain), sensor), np.nan
    return Estimates(cells, method, trial, np.bincount(sensor, minlength=len(sensors)) > 0)


def _estimator(
    method: Method,
    warp: Warp,
    value: NDArray,
    hidings: list[NDArray],
    sensors: Sequence[Sensor],
    clock: NDArray,
    settings: Settings,
) -> Callable[[NDArray, NDArray], Clues]:
    decomposition = Decomposition(*tensor_axes(sensors), rank=settings.rank, window=settings.window)
    if settings.smoothing is not None:
        decomposition = replace(decomposition, smoothing=settings.smoothing)
    if method == "blend":
        groups = related_groups(interpolated(warp.standard(value)))
        return Rivals(warp, replace(decomposition, sweeps=_SWEEPS_IN_BLEND), groups, clock).together
    if method != "linear":
        decomposition = replace(decomposition, variant=method)
        if settings.smoothing is None and hidings:
            decomposition = decomposition.tuned(warp.standard(value), hidings[0])
    return lambda seen, wanted: Rivals(warp, decomposition, (), clock).alone(seen, wanted, method != "linear")


def _parts(rows: NDArray) -> NDArray:
    """Each cell's fold. Blocks hold equal numbers of cells, and no row is in two."""
    bounds = np.quantile(rows, np.arange(1, _BLOCKS) / _BLOCKS) if len(rows) else np.zeros(0)
    return bounds.searchsorted(rows) % (FOLDS + 1)


def _wild(value: NDArray) -> NDArray[np.int8]:
    """1 for a reading far above the sensor's others, and -1 for one far below."""
    wild = np.zeros(value.shape, np.int8)
    for marks, column in zip(wild.T, value.T, strict=True):
        (centre,), _, standard = standardise(column[:, None])
        rows = np.isnan(standard[:, 0]) & ~np.isnan(column)
        marks[rows] = np.sign(column[rows] - centre)
    return wild


def _without_error_codes(value: NDArray, wild: NDArray[np.int8]) -> NDArray[np.float32]:
    """A wild reading is kept beside another that differs from it: a real burst varies, and a code does not."""
    pairs = np.pad((wild[1:] * wild[:-1] != 0) & (value[1:] != value[:-1]), ((1, 1), (0, 0)))
    return np.where((wild != 0) & ~pairs[1:] & ~pairs[:-1], np.nan, value).astype(np.float32, copy=False)
