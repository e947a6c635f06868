"""A bias shows in a window only while its onset does. From then on the residual against the neighbours must tell."""

import math
from collections import Counter
from dataclasses import dataclass, field
from statistics import median

import numpy as np
from numpy.typing import NDArray

from edge_runtime.examples import NORMAL, UNKNOWN
from edge_runtime.tasks.faults.spec import DESCRIBED, WINDOW, Watched

MEMORY = 3 * WINDOW
"""Steps of residual that are kept."""
SMOOTHING = 8
NO_OFFSET = (NORMAL, "spike", "noise", "stuck")
_CONFIRMED = 16
_SUSTAINED = 60


def _level(residuals: NDArray) -> float:
    known = [value for value in residuals.tolist() if value == value]
    return median(known) if known else math.nan


@dataclass(slots=True)
class Offset:
    """Follows one sensor from a window that shows it moving off, until it is back or may merely have wandered."""

    watched: Watched
    steps: int = 0
    votes: Counter[str] = field(default_factory=Counter)
    before: tuple[float, ...] = ()
    """Where the residual stood just before the fault, and for longer before that."""
    size: float = 0.0
    holding: bool = False
    resting: int = 0
    """Steps left in which the jump back still shows in the window, and must not be taken for a new fault."""
    over: bool = False

    def follow(self, label: str, residuals: NDArray) -> str:
        """The label to report, given the window's own and the last MEMORY residuals."""
        if self.resting:
            self.resting -= 1
            self.over = not self.resting
            return label
        self.steps += 1
        in_view = label not in NO_OFFSET
        if in_view and self.steps <= DESCRIBED:
            self.votes[label] += 1
        if self.steps < _CONFIRMED:
            self.over = not in_view
            return label
        held = self.votes.most_common(1)[0][0]
        if not self.before:
            onset = -_CONFIRMED - (SMOOTHING if held == "bias" else DESCRIBED - SMOOTHING)
            near, far = _level(residuals[onset - 2 * SMOOTHING : onset]), _level(residuals[:onset])
            self.before = (near, far)
        shift = self._shift(_level(residuals[-(SMOOTHING if self.steps < WINDOW else 3 * SMOOTHING) :]))
        if in_view and abs(shift) > abs(self.size) and shift * self.size >= 0:
            self.size = shift
        jump = _level(residuals[-SMOOTHING:]) - _level(residuals[-2 * SMOOTHING : -SMOOTHING])
        snapped_back = jump * self.size < -0.7 * self.size**2
        # A healthy residual wanders further the longer one waits, so a small offset proves less and less.
        wander = min(self.watched.wander * math.sqrt(max(1, self.steps / DESCRIBED)), self.watched.ceiling)
        off = shift * self.size > 0 and abs(shift) >= max(abs(self.size) / 2, wander) and not snapped_back
        if self.holding and snapped_back:
            self.resting = WINDOW
        self.over = not (off or in_view or self.resting)
        self.holding = off
        fading = label in (NORMAL, UNKNOWN) or (self.steps > DESCRIBED and label in ("bias", "drift"))
        return held if off and fading else label

    def _shift(self, now: float) -> float:
        """How far the residual is from where it was. Coming back to an earlier level, or to zero, is no shift."""
        near, far = self.before
        if not (now - near) * (now - far) > 0 or abs(now) < abs(near) / 2:
            return 0.0
        return min(now - near, now - far, key=abs)


def out_of_bounds(residuals: NDArray, low: NDArray, high: NDArray) -> NDArray[np.bool_]:
    """Where the residual has stayed beyond a bound for most of a window. The first WINDOW - 1 rows are context."""
    side = (residuals > high).astype(np.int16) - (residuals < low)
    if not side.any():
        return np.zeros((len(residuals) - WINDOW + 1, residuals.shape[1]), bool)
    total = np.concatenate([np.zeros_like(side[:1]), side]).cumsum(0)
    return np.abs(total[WINDOW:] - total[:-WINDOW]) >= _SUSTAINED
