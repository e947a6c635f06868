"""Forward filling down the columns of a table."""

import numpy as np
from numpy.typing import NDArray


def newest(cells: NDArray, known: NDArray[np.bool_], before: NDArray) -> NDArray:
    """Down each column, the newest of `cells` that is `known`. `before` stands for the rows above the first."""
    if len(cells) == 1:
        return np.where(known, cells, before)
    rows = np.maximum.accumulate(known * np.arange(1, len(cells) + 1)[:, None], axis=0)
    return np.take_along_axis(np.concatenate([before[None], cells]), rows, axis=0)
