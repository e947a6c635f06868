"""One or more evaluations, summed up. `kith evaluate --json` prints these records."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from statistics import fmean

import msgspec

from edge_runtime.bundle.manifest import Score
from edge_runtime.data.severity import Severity
from edge_runtime.tasks.anomaly import AnomalyResult
from edge_runtime.times import DAY, NEVER, SECOND, micros, to_datetime
from training.core.alert_review import PastAlert, fixed_limit_alerts
from training.scoring.conclusion import AlertSummary, Conclusion, UnexplainedRate, conclude, weekly
from training.scoring.evaluation import Evaluation
from training.scoring.incidents import Catch, KnownIncident, catch, within
from training.scoring.review import Explanation, Review, review

_FINDING_TROUBLE = {"anomaly", "faults", "care"}


class Raised(msgspec.Struct, frozen=True, kw_only=True):
    """An alert that the history would have raised."""

    id: str
    opened: datetime
    settled: datetime | None
    cleared: datetime | None
    source: str
    sources: tuple[str, ...]
    severity: Severity
    sensors: tuple[str, ...]
    message: str
    explanation: Explanation
    already_open: bool
    """It opened before the time scored."""


class IncidentOutcome(msgspec.Struct, frozen=True, kw_only=True):
    """An incident that the user gave, and the first alert that caught it."""

    start: datetime
    end: datetime
    sensors: tuple[str, ...]
    alert: str | None
    lead_s: float | None
    """From that alert's opening to the incident's start. Negative is late, and None is missed."""


class Verdict(msgspec.Struct, frozen=True, kw_only=True):
    """How a bundle did. Rates are over the time that has data, and None for less than a day of it."""

    start: datetime
    end: datetime
    folds: int
    conclusion: Conclusion
    summary: AlertSummary
    scores: dict[str, list[Score]]
    """Means over the folds."""
    alerts: list[Raised]
    alerts_per_week: float | None
    fixed_limit_alerts_per_week: float | None
    incidents: dict[str, Catch]
    """For `this bundle` and for `fixed limits`; empty if none were given."""
    known_incidents: list[IncidentOutcome]


def verdict_of(evaluations: Iterable[Evaluation], incidents: Sequence[KnownIncident] | None = None) -> Verdict:
    scores: dict[str, dict[str, list[Score]]] = defaultdict(lambda: defaultdict(list))
    reviews: list[Review] = []
    fixed: list[PastAlert] = []
    judged = 0
    for evaluation in evaluations:
        for task, found in evaluation.scores.items():
            for score in found:
                scores[task][score.name].append(score)
        reviews.append(review(evaluation, incidents or ()))
        fixed += fixed_limit_alerts(evaluation.job, evaluation.since)
        judged += _time_judged(evaluation)
        manifest = evaluation.bundle.manifest
    start = reviews[0].start
    end = reviews[-1].end
    ours = sorted((past for each in reviews for past in each.alerts), key=lambda past: past.opened)
    with_data = sum(each.time_with_data for each in reviews)
    unexplained = sum(len(each.unexplained) for each in reviews)
    summary = AlertSummary(
        unexplained=UnexplainedRate(
            count=unexplained, days=with_data / DAY, budget=manifest.alerts.false_alarms_per_week
        ),
        explained=len(ours) - unexplained,
        open_share=sum(each.time_open(each.unexplained) for each in reviews) / max(with_data, 1),
        judged_share=min(1, judged / max(with_data, 1)) if "anomaly" in manifest.tasks else None,
        days_without_data=sum(last - first for each in reviews for first, last in each.holes) / DAY,
        has_models=not _FINDING_TROUBLE.isdisjoint(manifest.tasks),
    )
    scored = within(incidents or (), start, end)
    catches = {}
    if incidents is not None:
        catches = {"this bundle": catch(ours, scored, start, end), "fixed limits": catch(fixed, scored, start, end)}
    return Verdict(
        start=to_datetime(start),
        end=to_datetime(end),
        folds=len(reviews),
        conclusion=conclude(summary, catches.get("this bundle")),
        summary=summary,
        scores={task: [_mean(same) for same in by_name.values()] for task, by_name in scores.items()},
        alerts=[alert for each in reviews for alert in raised_in(each)],
        alerts_per_week=weekly(len(ours), with_data),
        fixed_limit_alerts_per_week=weekly(len(fixed), with_data),
        incidents=catches,
        known_incidents=[_known(incident, ours) for incident in sorted(scored, key=lambda each: each.start)],
    )


def raised_in(reviewed: Review) -> list[Raised]:
    return [
        Raised(
            id=past.alert.id,
            opened=to_datetime(past.opened),
            settled=None if past.settled == NEVER else to_datetime(past.settled),
            cleared=None if past.cleared == NEVER else to_datetime(past.cleared),
            source=past.alert.source,
            sources=past.alert.sources,
            severity=past.alert.severity,
            sensors=past.alert.sensors,
            message=past.alert.message,
            explanation=reviewed.explanations[past.alert.id],
            already_open=past.opened < reviewed.start,
        )
        for past in reviewed.alerts
    ]


def _known(incident: KnownIncident, alerts: Sequence[PastAlert]) -> IncidentOutcome:
    first = next(filter(incident.is_caught_by, alerts), None)
    return IncidentOutcome(
        start=to_datetime(incident.start),
        end=to_datetime(incident.end),
        sensors=incident.sensors,
        alert=first.alert.id if first else None,
        lead_s=(incident.start - first.opened) / SECOND if first else None,
    )


def _time_judged(evaluation: Evaluation) -> int:
    results = evaluation.results.get("anomaly", ())
    return micros(evaluation.job.step) * sum(
        isinstance(each, AnomalyResult) and each.alarm is not None for each in results
    )


def _mean(same: list[Score]) -> Score:
    baselines = [score.baseline for score in same if score.baseline is not None]
    value = fmean(score.value for score in same)
    return msgspec.structs.replace(same[-1], value=value, baseline=fmean(baselines) if baselines else None)
