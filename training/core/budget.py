"""Each task's share of the site's budget of false alarms, and which tasks have earned the right to spend it."""

from collections.abc import Sequence

from edge_runtime.alerts.budget import SHARES
from edge_runtime.bundle.manifest import Score
from training.core.job import Job

FAULTS_FOUND = "injected faults found"
ALERTS_PER_WEEK = "alerts per week"
TIME_IN_ALARM = "time in alarm"
TIME_JUDGED = "time with a verdict"
_MOSTLY = 50.0
_LEAST_ALERTS = 3


def false_alarms_per_week(job: Job, task: str) -> float:
    return SHARES[task] * job.budget_share * job.site.alerts.false_alarms_per_week


def loss_to_baseline(scores: Sequence[Score]) -> Score | None:
    """The score on which a task did worse than its baseline, if that should keep it from alerting.

    Fixed limits are quiet because they see little, so `anomaly` loses to them only by being in alarm most of the time,
    and again and again: one long alarm may be a real change. The forecast is judged in its own training.
    """
    by_name = {score.name: score for score in scores}
    if (found := by_name.get(FAULTS_FOUND)) and found.baseline is not None and found.value < found.baseline:
        return found
    if (rate := by_name.get(ALERTS_PER_WEEK)) is None or rate.baseline is None or rate.value <= rate.baseline:
        return None
    alerts = round(rate.value * by_name[TIME_JUDGED].value / 7)
    return rate if alerts >= _LEAST_ALERTS and by_name[TIME_IN_ALARM].value > _MOSTLY else None
