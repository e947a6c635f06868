"""A column of times as it was written, before the wall clocks' readings among them become instants."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

NO_TIME = np.iinfo(np.int64).min


@dataclass
class Stamps:
    """Microseconds since 1970, of UTC or of a wall clock."""

    time: NDArray[np.int64]
    """NO_TIME where the cell holds none."""
    local: NDArray[np.bool_]
    """The cell gives no offset, so `time` is a wall clock's reading."""
    zone: str | None = None
    """The zone of that wall clock, if the file names one. Otherwise it is the site's."""

    def __getitem__(self, rows: slice | NDArray) -> "Stamps":
        return Stamps(self.time[rows], self.local[rows], self.zone)
