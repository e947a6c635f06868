"""How often the task alerts, beside fixed limits. On a history with no incident, every alert is a false one."""

from collections.abc import Sequence

from edge_runtime.bundle.bundle import Bundle
from edge_runtime.bundle.manifest import Score
from edge_runtime.tasks.anomaly import AnomalyResult
from edge_runtime.tasks.anomaly.spec import Spec
from edge_runtime.tasks.results import Result
from edge_runtime.times import NEVER, WEEK, micros, to_instant
from training.core.alert_review import fixed_limit_alerts
from training.core.budget import ALERTS_PER_WEEK, TIME_IN_ALARM, TIME_JUDGED
from training.core.job import Job


def evaluate(job: Job, bundle: Bundle, results: Sequence[Result], since: int) -> list[Score]:
    own = [result for result in results if isinstance(result, AnomalyResult)]
    judged = [result for result in own if result.alarm is not None]
    if not judged:
        return [Score("steps with a verdict", 0.0, unit="%", higher_is_better=True)]
    weeks = len(judged) * micros(job.step) / WEEK
    alerts = count_alerts(judged, micros(bundle.spec("anomaly", Spec).clear_after))
    return [
        Score(ALERTS_PER_WEEK, alerts / weeks, len(fixed_limit_alerts(job, since)) / weeks, "fixed limits"),
        Score(TIME_IN_ALARM, 100 * sum(bool(result.alarm) for result in judged) / len(judged), unit="%"),
        Score("steps with a verdict", 100 * len(judged) / len(own), unit="%", higher_is_better=True),
        Score(TIME_JUDGED, 7 * weeks, unit="days", higher_is_better=True),
    ]


def count_alerts(results: Sequence[AnomalyResult], clear_after: int) -> int:
    """A group's alarms are one alert unless it was calm for more than `clear_after` between them."""
    calm_since: dict[str, int] = {}
    alerts = 0
    for result in results:
        now = to_instant(result.time)
        for group, score in (result.groups or {"": result.score or 0.0}).items():
            if isinstance(score, str):
                continue
            if score >= 1:
                alerts += calm_since.get(group, -NEVER) + clear_after < now
                calm_since[group] = NEVER
            elif calm_since.get(group) == NEVER:
                calm_since[group] = now
    return alerts
