"""What the task publishes of each sensor."""

from collections.abc import Hashable

from edge_runtime.tasks.results import Result


class FaultResult(Result, tag="faults", omit_defaults=True):
    """One sensor's label."""

    sensor: str
    label: str
    confidence: float
    """How far the label leads the next likeliest: 0 is a toss-up."""
    reason: str = ""
    """Why the sensor is not judged. Its label is then `unknown`."""

    def subject(self) -> str:
        return self.sensor

    def gist(self) -> Hashable:
        return self.label, self.reason
