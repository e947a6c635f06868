"""Labelled intervals of time."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Labels:
    """Sorted, and not overlapping. Time outside every interval is unlabelled."""

    start: NDArray[np.int64]
    end: NDArray[np.int64]
    """Excluded."""
    label: NDArray[np.int32]
    """Positions in `names`."""
    names: tuple[str, ...]

    def at(self, instants: NDArray[np.int64]) -> NDArray[np.int32]:
        """The label in force at each instant, or -1."""
        if not len(self.start):
            return np.full(len(instants), -1, np.int32)
        row = self.start.searchsorted(instants, side="right") - 1
        return np.where((row >= 0) & (instants < self.end[row]), self.label[row], -1).astype(np.int32)
