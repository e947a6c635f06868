"""The top-k selection by which every task turns a measure of relatedness into neighbours."""

import numpy as np
from numpy.typing import NDArray


def top_neighbours(strength: NDArray, count: int, own: NDArray[np.intp] | None = None) -> NDArray[np.int64]:
    """(rows, 1 + count): each row's own sensor, then the strongest others. Of equal ones, the earlier comes first.

    `strength` is (rows, sensors). `own` gives each row's sensor, where the rows are only some of the sensors.
    """
    rows = np.arange(len(strength))
    weakness = -strength.astype(np.float64)
    weakness[rows, rows if own is None else own] = -np.inf
    return np.argsort(weakness, axis=1, kind="stable")[:, : 1 + count]
