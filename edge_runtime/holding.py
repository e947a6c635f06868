"""Forward filling down the columns of a table."""

import numpy as np
from numpy.typing import NDArray


def held(rows: NDArray, known: NDArray[np.bool_], first: NDArray) -> NDArray:
    """Each cell that is not `known` takes the last one above it that is, or else its column's `first`."""
    newest = np.maximum.accumulate(known * np.arange(1, len(rows) + 1)[:, None], axis=0)
    return np.take_along_axis(np.vstack([first, rows]), newest, axis=0)
