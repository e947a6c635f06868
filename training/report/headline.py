"""The one verdict that a report opens with."""

from collections.abc import Sequence

from msgspec.structs import replace

from edge_runtime.bundle.manifest import Manifest
from training.core.listing import listed
from training.report.entry import Entry
from training.report.findings import HistoryFlaw
from training.scoring.conclusion import RAISE_LESS, SCORE_MORE, Conclusion, UnexplainedRate

_MEND_DATA = "Go through what is wrong with the data, below."


def headline(entry: Entry, found: Sequence[HistoryFlaw]) -> Conclusion:
    """It is never good while something is wrong with the data."""
    conclusion = entry.verdict.conclusion if entry.verdict else _after_training(entry.manifest)
    if not found:
        return conclusion
    if conclusion.tone == "warning" or (entry.verdict and conclusion.tone == "unknown"):
        return replace(conclusion, actions=[*conclusion.actions, _MEND_DATA])
    if entry.verdict:
        return Conclusion("warning", f"{conclusion.headline}, but the data has flaws", conclusion.reasons, [_MEND_DATA])
    return Conclusion(
        "warning", "It is trained, but check the data", conclusion.reasons, [_MEND_DATA, *conclusion.actions]
    )


def _after_training(manifest: Manifest) -> Conclusion:
    """Only the time that training held out says anything about alerts."""
    rate = _held_out_rate(manifest)
    reasons = [rate.sentence("anomaly alert", "that training held out") if rate else "Its alert rate is not known yet."]
    test = SCORE_MORE.format(time=rate.time_needed if rate else "a week")
    if manifest.failed:
        failures = [f"{task}: {reason}" for task, reason in manifest.failed.items()]
        return Conclusion(
            "warning", f"It lacks {listed(manifest.failed)}, whose training failed", failures + reasons, [test]
        )
    if not manifest.tasks:
        more = "Deploy it with `kith deploy` to record, and train again when there is more history."
        return Conclusion("unknown", "It has no model yet", ["It records, and watches limits and silence."], [more])
    if rate and rate.standing == "over":
        look = "Check whether the end of the history holds real trouble."
        return Conclusion(
            "warning", "It may alert more often than its budget allows", reasons, [look, RAISE_LESS, test]
        )
    actions = ["Try it: deploy it with `kith deploy`.", test]
    if rate and rate.standing == "within":
        return Conclusion("good", "It is ready to try", reasons, actions)
    return Conclusion("unknown", "It is ready to try, but not yet proven", reasons, actions)


def _held_out_rate(manifest: Manifest) -> UnexplainedRate | None:
    scores = (
        {score.name: score.value for score in manifest.tasks["anomaly"].scores} if "anomaly" in manifest.tasks else {}
    )
    if not {"alerts per week", "time with a verdict"} <= scores.keys():
        return None
    days = scores["time with a verdict"]
    count = round(scores["alerts per week"] * days / 7)
    return UnexplainedRate(count=count, days=days, budget=manifest.alerts.false_alarms_per_week)
