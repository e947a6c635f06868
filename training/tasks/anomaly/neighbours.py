"""One neighbour estimate for all tracks, in which each has neighbours only within its own group."""

import numpy as np
from numpy.typing import NDArray

from training.models.neighbour_estimate import NeighbourEstimate
from training.models.neighbour_regression import newcomers

_NEIGHBOURS = 4
_RELATED = 0.7
"""Neighbours count when they cut a sensor's spread to this share."""


def fit_neighbours(departures: NDArray, group: NDArray) -> tuple[NeighbourEstimate, NDArray[np.bool_]]:
    """`departures` (rows, tracks) are from the moving baseline. Also says which tracks their neighbours explain."""
    count = len(group)
    centre, scale, index = np.zeros(count), np.ones(count), np.repeat(np.arange(count)[:, None], _NEIGHBOURS, axis=1)
    table = np.zeros((count, 2**_NEIGHBOURS, _NEIGHBOURS + 1))
    table[..., -1] = 1
    related = np.zeros(count, bool)
    for number in np.unique(group):
        own = np.flatnonzero(group == number)
        if len(own) > 1:
            part = NeighbourEstimate.fit(departures[:, own], neighbours=_NEIGHBOURS)
            k = part.index.shape[1]
            rows = part.table.numpy().reshape(len(own), 2**k, k + 1)
            centre[own], scale[own], index[own, :k] = part.centre.numpy(), part.scale.numpy(), own[part.index.numpy()]
            rows = np.tile(rows, (1, 2 ** (_NEIGHBOURS - k), 1))  # whether a padding neighbour is there changes nothing
            table[own, :, :k], table[own, :, -1] = rows[..., :k], rows[..., -1]
            related[own] = (rows[..., -1].min(axis=1) < _RELATED) & ~newcomers(departures[:, own])
    return NeighbourEstimate(centre, scale, index, table), related
