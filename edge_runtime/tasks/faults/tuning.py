"""The tuned numbers of running `faults`. Those of training it are in `training.tasks.faults.tuning`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class DiagnosisTuning:
    """Chosen on the sets that docs/methods/faults.md lists."""

    suspect_after: int = 24
    """Steps of fault after which a sensor no longer informs its neighbours' estimates."""
    steadied: int = 4
    """A verdict is on the mean of this many embeddings, so that a close call does not flicker."""
    preference: float = 1.5
    """The head start, in log odds, of the user's own word over a shipped kind that fits as well."""
    caution: float = 3.0
    """The most that `normal` gains, in log odds, in conditions that training never saw."""
    healthy_share: float = 0.001
    """The most that a taught kind may claim of the healthy windows that ship with the bundle."""
    confirmed: int = 16
    persistent: int = 36
    """The steps after which an offset is followed, and after which it is remembered."""
    longest_smoothing: int = 120
    """Long enough to average a room's day out, and short enough that a median is back within a window."""
    sustained: int = 60
    """The steps of a window in which a residual must be beyond its bound."""


TUNING = DiagnosisTuning()
