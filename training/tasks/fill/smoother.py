"""The most likely values of all gaps at once under the site's dynamics, given what came before and after.

It gives a Kalman smoother's means by conjugate gradients, so its cost does not depend on how many sensors are silent.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import solveh_banded
from scipy.ndimage import uniform_filter1d
from scipy.sparse.linalg import LinearOperator, cg

from edge_runtime.tasks.fill.kalman import CLOCK_TERMS, FURTHEST
from training.tasks.fill.site_dynamics import fit_dynamics, moving_average
from training.tasks.fill.tuning import TUNING

_DEEP = 13
"""Steps. A cell is deep in a gap where all of this many around it are missing."""


def interpolated(value: NDArray) -> NDArray:
    """Straight lines over each column's gaps, level at its ends, and 0 for a column with no value."""
    filled = np.nan_to_num(value)
    for column, missing in zip(filled.T, np.isnan(value).T, strict=True):
        if missing.any() and not missing.all():
            column[missing] = np.interp(np.flatnonzero(missing), np.flatnonzero(~missing), column[~missing])
    return filled


def first_guess(standard: NDArray, expected: NDArray, spread: NDArray) -> NDArray[np.float32]:
    """Straight lines, bent toward the neighbours' estimate deep in a gap, where a line would teach false dynamics."""
    missing = np.isnan(standard)
    line = interpolated(standard)
    depth = uniform_filter1d(missing.astype(np.float32), _DEEP, axis=0) ** 2 * missing
    by_neighbours = expected + interpolated(standard - expected) * (1 - depth / 2)
    return line + depth * (1 - spread**2).clip(min=0) * (by_neighbours - line)


def smoothed(
    guess: NDArray, unknown: NDArray[np.bool_], clock: NDArray, spans: Sequence[int], robust: bool, rounds: int
) -> NDArray[np.float32]:
    """Improves the `unknown` cells of `guess` (steps, sensors), learning the dynamics anew before each round."""
    series = np.ascontiguousarray(guess.T.clip(-FURTHEST, FURTHEST), np.float32)
    for _ in range(rounds if unknown.any() else 0):
        _solve(series, np.flatnonzero(unknown.T), clock, fit_dynamics(series.T, clock, spans, robust), spans)
    return series.T


def _solve(series: NDArray, cells: NDArray, clock: NDArray, dynamics: NDArray, spans: Sequence[int]) -> None:
    """Moves `cells` of `series` (sensors, steps) to where the sum of squared whitened errors is least."""
    count = len(series)
    now = dynamics[:count]
    past = dynamics[count:-CLOCK_TERMS].reshape(-1, count, count)  # (spans, sensors, errors)

    def gradient(values: NDArray, known_part: NDArray | float) -> NDArray:
        errors = now.T @ values[:, 1:] + known_part
        for weights, span in zip(past, spans, strict=True):
            errors += weights.T @ moving_average(values, span)[:, :-1]
        slope = np.zeros_like(values)
        slope[:, 1:] = now @ errors
        for weights, span in zip(past, spans, strict=True):
            slope[:, :-1] += moving_average((weights @ errors)[:, ::-1], span)[:, ::-1]
        return slope.take(cells).astype(np.float64)

    start = series[:, :1].copy()  # the averages start here, and not at zero
    known_part = dynamics[-CLOCK_TERMS:].T @ clock[1:].T + (now + past.sum(0)).T @ start
    band = _each_sensor_alone(now, past, spans, cells, series.shape[1])
    moved = np.zeros_like(series)

    def curvature(direction: NDArray) -> NDArray:
        moved.put(cells, direction)
        return gradient(moved, 0.0)

    def precondition(residual: NDArray) -> NDArray:
        return solveh_banded(band[: len(cells)], residual, lower=True, check_finite=False)

    hessian, preconditioner = (LinearOperator((len(cells),) * 2, f, dtype=float) for f in (curvature, precondition))
    slope = gradient(series - start, known_part)
    step, _ = cg(hessian, -slope, M=preconditioner, maxiter=TUNING.smoother_iterations, atol=1e-6)
    series.put(cells, (series.take(cells) + step).clip(-FURTHEST, FURTHEST))


def _each_sensor_alone(now: NDArray, past: NDArray, spans: Sequence[int], cells: NDArray, steps: int) -> NDArray:
    """A tridiagonal preconditioner that matches each sensor's stiffness to the slowest and the fastest change."""
    slowest = np.square(now + past.sum(0)).sum(1)
    fastest = np.square(now - np.tensordot(1 / (2 * np.array(spans) - 1), past, 1)).sum(1)
    sensor = cells // steps
    link = (np.maximum(fastest - slowest, 0) / 4)[sensor]
    adjacent = np.append((np.diff(cells) == 1) & (np.diff(sensor) == 0), False)
    return np.stack([slowest[sensor] + 2.0001 * link + 1e-6, -link * adjacent])
