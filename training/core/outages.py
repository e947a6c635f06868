"""Made-up outages on the step grid, to learn from and to be scored on."""

import numpy as np
from numpy.typing import NDArray

_SHARE_LIKE = 0.1
_MOST_SHIFTS = 200


def outages(
    shape: tuple[int, ...], share: float, longest: int, rng: np.random.Generator, together: float = 0.0
) -> NDArray[np.bool_]:
    """Hides about `share` of each column of (steps, sensors), in runs of 1 to `longest` rows.

    Lengths are even on a log scale, so short gaps are many and long ones hide the most. A further share `together`
    of the time is hidden in a third of the sensors at once, or in all. The first rows stay whole.
    """
    rows, sensors = shape
    longest = max(2, min(longest, rows // 6))
    mean_length = (longest - 1) / np.log(longest)

    def runs(share: float, columns: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        count = int(-np.log1p(-share) * rows * columns / mean_length + rng.random())
        start = rng.integers(min(16, rows // 4), rows, size=count)
        return start, start + np.rint(longest ** rng.random(count)).astype(np.intp)

    start, stop = runs(share, sensors)
    column = rng.permutation(np.arange(len(start)) + rng.integers(sensors)) % sensors
    hidden = _marked(shape, column, start, stop)
    for first, end in zip(*runs(together, 1), strict=True):
        hidden[first:end, rng.random(sensors) < rng.choice([0.3, 1])] = True
    return hidden


def outages_like(gaps: NDArray[np.bool_], longest: NDArray[np.int64], rng: np.random.Generator) -> NDArray[np.bool_]:
    """Hides about a tenth of each column that has `gaps`, by moving those in time, cut to the column's `longest`.

    All columns move together, so sensors that fail together do so here too.
    """
    rows, sensors = gaps.shape
    column, edge = np.diff(gaps.T, prepend=False, append=False).nonzero()
    column = column[::2]
    start = edge[::2]
    length = np.minimum(edge[1::2] - start, longest[column])
    copies = _SHARE_LIKE * rows / np.bincount(column, length, sensors)[column]
    runs = [np.zeros((3, 0), np.intp)]
    for shift in range(min(_MOST_SHIFTS, int(np.ceil(copies.max(initial=0))))):
        kept: NDArray[np.bool_] = rng.random(size=(rows,))[start] < copies - shift
        moved = (start[kept] + rng.integers(rows)) % rows
        runs.append(np.stack([column[kept], moved, moved + length[kept]]))
    return _marked(gaps.shape, *np.concatenate(runs, 1))


def _marked(shape: tuple[int, ...], column: NDArray, start: NDArray, stop: NDArray) -> NDArray[np.bool_]:
    edges = np.zeros((shape[0] + 1, shape[1]), np.int16)
    np.add.at(edges, (start, column), 1)
    np.add.at(edges, (np.minimum(stop, shape[0]), column), -1)
    return edges[:-1].cumsum(0, dtype=np.int16) > 0
