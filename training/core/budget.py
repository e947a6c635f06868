"""How the site's budget of false alarms is split among the tasks that raise statistical alerts."""

from training.core.job import Job

SHARES = {"anomaly": 0.8, "faults": 0.2}


def false_alarms_per_week(job: Job, task: str) -> float:
    return SHARES[task] * job.budget_share * job.site.alerts.false_alarms_per_week
