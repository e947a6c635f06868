"""One sensor's part in an episode: first a fresh change that alarms, and then perhaps a settled one that lasts."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edge_runtime.tasks.anomaly.displacement import ALONE, TOGETHER, Positions, is_back
from edge_runtime.tasks.anomaly.spec import RELEASE
from edge_runtime.tasks.anomaly.tuning import TUNING
from edge_runtime.times import NEVER

_MOSTLY_UNDONE = 0.5
_ON_ITS_WAY = 0.25
_OVERSHOT = 0.5
"""A sensor is coming back between this share of the way, and this share beyond where it stood."""


@dataclass(slots=True)
class FreshChange:
    """It lasts while a check alarms, and after that for as long as the sensor stays displaced."""

    column: int
    since: int
    view: int
    before: float
    """The sensor's position in that view before it began; NaN for a switch."""
    size: float = 0.0
    """Its largest displacement while a check alarmed. 0 if that was small, or is over."""
    alarming: bool = True
    troubled_at: int = 0
    largest: float = 0.0
    """Of all its displacements. Once it is back, what is left of one must be half of this to count again."""

    @property
    def troubled(self) -> bool:
        return self.alarming or self.size != 0

    def share(self, before: float, row: int, positions: Positions) -> None:
        """Other sensors have moved with it, so its displacement is no longer taken against them."""
        if self.view != TOGETHER:
            self.view = TOGETHER
            self.before = before
            self.size = self.largest = 0.0
        now = float(positions.now[row, TOGETHER, self.column]) - self.before
        self._hold(now)

    def is_ending(self, row: int, positions: Positions) -> bool:
        """Whether its very last reading has undone most of the displacement."""
        return bool(
            self.size and (positions.latest(row, self.view, self.column) - self.before) / self.size < _MOSTLY_UNDONE
        )

    def follow(self, time: int, row: int, score: float, excused: bool, positions: Positions) -> None:
        """`score` is NaN while the sensor is not judged, and then nothing changes."""
        if score == score:
            self.alarming = score >= (RELEASE if self.alarming else 1)
            now = float(positions.now[row, self.view, self.column]) - self.before
            just_before = float(positions.just_before[row, self.view, self.column]) - self.before
            if excused or (self.size and is_back(now, just_before, self.size)):
                self.size = 0.0
            elif self.alarming and abs(now) > TUNING.displaced_spreads * positions.spread[row, self.column]:
                self._hold(now)
        if self.troubled:
            self.troubled_at = time

    def _hold(self, displacement: float) -> None:
        if abs(displacement) > max(abs(self.size), self.largest / 2):
            self.size = displacement
            self.largest = max(self.largest, abs(displacement))


@dataclass(slots=True)
class SettledChange:
    """The baseline has been shifted, so that a further change shows. This remembers what the sensor has not undone.

    A check that goes on alarming after the shift, such as that on noise, is claimed by the change while it does.
    """

    column: int
    view: int
    before: float
    size: float
    claimed: NDArray[np.float32]
    """For each of the sensor's channels, how high the change keeps it; 0 for one that it does not."""
    adjusting_until: int
    """Until then all of the sensor's deviations are put down to the change."""
    calm_needed: int
    """How long the claimed channels must stay calm for the change to be over."""
    standing_at: int
    shift: float = 0.0
    """How far the baseline was moved for it."""
    returns_until: int = NEVER
    """A sensor that wanders may later go the other way by chance. After this, that is news and no mere return."""
    returned: bool = False
    """It has come back in this block. The baseline is shifted again when the block ends."""
    ended: int | None = None

    def take(
        self, time: NDArray[np.int64], deviation: NDArray, about_time: NDArray, judged: NDArray, positions: Positions
    ) -> NDArray[np.bool_]:
        """Takes what it explains out of its sensor's (rows, channels) deviations. Gives the rows that it mutes."""
        adjusting = time <= self.adjusting_until
        size = np.abs(deviation)
        if adjusting.any():
            peak = size[adjusting].max(axis=0)
            self.claimed = np.maximum(self.claimed, np.where(peak >= RELEASE, np.where(about_time, np.inf, peak), 0))
        displaced, returning = self._follow_position(time, positions)
        standing = (size[:, self.claimed > 0] >= RELEASE).any(axis=1) | ~judged
        standing_at = np.maximum.accumulate(np.where(standing, time, self.standing_at))
        self.standing_at = int(standing_at[-1])
        calm = (time - standing_at >= self.calm_needed) & ~standing if self.claimed.any() else judged
        over = ~displaced & calm & (~adjusting | (returning & self.returned))
        if self.ended is None and over.any():
            self.ended = int(time[over.argmax()])
        muted = adjusting | returning
        # A sensor that has become restless throws all of its checks about, not only those that caught it.
        restless = self.claimed[~about_time].max(initial=0)
        deviation /= np.maximum(TUNING.further * np.where(about_time, self.claimed, restless), 1)
        deviation[muted] = 0
        return muted

    def end_block(self, time: int) -> None:
        if time > self.adjusting_until and time - self.standing_at >= max(self.calm_needed, 1):
            self.claimed[:] = 0

    def _follow_position(self, time: NDArray[np.int64], positions: Positions) -> tuple[NDArray, NDArray]:
        """Marks the rows in which the sensor is still displaced, and those in which it is coming back or has."""
        if not self.size:
            return np.zeros(len(time), bool), np.full(len(time), self.returned)
        now, just_before = (each[:, self.view, self.column] for each in (positions.now, positions.just_before))
        back = np.maximum.accumulate(is_back(now - self.before, just_before - self.before, self.size))
        left = (positions.latest(slice(None), self.view, self.column) - self.before) / self.size
        residual = positions.latest(slice(None), ALONE, self.column) - positions.expected[ALONE, self.column]
        on_its_way = (residual / self.size < -_ON_ITS_WAY) & (left > -_OVERSHOT)
        may_return = time[0] <= self.returns_until
        if back[-1]:
            self.size = 0.0
            self.returned = bool(may_return)
        return ~back, (on_its_way | back) & may_return


SensorChange = FreshChange | SettledChange
