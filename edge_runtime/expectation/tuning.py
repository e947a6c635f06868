"""The tuned numbers of running the model. Those of fitting it are in `training.models.expectation.tuning`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ExpectationTuning:
    """Chosen on the sets that docs/methods/anomaly.md lists as used for choosing, and on simulated seasons."""

    learned_spreads: float = 3.0
    """Of a reading's distance from its estimate, a baseline learns no more than this."""
    moved_on: float = 0.5
    """Standard units. A steady sensor whose level is this far from the trained one has been through a change."""
    ageing: float = 0.2
    """The uncertainty that a block of unheard time adds to a baseline, at least."""
    most_uncertain: float = 8.0
    """So after any gap, a sensor may stray three times as far as usual."""
    profile_rate: float = 0.1
    """The share of a day's departures that the daily profile takes on."""
    drift_rate: float = 0.25
    steady_drift_sways: float = 0.5
    wandering_drift_sways: float = 1.5
    """A sensor drifts when the moving mean of its departures is this many of their standard deviations."""
    drifting_share: float = 0.25
    """A drift is shared if a peer drifts too, or this share of the site does."""

    still_margin: float = 1.3
    still_leeway_times: float = 4.0
    still_leeway_least_steps: int = 24
    still_leeway_most_seconds: float = 14400.0
    still_leeway_most_steps: tuple[int, int] = (7, 300)
    """A sensor has stopped after the margin times its longest stillness, and then a leeway of so many times as long."""
    doubtful_stillness: float = 0.5
    """After this share of that time, reports may have been lost, so the next one is no jump."""
    still_habit: float = 2.0
    """A stillness that ends within this many times its limit was the sensor's way, and raises the limit."""
    busy_share: float = 0.25
    """A step of stillness counts in full when this share of the other sensors change in it."""


TUNING = ExpectationTuning()
