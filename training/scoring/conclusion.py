"""One verdict on a bundle's alerts, in plain words, with what to do. It is good only where the data shows that."""

import math
from typing import Literal

import msgspec

from edge_runtime.times import DAY, SECOND, WEEK, spoken
from training.history.file import counted
from training.scoring.incidents import Catch

Tone = Literal["good", "warning", "unknown"]

# These are judgements of what a reader should be told. They were not fitted to any data set.
LEAST_TIME = 0.99 * DAY
"""Of less time no weekly rate is made."""
_MOSTLY_OPEN = 0.25
_MOSTLY_JUDGED = 0.75
_CHANCE_SHOWN = 0.25
"""Catches by chance are mentioned from this share of the catches."""

SCORE_MORE = "Score it on at least {time} of later history, with `kith evaluate --report`."
RAISE_LESS = (
    "If they are false, train again on a history that includes such times, "
    "or lower `alerts.false_alarms_per_week` with `kith amend`."
)
_DEPLOY = "Deploy it with `kith deploy`."
_GO_BY_COMPARISON = "Go by the comparison at the top."
_LIST_INCIDENTS = "Look at each unexplained alert. Give those that were real trouble with `--incidents`."


class Conclusion(msgspec.Struct, frozen=True):
    """What a reader is told first."""

    tone: Tone
    headline: str
    reasons: list[str]
    actions: list[str]


class UnexplainedRate(msgspec.Struct, frozen=True, kw_only=True):
    """Alerts that may be false, against the budget for false ones."""

    count: int
    days: float
    """With data."""
    budget: float

    @property
    def per_week(self) -> float | None:
        return weekly(self.count, self.days * DAY)

    @property
    def standing(self) -> Literal["too short", "within", "near", "over"]:
        """To be `within`, the time must be long enough for the budget to allow one alert."""
        allowed = self.budget * self.days * DAY / WEEK
        if self.per_week is not None and self.count > tolerated(allowed):
            return "over"
        if self.per_week is None or allowed < 0.99:
            return "too short"
        return "within" if self.count <= round(allowed, 1) else "near"

    @property
    def time_needed(self) -> str:
        """To tell more than this does."""
        needed = 2 * self.days * DAY if self.standing == "near" else max(WEEK / self.budget, DAY)
        return spoken(needed / SECOND)

    def sentence(self, alert: str, time: str) -> str:
        said = f"It raised {counted(self.count, alert)} in {spoken(self.days * DAY / SECOND)} {time}"
        budget = f"the budget of {self.budget:g} a week"
        if self.standing == "too short":
            return f"{said}. That is too little time to hold it to {budget}."
        endings = {
            "within": f"within {budget}",
            "near": f"above {budget}, but by no more than chance can explain",
            "over": f"over {budget}",
        }
        return f"{said}. That is {round(self.per_week or 0, 2):g} a week, {endings[self.standing]}."


class AlertSummary(msgspec.Struct, frozen=True, kw_only=True):
    """The facts behind a conclusion."""

    unexplained: UnexplainedRate
    explained: int
    open_share: float
    """Of the time with data, the share with an unexplained alert open."""
    judged_share: float | None
    """Of the time with data, the share on which `anomaly` gave a verdict. None without that task."""
    days_without_data: float
    has_models: bool


def weekly(count: int, time: float) -> float | None:
    return count * WEEK / time if time >= LEAST_TIME else None


def tolerated(allowed: float) -> int:
    """The false alerts that a bundle which keeps to its budget may still raise: two deviations above it."""
    return max(2, round(allowed + 2 * math.sqrt(allowed)))


def conclude(summary: AlertSummary, caught: Catch | None) -> Conclusion:
    tone, headline, actions = _finding(summary, caught)
    if tone == "good" and not (caught and caught.incidents):
        actions.append("To see whether it also catches real trouble, give known incidents with `--incidents`.")
    return Conclusion(tone, headline, _reasons(summary, caught), actions)


def after_comparison(conclusion: Conclusion, better: str | None) -> Conclusion:
    """`better` names the other bundle if that has won. A quiet bundle that catches less is not a good one."""
    actions = [action for action in conclusion.actions if action != _DEPLOY]
    if better is None:
        return Conclusion(conclusion.tone, conclusion.headline, conclusion.reasons, actions or [_GO_BY_COMPARISON])
    headline = conclusion.headline if conclusion.tone == "warning" else f"It does worse than {better}"
    return Conclusion("warning", headline, conclusion.reasons, [_GO_BY_COMPARISON])


def _finding(summary: AlertSummary, caught: Catch | None) -> tuple[Tone, str, list[str]]:
    rate = summary.unexplained
    score_more = SCORE_MORE.format(time=rate.time_needed)
    if caught and caught.caught < caught.incidents:
        look = "Look at each missed incident in the report. Where its sensors plainly show it, give them a limit."
        return (
            "warning",
            f"It missed {caught.incidents - caught.caught} of {counted(caught.incidents, 'incident')}",
            [look],
        )
    if rate.per_week is None:
        return "unknown", "There is too little data to tell", [score_more]
    if rate.standing == "over":
        return "warning", "It alerts more often than its budget allows", [_LIST_INCIDENTS, RAISE_LESS]
    if summary.open_share > _MOSTLY_OPEN:
        return "warning", "Its alerts stay open for too much of the time", [_LIST_INCIDENTS, RAISE_LESS]
    if not summary.has_models:
        return "unknown", "It has no model that looks for trouble", ["Train it with the task `anomaly`."]
    if summary.judged_share is not None and summary.judged_share < _MOSTLY_JUDGED:
        check = "Check that the history has all the sensors that the bundle was trained on."
        return "unknown", "It could not judge much of this time", [check]
    if rate.standing != "within":
        return "unknown", "It is too early to say whether it keeps to its budget", [score_more]
    return "good", "It keeps to its budget for false alerts", [_DEPLOY]


def _reasons(summary: AlertSummary, caught: Catch | None) -> list[str]:
    reasons = []
    if caught and caught.incidents:
        reasons.append(f"It caught {caught.caught} of {counted(caught.incidents, 'known incident')}.")
        if caught.caught and caught.by_chance >= _CHANCE_SHOWN * caught.caught:
            reasons.append(f"Incidents at random times would have met {caught.by_chance:.1f} of its alerts by chance.")
    reasons.append(summary.unexplained.sentence("unexplained alert", "with data"))
    if summary.open_share > _MOSTLY_OPEN:
        reasons.append(f"One of those was open for {summary.open_share:.0%} of the time.")
    if summary.explained:
        reasons.append(
            f"The budget is not charged for {counted(summary.explained, 'other alert')}: "
            "known incidents, crossed limits, silence, error codes, rules and notices."
        )
    if summary.days_without_data:
        reasons.append(f"There is no data for {spoken(summary.days_without_data * DAY / SECOND)} of the time scored.")
    if summary.judged_share is not None and summary.judged_share < _MOSTLY_JUDGED:
        reasons.append(f"It had the readings for a verdict only {summary.judged_share:.0%} of the time.")
    return reasons
