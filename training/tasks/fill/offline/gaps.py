"""Finds gaps, and makes new ones like them where the truth is known."""

import numpy as np
from numpy.typing import NDArray

_SHARE = 0.1
_MOST_SHIFTS = 200


def ends(missing: NDArray[np.bool_]) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """For each cell, the row of the nearest known cell before it and after it; -1 and len(missing) for none."""
    row = np.arange(len(missing), dtype=np.int32)[:, None]
    before = np.maximum.accumulate(np.where(missing, np.int32(-1), row), axis=0)
    after = np.minimum.accumulate(np.where(missing, np.int32(len(missing)), row)[::-1], axis=0)[::-1]
    return before, after


def longest_made(known: NDArray[np.bool_]) -> NDArray[np.int64]:
    """Rows, for each column: a made-up gap must leave most of its readings to learn from."""
    return np.maximum(known.sum(0) // 4, 1)


def gaps_like(wanted: NDArray[np.bool_], known: NDArray[np.bool_], rng: np.random.Generator) -> NDArray[np.bool_]:
    """Hides about a tenth of the known cells of each column with gaps, by moving the `wanted` gaps in time.

    All columns move together, so sensors that fail together do so here too.
    """
    rows = len(wanted)
    sensor, edge = np.diff(wanted.T, prepend=False, append=False).nonzero()
    sensor, start = sensor[::2], edge[::2]
    length = np.minimum(edge[1::2] - start, longest_made(known)[sensor])
    copies = (_SHARE * rows / np.maximum(np.bincount(sensor, length, wanted.shape[1]), 1))[sensor]
    marks = np.zeros((2 * rows + 1, wanted.shape[1]), np.int16)
    for shift in range(min(_MOST_SHIFTS, int(np.ceil(copies.max(initial=0))))):
        kept = rng.random(rows)[start] < copies - shift
        moved = (start[kept] + rng.integers(rows)) % rows
        np.add.at(marks, (moved, sensor[kept]), 1)
        np.add.at(marks, (moved + length[kept], sensor[kept]), -1)
    return (marks[:rows].cumsum(0, dtype=np.int16) > 0) & known
