"""Each sensor's slow level, which follows the seasons.

A baseline moves once a block, part of the way to where the sensor has been. For time in which the sensor was silent or
in trouble it moves only as its neighbours' baselines do, so it never follows a fault. Time that was not heard leaves it
uncertain, and it then learns faster, as in a Kalman filter.

It fails on a fault that creeps too slowly to alarm, which it takes for a season.
"""

import numpy as np
from numpy.typing import NDArray

from edge_runtime.expectation.relations import Relations
from edge_runtime.expectation.tuning import TUNING


class Baselines:
    """All in standard units, with an entry for each member."""

    def __init__(self, level: NDArray, rate: NDArray, block_steps: int, relations: Relations | None = None) -> None:
        self.level = level.astype(np.float64)
        self.uncertainty = np.zeros(len(level))
        """The variance of each baseline's error, over that of the sensor's ordinary departures."""
        self.sum = np.zeros(len(level))
        self.learned = np.zeros(len(level))
        self.heard = np.zeros(len(level))
        """In the open block: the sum and count of the departures to learn from, and the steps with a reading."""
        self._rate = rate
        self._block_steps = block_steps
        self._relations = relations

    def unshared(self, less: NDArray | float = 0.0) -> NDArray[np.float64]:
        """The part of each baseline, `less` so much, that its neighbours' baselines do not explain."""
        level = self.level - less
        return level - self._from_neighbours(level)

    def note(self, departure: NDArray, learn: NDArray[np.bool_]) -> None:
        """Takes (rows, members) of the open block. NaN is silent."""
        heard = departure == departure
        learn = learn & heard
        self.sum += np.where(learn, departure, 0).sum(axis=0, dtype=np.float64)
        self.learned += learn.sum(axis=0)
        self.heard += heard.sum(axis=0)

    def close_block(self) -> None:
        share = np.minimum(self.learned / self._block_steps, 1)
        uncertainty = self._relations.least_in_cluster(self.uncertainty) if self._relations else self.uncertainty
        catching_up = uncertainty * share / (1 + uncertainty * share)
        own_move = np.maximum(self._rate * share, catching_up) * self.sum / np.maximum(self.learned, 1)
        self.level = self.level + own_move + (1 - share) * self._from_neighbours(own_move)
        self.uncertainty /= 1 + self.uncertainty * share
        self.pass_unheard(1 - np.minimum(self.heard / self._block_steps, 1))
        for total in (self.sum, self.learned, self.heard):
            total[:] = 0

    def pass_unheard(self, blocks: NDArray | float) -> None:
        self.uncertainty = np.minimum(
            self.uncertainty + np.maximum(self._rate, TUNING.ageing * (self._rate > 0)) * blocks, TUNING.most_uncertain
        )

    def doubt(self, members: NDArray[np.bool_]) -> None:
        """These baselines may be as far off as a reading usually is."""
        self.uncertainty = np.maximum(self.uncertainty, members & (self._rate > 0))

    def shift(self, member: int, amount: float) -> None:
        """Takes a change for the new normal. Its size is a first guess, which the next blocks refine."""
        self.level = self.level.copy()
        self.level[member] += amount
        self.doubt(np.arange(len(self.level)) == member)
        self.sum[member] = self.learned[member] = 0

    def _from_neighbours(self, per_member: NDArray) -> NDArray[np.float64]:
        return self._relations.from_neighbours(per_member) if self._relations else np.zeros(len(per_member))
