"""The graph's inputs: every sensor's traces as they stood at some moments."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

CLOCKS = 4
"""Events, moves, visits and seconds."""
VALUE, KNOWN, SUMS = range(3)
"""The columns of `held`."""
LONG_AGO = -1e12
"""The stamp of a sensor that never fired, or is missing."""


@dataclass(slots=True)
class Snapshots:
    """A row for each moment. The graph itself decays the sums from `stamps` to `now`."""

    now: NDArray[np.float64]
    """(moments, 5): the clocks, and the local time of the week in seconds."""
    stamps: NDArray[np.float64]
    """(moments, sensors, 4): the clocks when each sensor last fired."""
    held: NDArray[np.float32]
    """(moments, sensors, 2 + scales): its value, whether that is known, and its sums as they stood then."""
    window: NDArray[np.float32] | None = None
    """(moments, events, sensors, 2): the first two columns of `held` after each of the last events."""

    @classmethod
    def joined(cls, parts: Sequence["Snapshots"]) -> "Snapshots":
        return cls(*(np.concatenate(column) for column in zip(*(part.inputs() for part in parts), strict=True)))

    def inputs(self, traces: bool = True) -> tuple[NDArray, ...]:
        traced = (self.now, self.stamps, self.held) if traces else ()
        return traced if self.window is None else (*traced, self.window)

    def __getitem__(self, rows: slice | NDArray) -> "Snapshots":
        window = None if self.window is None else self.window[rows]
        return Snapshots(self.now[rows], self.stamps[rows], self.held[rows], window)

    def without(self, rows: NDArray[np.intp], sensors: NDArray[np.intp]) -> "Snapshots":
        """A copy of each of `rows` in which the matching one of `sensors` is missing."""
        copy = self[rows]
        each = np.arange(len(rows))
        copy.stamps[each, sensors] = LONG_AGO
        copy.held[each, sensors] = 0
        if copy.window is not None:
            copy.window[each, :, sensors] = 0
        return copy
