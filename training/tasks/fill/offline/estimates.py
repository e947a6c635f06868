"""Fills a table of numbers, and measures its own error on gaps that it makes in the same table."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from edge_runtime.data.sensors import Sensor
from edge_runtime.data.validity import wild
from edge_runtime.tasks.fill.features import GapFeatures
from training.core.fit import seed_everything
from training.core.outages import outages_like
from training.models.warp import Warp
from training.tasks.fill.gap_blend import FOLDS, GapBlend, joined, picked, trained_blend
from training.tasks.fill.offline.gap_cells import GapCells
from training.tasks.fill.offline.rivals import Rivals
from training.tasks.fill.offline.tatd import Decomposition, tensor_axes
from training.tasks.fill.settings import Method, Settings
from training.tasks.fill.site_dynamics import related_groups
from training.tasks.fill.smoother import interpolated
from training.tasks.fill.tuning import TUNING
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
_Estimator = Callable[[NDArray, NDArray], GapFeatures]
"""From a table and its wanted cells to their features."""


@dataclass(frozen=True)
class HiddenErrors:
    """Hidden readings that nothing was fitted on: each one's column, and the absolute errors in the sensor's unit."""

    sensor: NDArray
    error: NDArray
    linear_error: NDArray


@dataclass(frozen=True)
class Estimates:
    """What `estimate` gives."""

    cells: NDArray[np.float32]
    """(3, cells): the value, low and high of each wanted cell, row by row. Bounds that were not measured are NaN."""
    method: Method
    errors: HiddenErrors | None
    untried: NDArray[np.bool_]
    """The columns with cells deeper in a gap than any gap that could be made in them."""


def estimate(
    value: NDArray, wanted: NDArray[np.bool_], sensors: Sequence[Sensor], clock: NDArray, settings: Settings, seed: int
) -> Estimates:
    """`value` is (steps, sensors), with NaN at least where `wanted`. Every column has a reading.

    A sensor may have several columns, as an angle has.
    """
    side = _side_of_wild(value)
    made = _modelled(_without_lone_wild(value, side), wanted, sensors, clock, settings, seed)
    if side.any():
        # The models know nothing of a level that the sensor seldom has, but both ends of the gap agree on it.
        cells = GapCells(np.isnan(value), wanted)
        on_one_side = side[cells.before, cells.sensor] * side[cells.after, cells.sensor] > 0
        far_out = on_one_side & (cells.before != cells.after)
        made.cells[0, far_out] = cells.line(value)[far_out]
        made.cells[1:, far_out] = np.nan
    return made


def _modelled(
    value: NDArray, wanted: NDArray[np.bool_], sensors: Sequence[Sensor], clock: NDArray, settings: Settings, seed: int
) -> Estimates:
    seed_everything(seed)
    rng = np.random.default_rng(seed)
    known = ~np.isnan(value)
    longest = np.maximum(known.sum(0) // 4, 1)  # a made-up gap must leave most readings to learn from
    rounds = int(np.clip(_ROUND_CELLS // value.size, 1, _MOST_ROUNDS))
    first: dict[str, int] = {}
    lead = [first.setdefault(sensor.name, column) for column, sensor in enumerate(sensors)]
    # A sensor's columns are hidden together, since that is how they go missing.
    hidings = [outages_like(wanted, longest, rng)[:, lead] & known for _ in range(rounds)]
    hidings = [hidden for hidden in hidings if hidden.any()]
    rows = np.concatenate([np.zeros(0, np.intp), *(hidden.nonzero()[0] for hidden in hidings)])
    fold = _folds(rows)
    testable = min(np.bincount(fold, minlength=FOLDS + 1)) >= _LEAST_TRIALS
    method = settings.method
    if method == "blend" and not (testable and len(value) >= _LEAST_ROWS):
        note("There are too few readings to weigh estimates on, so gaps get straight lines.")
        method = "linear"
    warp = Warp(value, bends=method == "blend")
    features_of = _estimator(method, warp, value, hidings, sensors, clock, settings)
    if not testable:
        features = features_of(value, wanted)
        cells = np.full((3, len(features.sensor)), np.nan, np.float32)
        cells[0] = warp.raw(features.first_estimate, features.sensor)
        return Estimates(cells, method, None, np.zeros(len(sensors), bool))

    kept = np.flatnonzero(rng.random(len(rows)) < _ENOUGH_TRIALS / len(rows))
    features = picked(_in_hidings(features_of, value, hidings), kept)
    truth = value[rows[kept], features.sensor]
    blend, errors = _tested_blend(method, warp, features, truth, fold[kept], settings.steps)

    features = features_of(value, wanted)
    cells = blend.apply_to(features)
    # So far from any reading the networks would only guess, at the value and at its interval.
    deep = features.log_distance > np.log1p(longest + 0.5)[features.sensor]
    far = picked(features, deep)
    unweighed = np.where(blend.beats_plain.numpy()[far.sensor] > 0, far.first_estimate, far.plain_estimate)
    cells[0, deep] = warp.raw(unweighed, far.sensor)
    cells[1:, deep] = np.nan
    return Estimates(cells, method, errors, np.bincount(far.sensor, minlength=len(sensors)) > 0)


def _in_hidings(features_of: _Estimator, value: NDArray, hidings: list[NDArray]) -> GapFeatures:
    tried = []
    with progress("trying made-up gaps", len(hidings)) as report:
        for hidden in hidings:
            tried.append(features_of(np.where(hidden, np.nan, value), hidden))
            report(len(tried), "")
    return joined(tried)


def _tested_blend(
    method: Method, warp: Warp, features: GapFeatures, truth: NDArray, fold: NDArray, steps: int | None
) -> tuple[GapBlend, HiddenErrors]:
    """The last fold teaches nothing, and measures the error."""
    teaches = fold < FOLDS
    taught = picked(features, teaches)
    standard = warp.of_cells(truth, features.sensor)[teaches]
    if method == "blend":
        steps = steps or int(np.clip(len(standard) // 80, 100, TUNING.most_offline_steps))
        blend = trained_blend("weighing the estimates", warp, taught, standard, fold[teaches], steps)
    else:
        blend = GapBlend(warp, taught)
        blend.calibrate(taught, standard, blend.unseen(taught, fold[teaches]))
    tested = picked(features, ~teaches)
    answers = blend.apply_to(tested)[0], warp.raw(tested.plain_estimate, tested.sensor)
    return blend, HiddenErrors(tested.sensor, *(np.abs(answer - truth[~teaches]) for answer in answers))


def _estimator(
    method: Method,
    warp: Warp,
    value: NDArray,
    hidings: list[NDArray],
    sensors: Sequence[Sensor],
    clock: NDArray,
    settings: Settings,
) -> _Estimator:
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


def _folds(rows: NDArray) -> NDArray:
    """Each cell's fold. Blocks hold equal numbers of cells, and no row is in two."""
    bounds = np.quantile(rows, np.arange(1, _BLOCKS) / _BLOCKS) if len(rows) else np.zeros(0)
    return bounds.searchsorted(rows) % (FOLDS + 1)


def _side_of_wild(value: NDArray) -> NDArray[np.int8]:
    """1 for a wild reading above the sensor's others, -1 for one below, and otherwise 0."""
    side = wild(value).astype(np.int8)
    for column in np.flatnonzero(side.any(0)):
        side[value[:, column] < np.nanmedian(value[:, column]), column] *= -1
    return side


def _without_lone_wild(value: NDArray, side: NDArray[np.int8]) -> NDArray[np.float32]:
    """A wild reading is kept beside another that differs from it: a real burst varies, and an error code does not."""
    pairs = np.pad((side[1:] * side[:-1] != 0) & (value[1:] != value[:-1]), ((1, 1), (0, 0)))
    return np.where((side != 0) & ~pairs[1:] & ~pairs[:-1], np.nan, value).astype(np.float32, copy=False)
