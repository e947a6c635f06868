"""Chooses each sensor's neighbours, and fits the linear model that bridges its silences."""

import numpy as np
from numpy.typing import NDArray

from edge_runtime.tasks.forecast.bridge import BridgeWeights
from training.core.scaling import Scaler
from training.models.top_k import top_neighbours

_ROWS = 8000
_RIDGE = 2e-3
_REACH = 6
"""Standard deviations that a bridge may carry a sensor from its last reading."""


def affinity(value: NDArray[np.float32], horizon: int) -> NDArray[np.float32]:
    """(sensors, sensors): how much each column's sensor tells about where the row's sensor is going."""
    span = max(1, min(horizon // 2, len(value) // 8))
    now = np.arange(span, len(value) - span, max(1, len(value) // _ROWS))
    past = _unit(value[now] - value[now - span])
    coming = _unit(value[now + span] - value[now])
    level = _unit(value[now])
    return np.abs(past.T @ past) + np.abs(coming.T @ past) + 0.5 * np.abs(level.T @ level)


def strongest(strength: NDArray, count: int) -> NDArray[np.int64]:
    """(sensors, 1 + count): each sensor, then its strongest neighbours. A row with too few repeats its own sensor."""
    index = top_neighbours(strength, count)
    return np.where(np.take_along_axis(strength, index, 1) > 0, index, index[:, :1])


def fit_bridge(value: NDArray[np.float32], index: NDArray[np.int64], scaler: Scaler) -> BridgeWeights:
    """Ridge regression of each sensor's move on its neighbours' moves and on the levels a step before."""
    centre = scaler.centre
    rows = np.arange(1, len(value), max(1, len(value) // (2 * _ROWS)))
    levels = (value[rows - 1] - centre).T
    moves = (value[rows] - centre).T - levels
    weights = np.zeros((len(index), 2, index.shape[1]))
    for sensor, linked in enumerate(index):
        seen = ~np.isnan(moves[sensor])
        given = np.concatenate([moves[linked] * (linked != sensor)[:, None], levels[linked]])[:, seen]
        target = moves[sensor, seen]
        # A gap in a neighbour's level would hide how closely the two follow each other.
        whole = ~np.isnan(given[len(linked) :]).any(0)
        if whole.sum() >= 20 * len(given):
            given = given[:, whole]
            target = target[whole]
        given = np.nan_to_num(given)
        gram = given @ given.T
        gram += np.diag(np.where(gram.diagonal() > 0, gram.diagonal() * (_RIDGE + 1 / max(1, len(target))), 1))
        weights[sensor] = np.linalg.solve(gram, given @ target).reshape(2, -1)
    return BridgeWeights(index, weights[:, 0], weights[:, 1], centre, _REACH * scaler.scale)


def _unit(columns: NDArray) -> NDArray[np.float32]:
    """Centred columns of length one, with gaps at zero and outliers cut down."""
    known = ~np.isnan(columns)
    columns = np.nan_to_num(columns).astype(np.float64)
    columns = (columns - columns.sum(0) / known.sum(0).clip(1)) * known
    typical = 4 * np.sqrt(np.square(columns).mean(0))
    columns = columns.clip(-typical, typical)
    return (columns / np.linalg.norm(columns, axis=0).clip(1e-30)).astype(np.float32)
