"""How a site moves from one step to the next: a vector autoregression on moving averages and the time of day.

With its errors whitened it is one matrix per group of sensors. The gateway filters with it and `kith fill` smooths.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.signal import lfilter

from edge_runtime.tasks.fill.tracker import clock_terms
from edge_runtime.times import DAY

GROUP_SIZE = 80
_CLOCK_DAYS = 3
_FIT_ROWS = 40_000
_GROUPING_ROWS = 1500
_OWN_RIDGE = 1e-3
"""A sensor's own past and the clock get this share of the penalty on other sensors."""
_LEAST_VARIANCE = 1e-6


def usable_clock(instants: NDArray[np.int64], timezone: str) -> NDArray[np.float32]:
    """The clock's terms, or zeros for a history in which the time of day would only stand in for a trend."""
    long_enough = instants[-1] - instants[0] >= _CLOCK_DAYS * DAY
    return clock_terms(instants, timezone) * np.float32(long_enough)


def related_groups(complete: NDArray) -> list[NDArray[np.intp]]:
    """Cuts the columns into groups of at most GROUP_SIZE, along the weakest correlations between their changes."""
    if complete.shape[1] <= GROUP_SIZE:
        return [np.arange(complete.shape[1])]
    lag, stride = min(4, len(complete) - 1), max(1, len(complete) // _GROUPING_ROWS)
    moves = complete[lag::stride] - complete[:-lag:stride]
    moves /= np.linalg.norm(moves, axis=0) + 1e-9
    groups, waiting = [], [np.arange(complete.shape[1])]
    while waiting:
        members = waiting.pop()
        if len(members) <= GROUP_SIZE:
            groups.append(np.sort(members))
            continue
        likeness = (moves[:, members].T @ moves[:, members]) ** 2
        np.fill_diagonal(likeness, 1e-6)
        root = np.sqrt(likeness.sum(1))
        cut = np.random.default_rng(0).standard_normal(len(members), np.float32)
        for _ in range(60):  # power iteration to the second eigenvector, which is the normalised cut
            cut += likeness @ (cut / root) / root
            cut -= root * (cut @ root) / (root @ root)
            cut /= np.linalg.norm(cut)
        order = np.argsort(cut / root)
        third = len(members) // 3
        split = third + 1 + int(np.diff((cut / root)[order])[third:-third].argmax())
        waiting += [members[order[:split]], members[order[split:]]]
    return groups


def moving_average(series: NDArray, span: int) -> NDArray[np.float32]:
    """Along the last axis, starting from zero."""
    if span == 1:
        return series
    return lfilter(np.array([1 / span], np.float32), np.array([1, 1 / span - 1], np.float32), series)


def fit_dynamics(
    complete: NDArray, clock: NDArray, spans: Sequence[int], robust: bool = False, rows: NDArray[np.bool_] | None = None
) -> NDArray[np.float32]:
    """The matrix that `Tracker` describes, from (steps, sensors) with no gaps. `spans` starts with 1.

    `robust` gives stormy steps less weight. `rows` marks the steps to learn from.
    """
    count = complete.shape[1]
    used = np.flatnonzero(np.ones(len(complete) - 1, bool) if rows is None else rows[1:])
    used = used[:: -(-len(used) // _FIT_ROWS)]
    series, first = complete.T, complete.T[:, :1]
    before = series[:, used]
    slower = [(moving_average(series - first, span)[:, used] + first) - before for span in spans[1:]]
    causes, change = np.concatenate([before, *slower, clock[used + 1].T]), series[:, used + 1] - before
    if robust:
        storm = np.sqrt(np.mean((change / (change.std(1, keepdims=True) + 1e-6)) ** 2, 0))
        weight = 1 / np.sqrt(np.maximum(storm, 0.7 * storm.mean() + 1e-6))
        weight /= np.sqrt(np.mean(weight**2))
        causes, change = causes * weight, change * weight
    crowding = len(causes) / len(used)
    weights = _ridge(causes, change, 0.01 + 2 * crowding, len(spans))
    errors = (change - weights.T.astype(np.float32) @ causes).astype(np.float64)
    covariance = errors @ errors.T / len(used)
    shrinkage = min(0.9, 0.02 + 2 * count / len(used))
    covariance = (1 - shrinkage) * covariance + np.diag(shrinkage * covariance.diagonal() + _LEAST_VARIANCE)
    whitening = np.linalg.cholesky(np.linalg.inv(covariance))
    weights[:count] += np.eye(count) - weights[count : count * len(spans)].reshape(-1, count, count).sum(0)
    return np.concatenate([whitening, -weights @ whitening], dtype=np.float32)


def _ridge(causes: NDArray, change: NDArray, ridge: float, spans: int) -> NDArray[np.float64]:
    """(causes, sensors). All sensors share one inverse; Woodbury's identity lifts the penalty from each one's own."""
    count = len(change)
    gram, moments = (causes @ causes.T).astype(np.float64), (causes @ change.T).astype(np.float64)
    penalty = ridge * gram.diagonal() + 1e-6
    penalty[count * spans :] *= _OWN_RIDGE
    inverse = np.linalg.inv(gram + np.diag(penalty))
    weights = inverse @ moments
    for sensor in range(count):
        own = sensor + count * np.arange(spans)
        lifted = np.diag(1 / ((1 - _OWN_RIDGE) * penalty[own])) - inverse[np.ix_(own, own)]
        weights[:, sensor] += inverse[:, own] @ np.linalg.solve(lifted, weights[own, sensor])
    return weights
