"""What `kith evaluate` prints. The report shows the same rows."""

from collections.abc import Mapping, Sequence
from datetime import datetime

from edge_runtime.bundle.manifest import Score
from edge_runtime.times import DAY, SECOND, spoken
from training.core.listing import listed
from training.describe import score_table, table
from training.scoring.comparison import BundleComparison
from training.scoring.incidents import Catch
from training.scoring.verdict import IncidentOutcome, Raised, Verdict

EXPLANATIONS = {"incident": "known incident", "fact": "plain fact", "info": "notice", "unexplained": "unexplained"}
_ROWS_SHOWN = 50


def verdict_text(verdict: Verdict) -> str:
    conclusion = verdict.conclusion
    folds = f", mean of {verdict.folds} folds" if verdict.folds > 1 else ""
    sections = [
        "\n".join([f"{conclusion.headline}.", *(f"  {line}" for line in (*conclusion.reasons, *conclusion.actions))]),
        f"scored from {_minute(verdict.start)} to {_minute(verdict.end)}{folds}",
    ]
    if verdict.known_incidents:
        rows = [(_minute(each.start), listed(each.sensors), outcome(each)) for each in verdict.known_incidents]
        sections.append(_first_rows(("incident", "sensors", "outcome"), rows))
    if verdict.incidents:
        caught = [(who, *catch_cells(each)) for who, each in verdict.incidents.items()]
        sections.append(table(("", "incidents caught", "median warning", "other alerts"), caught))
    if verdict.alerts:
        alerts = [
            (
                _minute(each.opened),
                lasted(each),
                each.source,
                each.severity,
                EXPLANATIONS[each.explanation],
                each.message,
            )
            for each in verdict.alerts
        ]
        sections.append(_first_rows(("opened", "lasted", "source", "severity", "counts as", "what"), alerts))
    return "\n\n".join([*sections, score_table(without_alert_rates(verdict.scores))])


def comparison_text(comparison: BundleComparison, names: Sequence[str], verdicts: Sequence[Verdict]) -> str:
    texts = [f"{name}: {verdict_text(verdict)}" for name, verdict in zip(names, verdicts, strict=True)]
    return "\n\n".join([comparison.sentence(*names), table(("", *names), deciding_rows(comparison)), *texts])


def deciding_rows(comparison: BundleComparison) -> list[tuple[str, ...]]:
    """What the choice rests on, the weightiest first."""
    both = comparison.challenger, comparison.incumbent
    rows = []
    if both[0].incidents:
        rows.append(("known incidents caught", *(f"{each.incidents_caught} of {each.incidents}" for each in both)))
    if both[0].simulated:
        rows.append(("simulated faults caught", *(f"{each.simulated_caught} of {each.simulated}" for each in both)))
    rows.append(("unexplained alerts", *(str(each.false_alerts) for each in both)))
    rows.append(("time with one of those open", *(spoken(each.false_alert_days * DAY / SECOND) for each in both)))
    return rows


def without_alert_rates(scores: Mapping[str, Sequence[Score]]) -> dict[str, list[Score]]:
    """A task's own rate counts true alarms too, so it would contradict the site's."""
    return {task: [score for score in found if score.name != "alerts per week"] for task, found in scores.items()}


def catch_cells(caught: Catch) -> tuple[str, str, str]:
    return f"{caught.caught} of {caught.incidents}", _lead(caught.median_lead_s), str(caught.false_alerts)


def outcome(incident: IncidentOutcome) -> str:
    return "missed" if incident.lead_s is None else f"caught {_lead(incident.lead_s)}"


def lasted(alert: Raised) -> str:
    length = spoken((alert.cleared - alert.opened).total_seconds()) if alert.cleared else "to the end"
    length += ", settled" if alert.settled else ""
    return f"{length} (already open)" if alert.already_open else length


def _first_rows(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    more = len(rows) - _ROWS_SHOWN
    return table(header, rows[:_ROWS_SHOWN]) + (f"\n... and {more} more; --json lists them" if more > 0 else "")


def _minute(moment: datetime) -> str:
    return f"{moment:%Y-%m-%dT%H:%MZ}"


def _lead(seconds: float | None) -> str:
    if not seconds:
        return "" if seconds is None else "at once"
    return f"{spoken(abs(seconds))} {'early' if seconds > 0 else 'late'}"
