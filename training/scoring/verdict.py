"""What `kith evaluate` prints: one or more evaluations, summed up."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from statistics import fmean

import msgspec

from edge_runtime.bundle.manifest import Score
from edge_runtime.data.severity import Severity
from edge_runtime.times import NEVER, WEEK, spoken, to_datetime
from training.core.alert_review import PastAlert, fixed_limit_alerts
from training.describe import score_table, table
from training.scoring.evaluation import Evaluation
from training.scoring.incidents import Catch, Incident, catch, within

_ALERTS_SHOWN = 50


class Raised(msgspec.Struct, frozen=True):
    id: str
    opened: datetime
    cleared: datetime | None
    source: str
    severity: Severity
    sensors: tuple[str, ...]
    message: str


class Verdict(msgspec.Struct, frozen=True, kw_only=True):
    start: datetime
    end: datetime
    folds: int
    scores: dict[str, list[Score]]
    """Means over the folds."""
    alerts: list[Raised]
    alerts_per_week: float
    fixed_limit_alerts_per_week: float
    incidents: dict[str, Catch]
    """For `this bundle` and for `fixed limits`; empty if none were given."""

    def as_text(self) -> str:
        folds = f", mean of {self.folds} folds" if self.folds > 1 else ""
        sections = [
            f"scored from {_minute(self.start)} to {_minute(self.end)}{folds}",
            score_table(self.scores),
            f"alerts: {len(self.alerts)}, or {self.alerts_per_week:.1f} a week "
            f"(fixed limits: {self.fixed_limit_alerts_per_week:.1f} a week)",
        ]
        if self.alerts:
            rows = [
                (_minute(a.opened), _lasted(a), a.source, a.severity, a.message) for a in self.alerts[:_ALERTS_SHOWN]
            ]
            rest = f"\n... and {more} more; --json lists them" if (more := len(self.alerts) - len(rows)) else ""
            sections.append(table(("opened", "lasted", "source", "severity", "what"), rows) + rest)
        if self.incidents:
            caught = [
                (who, f"{each.caught} of {each.incidents}", _lead(each.median_lead_s), str(each.false_alerts))
                for who, each in self.incidents.items()
            ]
            sections.append(table(("", "incidents caught", "median warning", "false alerts"), caught))
        return "\n\n".join(sections)


def verdict_of(evaluations: Iterable[Evaluation], incidents: Sequence[Incident] | None = None) -> Verdict:
    scores: dict[str, dict[str, list[Score]]] = defaultdict(lambda: defaultdict(list))
    ours: list[PastAlert] = []
    fixed: list[PastAlert] = []
    spans = []
    for evaluation in evaluations:
        for task, found in evaluation.scores.items():
            for score in found:
                scores[task][score.name].append(score)
        ours += evaluation.alerts
        fixed += fixed_limit_alerts(evaluation.job, evaluation.since)
        spans.append((evaluation.since, evaluation.job.history.end))
    start, end = spans[0][0], spans[-1][1]
    weeks = max(end - start, 1) / WEEK
    scored = within(incidents or (), start, end)
    return Verdict(
        start=to_datetime(start),
        end=to_datetime(end),
        folds=len(spans),
        scores={task: [_mean(same) for same in by_name.values()] for task, by_name in scores.items()},
        alerts=[_raised(past) for past in ours],
        alerts_per_week=len(ours) / weeks,
        fixed_limit_alerts_per_week=len(fixed) / weeks,
        incidents={}
        if incidents is None
        else {"this bundle": catch(ours, scored), "fixed limits": catch(fixed, scored)},
    )


def _mean(same: list[Score]) -> Score:
    baselines = [score.baseline for score in same if score.baseline is not None]
    value, baseline = fmean(score.value for score in same), fmean(baselines) if baselines else None
    return msgspec.structs.replace(same[-1], value=value, baseline=baseline)


def _raised(past: PastAlert) -> Raised:
    alert, cleared = past.alert, None if past.cleared == NEVER else to_datetime(past.cleared)
    return Raised(
        alert.id, to_datetime(past.opened), cleared, alert.source, alert.severity, alert.sensors, alert.message
    )


def _minute(moment: datetime) -> str:
    return f"{moment:%Y-%m-%dT%H:%MZ}"


def _lasted(alert: Raised) -> str:
    return spoken((alert.cleared - alert.opened).total_seconds()) if alert.cleared else "to the end"


def _lead(seconds: float | None) -> str:
    return "" if seconds is None else f"{spoken(abs(seconds))} {'early' if seconds > 0 else 'late'}"
