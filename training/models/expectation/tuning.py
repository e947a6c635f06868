"""The tuned numbers of fitting the expectation model. Those of running it are in `edge_runtime.expectation.tuning`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class FittingTuning:
    """Chosen on the sets that docs/methods/anomaly.md lists as used for choosing."""

    neighbours: int = 8
    neighbours_for_level: int = 5
    """So many are chosen for a sensor's level, and the others for what its own past leaves of its changes."""
    related: float = 0.8
    """Neighbours count when they cut a sensor's spread to this share."""
    tight: float = 2.0
    """A relation is tight when the neighbour's ordinary sway moves the estimate by so many spreads."""
    peer_span: int = 8
    """Peers are compared over this many steps. Over one, noise hides what two sensors share."""
    least_peer_correlation: float = 0.25
    informs: float = 0.2
    """A state or event is read if it is correlated this much with some measurement, or with its changes."""
    profile_worth_it: float = 0.9
    """A profile must cut the variance on a day that it has not seen to this share."""

    fast_days: float = 2.0
    slow_days: float = 14.0
    """The time constants of the baseline of a sensor that wanders, and of one that is steady."""
    wanders: float = 0.9
    """A sensor wanders if the fast baseline cuts the variance of its daily means to this share."""
    days_to_tell: float = 7.0
    """A shorter history cannot show whether it does, and it gets the fast baseline."""

    levels_worth_it: float = 0.85
    """A wandering sensor's step is estimated from levels too if that cuts its held-out error to this share."""
    rows_for_hidden: int = 2000
    """With the 500 of Tennessee Eastman, the hidden layer cost up to 15 points of detection."""
    hidden_width: int = 24
    batch: int = 128
    learning_rate: float = 0.01
    weight_decay: float = 0.05
    trial_steps: int = 100
    promising: float = 0.8
    hidden_steps: int = 800
    clearly_better: float = 0.7
    """Training goes on, and a sensor uses the hidden layer, if its mean error on later time is cut to these shares."""
    familiar: float = 0.5
    """Standard units by which a usual level may leave its trained range before the hidden layer is set aside."""

    far_widths: float = 3.0
    edge_widths: float = 1.0
    """How far beyond the middle 70% of a history a suspect stretch reaches (some 7 standard deviations), and begins."""
    stuck_times: float = 4.0
    """A stuck stretch is this many times as long as the longest ordinary one."""
    hole_times: float = 4.0
    """Likewise a hole, in which no measurement of the site reports."""
    most_stretches: int = 3
    """What comes more often is the sensor's way."""


TUNING = FittingTuning()
