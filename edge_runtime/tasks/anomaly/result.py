"""What the task publishes at each step."""

from collections.abc import Hashable

from edge_runtime.tasks.results import Result


class AnomalyResult(Result, tag="anomaly", omit_defaults=True):
    """The site's verdict."""

    score: float | None
    """The highest of the groups' scores; 1 is the threshold. None when no group can be judged."""
    alarm: bool | None
    sensors: list[str]
    reason: str = ""
    """Why there is no verdict."""
    coverage: float = 1.0
    """The share of the checks that had the readings they need."""
    groups: dict[str, float | str] = {}  # noqa: RUF012 (msgspec copies it)
    """Where there are several: each one's score, or its reason for having none."""
    lasting: list[str] = []  # noqa: RUF012
    """The sensors that no longer alarm, but have not come back from a change either."""

    def gist(self) -> Hashable:
        verdicts = tuple(each if isinstance(each, str) else each >= 1 for each in self.groups.values())
        return self.alarm, self.reason, verdicts, tuple(self.lasting)
