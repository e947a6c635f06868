"""Forward filling: down the columns of a table, and from one reading of a sensor to its next."""

import numpy as np
from numpy.typing import NDArray


def newest(cells: NDArray, known: NDArray[np.bool_], before: NDArray) -> NDArray:
    """Down each column, the newest of `cells` that is `known`. `before` stands for the rows above the first."""
    if len(cells) == 1:
        return np.where(known, cells, before)
    rows = np.maximum.accumulate(known * np.arange(1, len(cells) + 1)[:, None], axis=0)
    return np.take_along_axis(np.concatenate([before[None], cells]), rows, axis=0)


def carry_back(sensor: NDArray, column: NDArray, carried: NDArray) -> NDArray:
    """For each row, `column` at the same sensor's row before it. `carried` supplies and then keeps the newest."""
    before = carried[sensor]
    if len(sensor) > 1:
        order = np.argsort(sensor.astype(np.uint16), kind="stable")  # 16 bits make this a radix sort
        follows = sensor[order[1:]] == sensor[order[:-1]]
        before[order[1:][follows]] = column[order[:-1][follows]]
    carried[sensor] = column  # where an index repeats, numpy keeps the last value
    return before
