"""How a site moves from one step to the next: a vector autoregression on moving averages and the time of day.

With its errors whitened it is one matrix per group of sensors. The gateway filters with it and `kith fill` smooths.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.signal import lfilter
from scipy.sparse.linalg import eigsh

from edge_runtime.tasks.fill.kalman import clock_terms
from edge_runtime.times import DAY
from training.tasks.fill.tuning import TUNING

GROUP_SIZE = 80
_CLOCK_DAYS = 3
_FIT_ROWS = 40_000
_GROUPING_ROWS = 1500
_LEAST_VARIANCE = 1e-6


def usable_clock(instants: NDArray[np.int64], timezone: str) -> NDArray[np.float32]:
    """The clock's terms, or zeros for a history in which the time of day would only stand in for a trend."""
    long_enough = instants[-1] - instants[0] >= _CLOCK_DAYS * DAY
    return clock_terms(instants, timezone) * np.float32(long_enough)


def related_groups(complete: NDArray) -> list[NDArray[np.intp]]:
    """Cuts the columns into groups of at most GROUP_SIZE, along the weakest correlations between their changes."""
    if complete.shape[1] <= GROUP_SIZE:
        return [np.arange(complete.shape[1])]
    lag = min(4, len(complete) - 1)
    stride = max(1, len(complete) // _GROUPING_ROWS)
    moves = complete[lag::stride] - complete[:-lag:stride]
    moves /= np.linalg.norm(moves, axis=0) + 1e-9
    groups = []
    waiting = [np.arange(complete.shape[1])]
    while waiting:
        members = waiting.pop()
        if len(members) <= GROUP_SIZE:
            groups.append(np.sort(members))
            continue
        position = _along_weakest_cut(moves[:, members])
        order = np.argsort(position)
        third = len(members) // 3
        split = third + 1 + int(np.diff(position[order])[third:-third].argmax())
        waiting += [members[order[:split]], members[order[split:]]]
    return groups


def _along_weakest_cut(moves: NDArray) -> NDArray:
    """Each column's place along the normalised cut (Shi and Malik 2000) of their squared correlations."""
    likeness = (moves.T @ moves) ** 2 + 1e-6
    np.fill_diagonal(likeness, 1e-6)
    root = np.sqrt(likeness.sum(1))
    start = np.random.default_rng(0).standard_normal(len(root))
    _, vectors = eigsh(likeness / root / root[:, None], k=2, which="LA", v0=start, tol=1e-3)
    return vectors[:, 0] / root  # the second largest


def moving_average(series: NDArray, span: int) -> NDArray[np.float32]:
    """Along the last axis, starting from zero."""
    if span == 1:
        return series
    return lfilter(np.array([1 / span], np.float32), np.array([1, 1 / span - 1], np.float32), series)


def fit_dynamics(
    complete: NDArray, clock: NDArray, spans: Sequence[int], robust: bool = False, rows: NDArray[np.bool_] | None = None
) -> NDArray[np.float32]:
    """The matrix that `KalmanFilter` describes, from (steps, sensors) with no gaps. `spans` starts with 1.

    `robust` gives steps of large changes less weight. `rows` marks the steps to learn from.
    """
    count = complete.shape[1]
    used = np.flatnonzero(np.ones(len(complete) - 1, bool) if rows is None else rows[1:])
    used = used[:: -(-len(used) // _FIT_ROWS)]
    series = complete.T  # (sensors, steps)
    first = series[:, :1]
    before = series[:, used]
    slower = [(moving_average(series - first, span)[:, used] + first) - before for span in spans[1:]]
    regressors = np.concatenate([before, *slower, clock[used + 1].T])  # (spans * sensors + clock, steps)
    change = series[:, used + 1] - before
    if robust:
        roughness = np.sqrt(np.mean((change / (change.std(1, keepdims=True) + 1e-6)) ** 2, 0))
        weight = 1 / np.sqrt(np.maximum(roughness, 0.7 * roughness.mean() + 1e-6))
        weight /= np.sqrt(np.mean(weight**2))
        regressors = regressors * weight
        change = change * weight
    weights_per_row = len(regressors) / len(used)
    weights = _ridge(regressors, change, 0.01 + 2 * weights_per_row, len(spans))
    errors = (change - weights.T.astype(np.float32) @ regressors).astype(np.float64)
    covariance = errors @ errors.T / len(used)
    shrinkage = min(0.9, 0.02 + 2 * count / len(used))
    covariance = (1 - shrinkage) * covariance + np.diag(shrinkage * covariance.diagonal() + _LEAST_VARIANCE)
    whitening = np.linalg.cholesky(np.linalg.inv(covariance))
    weights[:count] += np.eye(count) - weights[count : count * len(spans)].reshape(-1, count, count).sum(0)
    return np.concatenate([whitening, -weights @ whitening], dtype=np.float32)


def _ridge(regressors: NDArray, change: NDArray, ridge: float, spans: int) -> NDArray[np.float64]:
    """(regressors, sensors). All share one inverse; Woodbury's identity lifts the penalty from each one's own past."""
    count = len(change)
    gram = (regressors @ regressors.T).astype(np.float64)
    moments = (regressors @ change.T).astype(np.float64)
    penalty = ridge * gram.diagonal() + 1e-6
    penalty[count * spans :] *= TUNING.own_ridge
    inverse = np.linalg.inv(gram + np.diag(penalty))
    weights = inverse @ moments
    for sensor in range(count):
        own = sensor + count * np.arange(spans)
        lifted = np.diag(1 / ((1 - TUNING.own_ridge) * penalty[own])) - inverse[np.ix_(own, own)]
        weights[:, sensor] += inverse[:, own] @ np.linalg.solve(lifted, weights[own, sensor])
    return weights
