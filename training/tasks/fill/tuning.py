"""The tuned numbers of training `fill`. The gateway's are in `edge_runtime.tasks.fill.self_test`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class FillTuning:
    """Chosen on Beijing's air and the house, live and offline; docs/methods/fill.md has the results."""

    outage_share: float = 0.1
    """Of each sensor's time in made-up outages; more where there are under three sensors."""
    shared_outage_share: float = 0.03
    longest_outage: int = 400
    width: int = 48
    embedding: int = 8
    batch: int = 192
    learning_rate: float = 6e-3
    weight_decay: float = 0.1
    most_steps: int = 2500
    most_offline_steps: int = 3000
    filter_seconds: float = 12.0
    """About how long the gateway's filter is run through made-up outages, on one core."""
    clear_gain: float = 0.9
    """The share of the plain estimate's error below which the model is used for a sensor."""
    live_aim: float = 0.915
    """A site drifts away from its history, so intervals cover less later than where they were fitted."""
    own_ridge: float = 1e-3
    """In the dynamics, a sensor's own past and the clock get this share of the penalty on other sensors."""
    smoother_iterations: int = 10


TUNING = FillTuning()
