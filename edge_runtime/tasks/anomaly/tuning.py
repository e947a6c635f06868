"""The tuned numbers of running `anomaly`. Those of training it are in `training.tasks.anomaly.tuning`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class AnomalyTuning:
    """Chosen on the sets that docs/methods/anomaly.md lists as used for choosing. Days are `Spec.day`."""

    ordinary_surprise: float = 4.0
    """Beyond so many spreads a surprise grows only as its logarithm, so that a mean tells a long one from a spike."""
    plain_level: float = 1.5
    """A level this far out explains the strange shape of every window that holds it."""
    budget_power: float = 0.12
    """A budget that is amended to ten times the trained one lowers the thresholds by a quarter. An estimate."""
    corroborated_gain: float = 1.1
    """Two kinds of check together reach a score of 1 when each is this much short of its own threshold."""
    hold_steps: int = 24
    """A score that hovers just under 1 keeps `alarm` on for so long at most."""
    linger_steps: int = 4
    linger_minutes: int = 30
    """`alarm` outlasts its cause by the shorter of these, so that it does not flicker."""

    trained_days: float = 7.0
    memory_days: float = 30.0
    """The trained threshold weighs as much as so many days' peaks, and the memory grows to hold so many."""
    headroom: float = 1.4
    """No threshold comes nearer to the mean peak than this factor."""
    ratchet: float = 1.2
    """A peak counts as at most this many times the threshold that it met."""
    outlier: float = 2.5
    """A lone peak counts as at most so many standard deviations, so that one event makes nothing deaf."""
    recurs_within_days: float = 5.0
    habit_days: int = 3
    above_a_habit: float = 1.3
    """What has alarmed on so many days, each soon after the last, gets a threshold this far above it."""
    raised: float = 1.8
    near: float = 0.25
    habit_lasts_days: float = 8.0
    forgetting: float = 0.8
    """A threshold that is so many times the trained one, and to this share of which no peak has come for these days,
    keeps this share of its margin each day. A weekly pattern keeps it raised."""
    lasting_days: float = 0.5
    """A longer excursion is no habit."""

    hours_rate: float = 0.1
    hours_width: float = 1.5
    """The share of a day's unrest that each hour takes on, and the hours over which that is smoothed."""
    trained_unrest: float = 0.3
    """The deviation that every hour starts from."""

    plain_score: float = 2.0
    evidence: float = 4.5
    doubt_minutes: int = 45
    """A concern is raised at a plain score, or when alarming scores add up to the evidence or these minutes' steps."""
    retell_steps: int = 3
    retell_growth: float = 1.05
    """A concern is brought up to date after so many steps, and when its score has grown by this factor."""
    gross_ranges: float = 2.0
    """It is critical only while a reading is off by so many times its sensor's usual range, or later by half that."""
    together_steps: int = 2
    linked_steps: int = 18
    spreading_steps: int = 48
    """For how long an episode takes in any sensor, a linked one, and one that shares its change."""
    linked_weight: float = 0.1
    """On a small site all sensors are neighbours. Only one that weighs this much in the other's estimate is linked."""
    returns_within_days: int = 7
    """After that, a wandering sensor's move the other way is news and no mere return."""
    shared_sways: float = 2.5
    alike: float = 0.3
    """A move of so many standard deviations is shared by the peers that have gone this share of the way."""
    kin_sways: float = 2.0
    kin_alike: float = 0.5
    """The same for sensors of one quantity, whose moves are compared in its unit."""
    displaced_spreads: float = 3.0
    """A smaller displacement is within what a healthy sensor does."""
    plain_spreads: float = 5.0
    """An alarm on a sensor that is displaced this far is a concern at once, whatever its score."""
    back: float = 0.25
    jumped_back: float = 0.5
    """A change is over when this share of it is left, or when this share of it is undone at once."""
    further: float = 1.5
    """On a sensor that a settled change keeps restless, a deviation this many times as high is a further change."""

    taught_margin: float = 1.35
    taught_slack: float = 0.4
    """A repeat may go this factor, and then this much, further than its example."""


TUNING = AnomalyTuning()
