"""The care task's tuned numbers."""

from types import MappingProxyType


class CareTuning:
    """Set from what a relative would accept, then checked for false alerts on the homes of docs/methods/care.md.

    Spans are in minutes.
    """

    learned_days = 56
    kept_days = 92
    least_days = 4
    """With fewer, no limit is below `young_limit`."""
    young_limit = 240

    usual_quantile = 0.85
    """Of the days' longest spans. One fall, or one hole in the recording, does not move it."""
    tail_index = 0.35
    """A span twice as long is 2 ** (1 / this) times as rare: a Pareto tail."""
    shares = 10
    morning_shares = 3
    """Of the budget. The morning's deadline has these, and each other limit that a home can really reach has one."""
    least_stillness = MappingProxyType(
        {"bathroom": 45, "toilet": 45, "hall": 60, "kitchen": 60, "utility": 60, "living_room": 180, "bedroom": 180}
    )
    least_stillness_elsewhere = 120
    least_stillness_at_rest_by_night = 480
    """In a bedroom or a living room, or anywhere if no sensor sees the bed. The morning's alert comes sooner."""
    most_stillness = 720
    least_open = 45

    away_after = 5
    least_lateness = 20
    most_lateness = 60
    """The scale of the exponential tail of rising times lies between these."""
    few_days = 5
    """A margin that is learned from this many days is doubled, for what they may not have shown."""
    lie_in = 90
    """Someone who is moving about in the bedroom gets this much longer."""
    real_trouble = 120
    """An alert that stays open for this long keeps its day out of what is usual."""
    least_up_at_night = 180
    evening = 180
    """A stillness that starts this long before the usual bedtime is judged as the night's."""


CARE_TUNING = CareTuning()
