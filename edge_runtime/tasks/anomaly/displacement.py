"""How far a sensor stands from where it stood before a change, and whether it has come back."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edge_runtime.expectation.comparison import Comparison
from edge_runtime.expectation.model import Expectation
from edge_runtime.stream.windows import Windows
from edge_runtime.tasks.anomaly.checks import Checks
from edge_runtime.tasks.anomaly.tuning import TUNING

SMOOTHING = 4
_BEFORE = slice(-36, -8)
"""The steps before an alarm that show where the sensor stood."""
_JUMP_STEPS = 5
_STEADY = 0.3
_OWN_SHARE = 0.25
ALONE, TOGETHER, LATELY = range(3)


@dataclass(slots=True)
class Positions:
    """Where each sensor stands, seen two ways: against its neighbours (ALONE), and outright (TOGETHER).

    No baseline enters either, so they stay comparable for months. Arrays are (rows, 2, columns), in standard units, and
    NaN for a switch or a silent sensor.
    """

    recent: NDArray[np.float32]
    """These rows, and before them the steps that `before` needs."""
    now: NDArray[np.float32]
    """The mean of the last few steps."""
    just_before: NDArray[np.float32]
    expected: NDArray[np.float64]
    """(2, columns): where today's baselines put each sensor."""
    spread: NDArray[np.float32]
    """(rows, columns)"""
    wanders: NDArray[np.bool_]
    """(columns,)"""

    def latest(self, row: int | slice, view: int, column: int | slice) -> Any:
        return self.recent[-len(self.now) :][row, view, column]

    def steps_on_its_way(self, row: int, column: int) -> int:
        """For how many steps before an alarm at `row` the sensor had been moving steadily. 0 after a jump."""
        moves = np.diff(self.recent[: len(self.recent) - len(self.now) + row + 1, TOGETHER, column])[::-1]
        pace = moves[:SMOOTHING].mean()
        steady = int(np.cumprod(moves * pace > _STEADY * pace**2).sum())
        return steady - 1 if steady >= SMOOTHING else 0

    def is_dragged(self, row: int, column: int) -> bool:
        """Whether it is off against its neighbours only because they have moved, and not it."""
        before = self.before(row)[:, column]
        against_neighbours = self.now[row, ALONE, column] - before[ALONE]
        outright = self.now[row, TOGETHER, column] - before[LATELY]
        is_far = abs(against_neighbours) > TUNING.displaced_spreads * self.spread[row, column]
        return bool(is_far and outright / against_neighbours < _OWN_SHARE)

    def before(self, row: int) -> NDArray[np.float64]:
        """(3, columns): where each sensor stood before an alarm at `row`, in each view, and outright just LATELY.

        A steady sensor counts as having stood at its baseline.
        """
        earlier = np.sort(self.recent[: len(self.recent) - len(self.now) + row + 1][_BEFORE], axis=0)  # NaNs last
        middle = np.maximum((earlier == earlier).sum(axis=0) - 1, 0) // 2
        median = np.take_along_axis(earlier, middle[None], axis=0)[0]
        # A sensor that wanders may have stood well away. If it is now heading back, that is no change to hold on to.
        latest = self.recent[len(self.recent) - len(self.now) + row]
        further = np.abs(latest - median) > np.abs(latest - self.expected)
        leaves = np.abs(latest - self.expected) > np.abs(median - self.expected)
        stood = np.where(self.wanders & further & leaves, median, self.expected)
        return np.vstack([stood, np.where(np.isnan(median), stood, median)[TOGETHER]])


class PositionTracker:
    """Keeps the last few positions."""

    def __init__(self, checks: Checks, model: Expectation) -> None:
        self._checks = checks
        self._model = model
        self._members = checks.members
        self._tracks = np.flatnonzero(checks.is_track)
        self._recent = Windows(1 - _BEFORE.start, (2, len(self._members)))

    def push(self, seen: Comparison) -> Positions:
        rows = len(seen.steps)
        members = self._members[self._tracks]
        position = np.full((rows, 3, len(self._members)), np.nan, np.float32)
        views = np.stack([seen.offset, seen.departure + seen.baseline, seen.spread * seen.tolerance], axis=1)
        position[..., self._tracks] = np.where(seen.stillness[:, None] < 1, views, np.nan)[..., members]
        recent = self._recent.extend(position[:, :2])
        length = rows + _JUMP_STEPS
        smooth = sum(recent[len(recent) - length - lag : len(recent) - lag] for lag in range(SMOOTHING)) / SMOOTHING
        smooth = np.asarray(smooth)
        return Positions(
            recent,
            smooth[_JUMP_STEPS:],
            smooth[:-_JUMP_STEPS],
            expected_positions(self._checks, self._model),
            position[:, 2],
            self._checks.wanders,
        )


def expected_positions(checks: Checks, model: Expectation) -> NDArray[np.float64]:
    """(2, columns): where the model's baselines put each sensor."""
    expected = np.full((2, len(checks.sensors)), np.nan)
    members = checks.members[checks.is_track]
    expected[:, checks.is_track] = model.baselines.unshared()[members], model.baselines.level[members]
    return expected


def is_back(now: Any, just_before: Any, size: float) -> Any:
    """Whether displacements, as numbers or arrays, show that a change of `size` is over. NaN does not."""
    left = now / size
    was = just_before / size
    jumped = (was - left > TUNING.jumped_back) & (left < np.minimum(was / 2, 1 - TUNING.back))
    return (left < TUNING.back) | jumped
