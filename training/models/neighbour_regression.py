"""Fits `NeighbourEstimate`: which neighbours, how far to trust them, and their weights in every subset."""

import numpy as np
from numpy.typing import NDArray

from training.models.top_k import top_neighbours

_CANDIDATES = 32
_SENSORS_AT_ONCE = 128
_FOLDS = 4
_RIDGES = np.array([1e4, 3, 0.5, 0.1, 0.02, 4e-3, 1e-3])
"""The first ignores the neighbours."""
_REDUNDANCY = 0.05
"""Noise supposed in every candidate, so that a second good neighbour is worth having when the first falls silent."""
_LEAST_SPREAD = 0.01
_STRETCHES = 64
_ENOUGH_ROWS = 2000


def newcomers(value: NDArray) -> NDArray[np.bool_]:
    """The columns that were heard for only a small part of the time.

    What one shares with the others by chance would be taken to hold for all their history. A sensor that reports
    rarely, but throughout, is none.
    """
    heard = sum(len(part) * np.isfinite(part).any(0) for part in np.array_split(value, _STRETCHES))
    return np.less(heard, min(np.max(heard) / 4, _ENOUGH_ROWS))


def choose_neighbours(
    standard: NDArray, k: int, barred: NDArray[np.bool_] | np.bool_ = np.False_, alike: bool = False
) -> tuple[NDArray[np.intp], NDArray]:
    """Forward selection among the most correlated sensors: (sensors, k), padded with the sensor's own position.

    No `barred` sensor is chosen. With `alike` they are simply the most correlated, however much they repeat each other.
    Also gives the correlations (sensors, 1 + k, 1 + k) of each sensor and then its neighbours.
    """
    correlation = correlations(standard)
    count = len(correlation)
    index = np.empty((count, k), np.intp)
    for start in range(0, count, _SENSORS_AT_ONCE):
        own = np.arange(start, min(start + _SENSORS_AT_ONCE, count))
        each = np.arange(len(own))
        strength = np.abs(correlation[own]) * ~barred
        pool = top_neighbours(strength, _CANDIDATES, own)
        left = correlation[pool[:, :, None], pool[:, None, :]].astype(np.float64)
        left = _positive(left) + (1e3 if alike else _REDUNDANCY) * np.eye(pool.shape[1])
        free = (np.take_along_axis(strength, pool, 1) > 0) & (pool != own[:, None])
        for slot in range(k):
            gain = np.where(free, left[:, 0] ** 2 / np.maximum(np.einsum("nii->ni", left), 1e-9), -1)
            best = gain.argmax(1)
            index[own, slot] = np.where(free[each, best], pool[each, best], own)
            free[each, best] = False
            column = left[each, best]
            left -= column[:, :, None] * column[:, None, :] / np.maximum(column[each, best], 1e-9)[:, None, None]
    return index, among_neighbours(correlation, index)


def among_neighbours(correlation: NDArray, index: NDArray) -> NDArray[np.float64]:
    """(sensors, 1 + k, 1 + k): the correlations of each sensor and then its neighbours."""
    group, real = _groups(np.arange(len(index)), index)
    pairs = correlation[group[:, :, None], group[:, None, :]] * real[:, :, None] * real[:, None, :]
    return _positive(pairs.astype(np.float64))


def validated_ridges(complete: NDArray, known: NDArray, index: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    """Each sensor's covariance with its neighbours, its ridge, and how much its error grows on unseen time.

    The folds are stretches of time: sensors that merely wandered together fail there, and get a heavy ridge.
    """
    count, k = index.shape
    moments = np.zeros((count, _FOLDS, 2 + k, 2 + k))
    sums = known.sum(0)
    for sensor in np.flatnonzero(sums >= 2 * _FOLDS):
        (group,), (real,) = _groups(np.array([sensor]), index[None, sensor])
        rows = np.pad(complete[:, group][known[:, sensor]] * real, ((0, 0), (0, 1)), constant_values=1)
        moments[sensor] = [part.T @ part for part in np.array_split(rows.astype(np.float64), _FOLDS)]
    total = moments.sum(1)
    rest = total[:, None] - moments
    rest /= np.maximum(rest[..., -1:, -1:], 1)
    mean = rest[..., -1, :-1]
    trained = rest[..., :-1, :-1] - mean[..., :, None] * mean[..., None, :]
    unseen, seen = np.empty((2, len(_RIDGES), count))
    covariance = total[:, :-1, :-1] / np.maximum(sums, 1)[:, None, None]
    for n, ridge in enumerate(_RIDGES):
        error = _error_terms(trained, ridge * np.eye(k))
        error = np.concatenate([error, -(error * mean).sum(-1, keepdims=True)], -1)
        unseen[n] = _variance(error, moments).sum(1) / np.maximum(sums, 1)
        seen[n] = _variance(_error_terms(covariance, ridge * np.eye(k)), covariance)
    best = (unseen <= 1.02 * unseen.min(0) + 1e-9).argmax(0)
    each = np.arange(count)
    growth = np.sqrt((unseen[best, each].clip(min=0) + 1e-6) / (seen[best, each].clip(min=0) + 1e-6)).clip(1, 3)
    covariance[sums < 2 * _FOLDS, 0, 0] = 1
    return covariance, _RIDGES[best], growth


def regression_tables(covariance: NDArray, ridge: NDArray, growth: NDArray) -> NDArray[np.float32]:
    """(sensors, 2**k, k + 1): weights and spread, where bit j of the row's number says that neighbour j is usable."""
    count = len(covariance)
    k = covariance.shape[1] - 1
    usable = np.pad((np.arange(2**k)[:, None] >> np.arange(k)) & 1, ((0, 0), (1, 0)), constant_values=1)
    table = np.empty((count, 2**k, k + 1), np.float32)
    for start in range(0, count, _SENSORS_AT_ONCE):
        some = slice(start, start + _SENSORS_AT_ONCE)
        subsets = covariance[some, None] * (usable[:, :, None] * usable[:, None, :])
        error = _error_terms(subsets, ridge[some, None, None, None] * np.eye(k))
        spread = np.sqrt(_variance(error, subsets).clip(min=0))
        table[some, :, :-1] = -error[..., 1:]
        table[some, :, -1] = np.maximum(spread * growth[some, None], _LEAST_SPREAD)
    return table


def correlations(standard: NDArray) -> NDArray[np.float32]:
    """Over the rows that each pair shares; 0 for a pair that shares too few to tell."""
    known = (~np.isnan(standard)).astype(np.float32)
    value = np.nan_to_num(standard)
    correlation = np.empty((value.shape[1],) * 2, np.float32)
    squared = value**2
    for start in range(0, len(correlation), _SENSORS_AT_ONCE):
        some = slice(start, start + _SENSORS_AT_ONCE)
        energy = np.sqrt((squared[:, some].T @ known) * (known[:, some].T @ squared))
        shared = known[:, some].T @ known
        correlation[some] = (value[:, some].T @ value) / (energy + 1e-6) * (shared >= 20)
    return correlation


def _groups(own: NDArray, index: NDArray) -> tuple[NDArray, NDArray[np.bool_]]:
    """Each sensor followed by its neighbours, and which of those are no padding."""
    return np.column_stack([own, index]), np.column_stack([np.ones(len(own), bool), index != own[:, None]])


def _positive(matrices: NDArray) -> NDArray:
    values, vectors = np.linalg.eigh(matrices)
    return (vectors * values.clip(min=0)[..., None, :]) @ vectors.swapaxes(-1, -2)


def _error_terms(covariance: NDArray, penalty: NDArray) -> NDArray:
    """1, then minus the ridge weights: what the sensor and its neighbours are multiplied by to give the error."""
    weights = np.linalg.solve(covariance[..., 1:, 1:] + penalty, covariance[..., 1:, :1])[..., 0]
    return np.concatenate([np.ones_like(weights[..., :1]), -weights], -1)


def _variance(terms: NDArray, moments: NDArray) -> NDArray:
    return ((moments @ terms[..., None])[..., 0] * terms).sum(-1)
