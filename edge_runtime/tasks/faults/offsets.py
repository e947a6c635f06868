"""A bias shows in a window only while its onset does. From then on the residual against the neighbours must tell."""

import math
from collections.abc import Container
from statistics import median

import msgspec
import numpy as np
from numpy.typing import NDArray

from edge_runtime.tasks.faults.spec import DESCRIBED, WINDOW, Watched
from edge_runtime.tasks.faults.tuning import TUNING
from edge_runtime.teaching.examples import NORMAL, UNKNOWN

MEMORY = 3 * WINDOW
"""Steps of residual that are kept."""
SMOOTHING = 8
_EDGE = 3


def level_of(residuals: NDArray) -> float:
    """The median of those that are known, or NaN."""
    known = [value for value in residuals.tolist() if value == value]
    return median(known) if known else math.nan


def _jump(residuals: NDArray, ago: int = 0) -> float:
    """Between two short medians: too short for a trend to hide it, and too long for one odd reading to make it."""
    end = len(residuals) - ago
    return level_of(residuals[end - _EDGE : end]) - level_of(residuals[end - 2 * _EDGE : end - _EDGE])


class Offset(msgspec.Struct):
    """Follows one sensor from a window that shows it moving off, until it is back or may merely have wandered."""

    outstanding: float
    """The sensor's last jump that has not been seen to go back, even if it could no longer be proved."""
    steps: int = 0
    votes: dict[str, int] = {}
    shapes: dict[str, str] = {}
    """How often each label was given at the onset, and whether it is a kind of bias or of drift."""
    near: float = 0.0
    far: float = 0.0
    """Where the residual stood just before the fault, and for longer before that."""
    size: float = 0.0
    healthy: float | None = None
    """Where the residual belonged when it began, if that is known."""
    resting: int = 0
    """Steps left in which the jump back still shows in the window, and must not be taken for a new fault."""
    over: bool = False

    def follow(self, label: str, shape: str | None, residuals: NDArray, watched: Watched) -> str:
        """The label to report, given the window's own, whether that is like a bias or a drift, and MEMORY residuals."""
        if self.resting:
            self.resting -= 1
            self.over = not self.resting
            return label
        self.steps += 1
        if shape and self.steps <= DESCRIBED:
            self.votes[label] = self.votes.get(label, 0) + 1
            self.shapes[label] = shape
        if self.steps < TUNING.confirmed:
            self.over = not shape
            return label
        held = max(self.votes, key=self.votes.__getitem__)
        sudden = self.shapes[held] == "bias"
        if self.steps == TUNING.confirmed:
            onset = -TUNING.confirmed - (2 * SMOOTHING if sudden else DESCRIBED - SMOOTHING)
            self.near = level_of(residuals[onset - SMOOTHING : onset])
            self.far = level_of(residuals[:onset])
            jumps = [_jump(residuals, ago) for ago in range(TUNING.confirmed - SMOOTHING, -onset)]
            self.size = max(np.nan_to_num(jumps).tolist(), key=abs) if sudden else 0.0
        if not sudden:
            self.size = max(self.size, level_of(residuals[-SMOOTHING:]) - self.near, key=abs)
        was_the_way_back = self.steps == TUNING.confirmed and self._undoes_a_change()
        if was_the_way_back or _jump(residuals) * self.size < -0.65 * self.size**2:
            self.resting = WINDOW
            self.outstanding = 0.0
            return label
        if sudden and self.steps == TUNING.persistent:
            self.outstanding = self.size
        off = self._still_off(sudden, level_of(residuals[-min(self.steps, TUNING.longest_smoothing) :]), watched)
        self.over = not (off or shape)
        fading = label in (NORMAL, UNKNOWN) or (shape and self.steps > DESCRIBED)
        return held if off and fading else label

    def keep_only(self, labels: Container[str]) -> None:
        """Votes for a name that was undone go to the built-in kind that it was like."""
        for label in [label for label in self.votes if label not in labels]:
            shape = self.shapes.pop(label)
            self.votes[shape] = self.votes.get(shape, 0) + self.votes.pop(label)
            self.shapes[shape] = shape

    def _undoes_a_change(self) -> bool:
        """Whether it undoes an earlier jump, or a slow change that was no fault, as when the heating comes back on."""
        was_off_by = 0.0 if self.healthy is None else self.near - self.healthy
        return any(abs(self.size + earlier) < abs(earlier) / 2 for earlier in (self.outstanding, was_off_by))

    def _still_off(self, sudden: bool, level: float, watched: Watched) -> bool:
        if abs(level) < abs(self.near) / 2:  # it moved to where training says that it belongs
            return False
        shift = (level - self.far) * math.copysign(1, self.size)
        size = abs(self.size)
        # A healthy residual wanders further the longer one waits, so a small offset proves less and less.
        wander = min(watched.wander * (self.steps / DESCRIBED) ** 0.25, watched.ceiling)
        if sudden:  # a residual that has gone far past the jump is being moved by something else
            return size >= wander and size / 3 <= shift <= 2 * size
        # Sun on one room parts it from the others just as a drift does, so a drift needs more proof than a jump.
        return shift >= max(size / 4, wander if sum(self.votes.values()) >= TUNING.persistent else watched.ceiling)


def is_beyond(residuals: NDArray, low: float, high: float) -> bool:
    return (level := level_of(residuals)) < low or level > high


def out_of_bounds(residuals: NDArray, low: NDArray, high: NDArray) -> NDArray[np.bool_]:
    """Where the residual has stayed beyond a bound for most of a window. The first WINDOW - 1 rows are context."""
    side = (residuals > high).astype(np.int16) - (residuals < low)
    if not side.any():
        return np.zeros((len(residuals) - WINDOW + 1, residuals.shape[1]), bool)
    total = np.concatenate([np.zeros_like(side[:1]), side]).cumsum(0)
    return np.abs(total[WINDOW:] - total[:-WINDOW]) >= TUNING.sustained
