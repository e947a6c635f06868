"""What training tells the gateway about the faults task, and the names that both halves share."""

import msgspec

from edge_runtime.teaching.examples import BUILT_IN_FAULTS, NORMAL

BUILT_IN = (NORMAL, *BUILT_IN_FAULTS)
WINDOW = 72
"""Steps that the encoder sees: those that a label describes, and the ones before them to compare with."""
DESCRIBED = 48
WARMING = 8 * WINDOW
"""Steps that a new engine judges before its results are wanted."""
OWN, EXPECTED, SHARED, UNREST, SUPPORT, SEEN, FROZEN = range(CHANNELS := 7)
"""A sensor's evidence at one step: its change; the change that its neighbours predict; their median change; how much
they move; how much of it they can explain; whether it reported; and whether it has held still for too long."""


class Watched(msgspec.Struct, frozen=True, kw_only=True):
    """One judged sensor. Residuals are in its own unit."""

    sensor: int
    margin: float = 0.0
    """The head start of `normal`, in log odds, that keeps this sensor's false flags rare."""
    wander: float = 0.0
    """How far its healthy residual moves within a window."""
    ceiling: float = 0.0
    """How far it moves at all."""
    bound: float | None = None
    """A residual that no healthy window came near to sustaining. None unless it follows its neighbours tightly."""


class Spec(msgspec.Struct, frozen=True, kw_only=True):
    """The task's share of the manifest."""

    watched: tuple[Watched, ...]
    reach: float
    """The squared distance from every prototype beyond which a window is `unknown`."""
    scatter: float
    """The mean squared distance of a new kind's windows from their prototype."""
    lasting: int
    """Steps for which a fault must be reported before it opens an alert."""
    shipped_weight: float
    half_life: float | None
