"""The tuned numbers of `kith clean`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class CleaningTuning:
    """Chosen on the data that docs/methods/clean.md lists as used for choosing. Lengths are in readings."""

    episodes: int = 600
    """Of the encoder's training. It confirms faults here, and need not tell their kinds apart finely."""
    day_readings: tuple[int, int] = (24, 1440)
    """A sensor's day has its usual number of readings, within these bounds."""
    habit_quantile: float = 0.75
    """A sensor's usual jump is this quantile of its days' largest jumps."""
    restless_readings: int = 97
    restless_times: float = 4.0
    """While it is restless, as in a storm, its usual jump is this many times its median change nearby."""
    unsupported_spreads: float = 2.0
    """While the model's spread is this many times its usual one, the usual jump is that of the bare readings."""
    gross_jump: float = 2.5
    confirmed_jump: float = 1.5
    """In usual jumps: the edge of a fault, and of one that the encoder sees too."""
    huge_jump: float = 8.0
    """One so large casts doubt on the other sensors at that time. If it lasts, the user is told."""
    returned: float = 0.3
    """A sensor is back when this share of its furthest excursion is left."""
    abrupt: float = 0.4
    """A fault ends in a jump of this share of its size. What fades is the world."""
    longest_spike: int = 16
    longest_days: int = 14
    longest_share: float = 0.25
    """Of a bias or a drift: in days, and as a share of the history."""
    ramp_gain: float = 0.5
    """A drift explains this share of the residual's variance around it."""
    wanders: float = 2.0
    """A bias or a drift is this many times the sensor's median wander over as long a time."""
    noisy_jump: float = 0.4
    """In usual jumps: the median zigzag of a noisy stretch."""
    shared_steps: int = 3
    """Faults of two sensors that lie so near each other may have one cause."""
    most_disturbed: float = 0.05
    """Where the others have faults for more than this share of the time, such a coincidence says nothing."""
    ordinary_stillness: float = 0.995
    """The quantile of a sensor's still stretches that counts as its longest healthy one."""
    most_stuck_at_a_value: int = 2
    """A value that is kept too long more often is an end of the sensor's scale, such as a detection limit."""
    resting_share: float = 0.8
    """A sensor that repeats its value so often is a set point or an idle load, whose jumps are its work."""


TUNING = CleaningTuning()
