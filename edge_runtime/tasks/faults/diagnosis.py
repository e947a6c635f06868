"""One sensor's label from step to step: the window's own, unless an offset that began before the window says more."""

import math

import msgspec
import numpy as np
from numpy.typing import NDArray

from edge_runtime.tasks.faults.case import Case
from edge_runtime.tasks.faults.kinds import Kinds
from edge_runtime.tasks.faults.offsets import SMOOTHING, Offset, level_of
from edge_runtime.tasks.faults.spec import WINDOW, Watched
from edge_runtime.teaching.examples import NORMAL


class Diagnosis(msgspec.Struct):
    """All that is remembered of one sensor, and all that is saved of it. Residuals are in its own unit."""

    case: Case
    offset: Offset | None = None
    outstanding: float = 0.0
    """Its last jump that has not been seen to go back, even if it could no longer be proved."""
    was_in_bounds: bool = False
    accepted: float = 0.0
    """The residual that a person has taken for its new normal."""
    excused_steps: int = 0
    """For so long after that, the window still shows what they accepted."""
    residual: float | None = None
    """Where its residual stood when it was saved."""

    @property
    def is_plain(self) -> bool:
        """Whether nothing about it changes until a window looks odd."""
        return self.case.label == NORMAL and not self.offset and not self.excused_steps

    def begin_offset(self, healthy: float) -> None:
        """For a window that shows a bias or a drift. `healthy` is where its residual belongs, or NaN."""
        if not self.excused_steps:
            self.offset = Offset(self.outstanding, healthy=healthy if math.isfinite(healthy) else None)

    def label(self, seen: str, astray: bool, residuals: NDArray, watched: Watched, kinds: Kinds, vouched: bool) -> str:
        """`seen` is the window's label. `vouched` is whether the user has said that it was right since its onset."""
        if self.excused_steps:
            self.excused_steps -= 1
            return NORMAL
        shape = kinds.offsets.get(seen)
        label = seen
        if offset := self.offset:
            if vouched and not offset.resting:
                offset.resting = WINDOW
            label = offset.follow(seen, shape, residuals, watched)
            if offset.over:
                self.outstanding = offset.outstanding
                self.offset = None
        if label == NORMAL and astray:  # no onset was seen: it crept there, or was there when the engine started
            return "drift" if self.was_in_bounds else "bias"
        return label

    def accept(self, residuals: NDArray) -> None:
        self.accepted = float(np.nan_to_num(level_of(residuals[-SMOOTHING:])))
        self.offset = None
        self.outstanding = 0.0
        self.excused_steps = WINDOW

    def resume(self, residuals: NDArray) -> None:
        """After a restore. Another bundle's residual of the same readings lies elsewhere, so what was saved moves."""
        moved = level_of(residuals[-SMOOTHING:]) - (math.nan if self.residual is None else self.residual)
        if math.isfinite(moved):
            self.accepted += moved * bool(self.accepted)
            if self.offset:
                self.offset.near += moved
                self.offset.far += moved
                self.offset.healthy = None
        self.case.repeat_concern()
