"""Sorts the alerts of an evaluation. Only those that nothing explains count against the false-alarm budget."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from training.core.alert_review import PastAlert
from training.core.holes import Span, clipped, holes_in, time_with_data
from training.scoring.evaluation import Evaluation
from training.scoring.incidents import KnownIncident, within

Explanation = Literal["incident", "fact", "info", "unexplained"]
_FACTS = ("limit", "silent", "rule")
"""The sources of alerts that state what the user asked to be told. They are never false."""


@dataclass(frozen=True)
class Review:
    """The time scored, and what happened in it."""

    start: int
    end: int
    holes: list[Span]
    incidents: list[KnownIncident]
    alerts: list[PastAlert]
    """In the order of their opening, with those that were already open at the start."""
    explanations: dict[str, Explanation]
    """By the alert's id."""

    @property
    def time_with_data(self) -> int:
        return time_with_data(self.holes, self.start, self.end)

    @property
    def unexplained(self) -> list[PastAlert]:
        return [past for past in self.alerts if self.explanations[past.alert.id] == "unexplained"]

    def time_open(self, alerts: Sequence[PastAlert]) -> int:
        """For how much of the time with data at least one of them was open, and had not settled."""
        total = 0
        reached = self.start
        for past in alerts:
            until = min(past.cleared, past.settled, self.end)
            total += time_with_data(self.holes, max(reached, past.opened), until)
            reached = max(reached, until)
        return total


def review(evaluation: Evaluation, incidents: Sequence[KnownIncident] = ()) -> Review:
    start = evaluation.since
    end = evaluation.job.history.end
    alerts = [*evaluation.already_open, *evaluation.alerts]
    incidents = within(incidents, start, end)
    facts = [
        KnownIncident(past.opened, min(past.cleared, end), past.alert.sensors) for past in alerts if _is_fact(past)
    ]

    def explanation(past: PastAlert) -> Explanation:
        if any(incident.is_caught_by(past) for incident in incidents):
            return "incident"
        if _is_fact(past) or any(fact.sensors and fact.is_caught_by(past) for fact in facts):
            return "fact"
        return "info" if past.alert.severity == "info" else "unexplained"

    holes = clipped(holes_in(evaluation.job.history, evaluation.job.step), start, end)
    return Review(start, end, holes, incidents, alerts, {past.alert.id: explanation(past) for past in alerts})


def _is_fact(past: PastAlert) -> bool:
    """An error code is one too."""
    return past.alert.source in _FACTS or past.alert.key.endswith("/invalid")
