"""The tuned numbers of training `anomaly`. Those of running it are in `edge_runtime.tasks.anomaly.tuning`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class CalibrationTuning:
    """Chosen on the sets that docs/methods/anomaly.md lists as used for choosing."""

    margin: float = 2.97
    margin_slope: float = 1.05
    """Standard deviations of daily peaks above their mean, for one track at one alert a week.

    The slope is added for each factor of e by which an alert of one track must be rarer.
    """
    joint_counts_as: int = 2
    """A group's joint check gets the margin of a site of so many tracks."""
    lowest: float = 0.4
    """The share of its trained value to which a threshold may fall in calm times."""
    least_accept_steps: int = 36
    least_steady_accept_steps: int = 144
    """A change settles after a day, or two in a steady sensor, but not in fewer steps than these."""
    cycle_by_chance: float = 0.6
    """A cycle's autocorrelation must exceed this over the root of its number of repeats."""
    window_without_cycle: int = 72
    longest_wandering_mean: int = 64
    """Steps."""
    negligible_change: float = 0.05
    """Standard units a step, below which a sensor's noise matters to nobody."""

    least_shift: float = 1.0
    least_relation: float = 2.0
    least_surprise: float = 4.0
    least_unrest: float = 1.0
    least_move: float = 0.5
    least_noise_ratio: float = 2.5
    """The lowest limits, in standard deviations. Less may be certain, but nobody would call it a problem."""
    negligible_offset: float = 0.2
    negligible_surprise: float = 0.02
    """Standard units, over 16 steps. Twins agree more closely than this in training, and do not keep that up."""
    room_for_wander: float = 6.0
    """A feature that only wandered, from one stretch of the history to the next, gets this much more room."""
    borne_out: float = 2.0
    """A long mean counts as at most this many times the next shorter one."""
    least_joint_size: float = 0.1
    """Spreads. A sensor that is usually less surprising does not weigh more for that."""
    least_joint_rise: float = 0.3

    level_weight: float = 0.3
    """The part that a window's level has in its shape."""
    calm: float = 0.3
    """No window is expected to repeat more exactly than this share of the sensor's typical distance."""
    locality: float = 0.75
    """How far the distance usual near a window, rather than the sensor's typical one, is the yardstick."""
    negligible_distance: float = 0.03
    """In standard units. It matters to nobody, however exactly the history repeated."""
    least_shape_limit: float = 0.6
    pooling: float = 1.5
    """The power of the mean over time scales."""

    independent_kinds: int = 4
    """Kinds of check often alarm together, so each gets the budget over so many."""
    lowest_shown: float = 0.6
    lowest_estimated: float = 0.8
    highest_for_a_kind: float = 1.5
    highest_together: float = 1.2
    """Bounds on how far held-out time may move the limits that the views derived for themselves."""
    short_history_slope: float = 0.04
    """How the lowest rises with the logarithm of how much too short the history is."""
    few_cycles: float = 4.0
    """A few cycles cannot show how much cycles vary, so the tail beyond them is taken to be longer."""
    own_cycle_gain: float = 1.3
    longest_own_cycle_days: float = 0.4
    """The shape of a cycle this short counts for so much more, as the daily profile knows nothing of it."""
    days_per_exception: int = 60
    """A channel's limit is above all but one of its daily peaks, and one more for so many days."""


TUNING = CalibrationTuning()
