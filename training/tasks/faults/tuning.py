"""The tuned numbers of training `faults`. Those of running it are in `edge_runtime.tasks.faults.tuning`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class FaultsTuning:
    """Chosen on the sets that docs/methods/faults.md lists."""

    least_unexplained: float = 0.2
    """The unit of evidence is at least this share of the sensor's own usual change."""
    fewest_episodes: int = 800
    most_episodes: int = 3500
    learning_rate: float = 0.005
    weight_decay: float = 0.05
    averaging: float = 0.99
    fault_sizes: tuple[float, float] = (3.0, 30.0)
    gross_share: float = 0.12
    """In units of evidence: most faults are near the limit of what can be seen, and some far larger."""
    false_flag_share: float = 0.006
    worst_sensor_share: float = 0.015
    """Of healthy windows that may be flagged: on the whole site, and on one sensor."""
    least_margin: float = 3.5
    """Log odds of 1 to 33. Faults are rare, and the future holds sights that a short history does not."""


TUNING = FaultsTuning()
