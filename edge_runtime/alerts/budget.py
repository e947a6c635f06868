"""Holds the site's statistical alerts to its one budget, and says when the model no longer fits the site.

Training sets thresholds from the history that it has, and a site moves on. So the gateway keeps the strength of its
recent findings. While they are more than the budget allows, a new one must be stronger than those that would have
spent it. It fails where real trouble is as frequent as the budget and no stronger than the false findings.
"""

import math
from dataclasses import dataclass

import msgspec

from edge_runtime.alerts.condition import Condition
from edge_runtime.tasks.results import Concern
from edge_runtime.times import NEVER, WEEK

SHARES = {"anomaly": 0.8, "faults": 0.2}
"""Of what the other statistical alerts leave."""
_ALSO_COUNTED = ("forecast", "care")
"""These spend the budget too, but are never held back."""


@dataclass(frozen=True)
class BudgetTuning:
    """Chosen on the sets that docs/methods/alerts.md lists as used for choosing."""

    aim: float = 0.65
    """The share of the budget that the bar aims at. The rest is for findings that pass any bar."""
    remembered: int = 5
    """The bar looks back over the time in which so many alerts are allowed."""
    burst: int = 4
    """So many findings of one task come before any is held back."""
    clear_lead: float = 2.0
    """A finding this many times as strong as the ordinary ones is taken for real trouble, and raises no bar."""
    least_left: float = 0.25
    """Of the budget, however much the tasks that are never held back have spent."""
    rate_weeks: float = 4.0
    stale_factor: float = 2.0
    stale_sigmas: float = 3.0
    """A model is stale when it finds this many times its budget, and further above it than chance would take it."""
    most_kept: int = 500


TUNING = BudgetTuning()


class Spent(msgspec.Struct, array_like=True):
    """One finding that had an alert of its own, or would have had."""

    time: int
    source: str
    sensor: str
    peak: float
    alerted: bool


class Spending(msgspec.Struct, omit_defaults=True):
    """What the budget has been spent on since the model was trained."""

    trained_on: tuple[int, int] | None = None
    since: int = NEVER
    findings: dict[str, Spent] = {}

    def follow_clock(self, jump: int, now: int) -> None:
        self.since = min(self.since + jump, now) if self.since < NEVER else NEVER
        for each in self.findings.values():
            each.time = min(each.time + jump, now)


class AlertRate(msgspec.Struct, frozen=True):
    """The status's `alert_rate`, over the last weeks."""

    budget: float
    per_week: float
    held_back_per_week: float


class Budget:
    """Judges by `spending`, which the policy saves."""

    def __init__(self, spending: Spending) -> None:
        self.per_week = math.inf
        self.spending = spending

    def set(self, per_week: float, trained_on: tuple[int, int] | None) -> None:
        """A newly trained model starts afresh. An amended one goes on."""
        self.per_week = per_week
        if trained_on != self.spending.trained_on:
            self.spending.trained_on = trained_on
            self.spending.since = NEVER
            self.spending.findings.clear()

    def admits(self, condition: Condition, time: int) -> bool:
        """Whether a condition that is due may open an alert. It is counted either way."""
        concern, findings = condition.concern, self.spending.findings
        if not (concern.strength or concern.source in _ALSO_COUNTED) or concern.severity == "info":
            return True
        earlier = findings.pop(condition.finding, None)
        has_grown = earlier is None or condition.peak > earlier.peak
        is_admitted = concern.severity == "critical" or (has_grown and condition.peak >= self.bar(concern, time))
        condition.finding = f"{concern.key} {condition.since}"
        sensor = concern.sensors[0] if concern.sensors else ""
        findings[condition.finding] = Spent(
            earlier.time if earlier else time, concern.source, sensor, condition.peak, is_admitted
        )
        if len(findings) > TUNING.most_kept:
            del findings[next(iter(findings))]
        return is_admitted

    def follow(self, condition: Condition) -> None:
        """Keeps the peak of a finding that has its alert."""
        if (spent := self.spending.findings.get(condition.finding)) and spent.alerted:
            spent.peak = condition.peak

    def refund(self, condition: Condition) -> None:
        """For a finding that has turned out to be right."""
        self.spending.findings.pop(condition.finding, None)

    def bar(self, concern: Concern, time: int) -> float:
        """The strength that a finding needs."""
        if concern.source not in SHARES or self.per_week == math.inf:
            return 0.0
        others = [each for each in self._within(TUNING.rate_weeks, time) if each.source in _ALSO_COUNTED]
        left = max(self.per_week - len(others) / TUNING.rate_weeks, TUNING.least_left * self.per_week)
        per_week = TUNING.aim * SHARES[concern.source] * left
        recent = self._within(TUNING.remembered / per_week, time)
        peaks = sorted((each.peak for each in recent if each.source == concern.source), reverse=True)
        allowed = min(TUNING.remembered, 1 + int(per_week * self._weeks_watched(time)))
        ordinary = peaks[2 * allowed - 1] if len(peaks) >= 2 * allowed else 1.0
        peaks = [peak for peak in peaks if peak < TUNING.clear_lead * ordinary] if len(peaks) >= TUNING.burst else []
        return math.nextafter(peaks[allowed - 1], math.inf) if len(peaks) >= allowed else 0.0

    def rate(self, now: int) -> AlertRate:
        """In its first week a gateway gives the counts so far."""
        recent = self._within(TUNING.rate_weeks, now)
        alerted = sum(each.alerted for each in recent)
        weeks = self._weeks_counted(now)
        return AlertRate(self.per_week, round(alerted / weeks, 2), round((len(recent) - alerted) / weeks, 2))

    def is_stale(self, now: int) -> bool:
        allowed = self.per_week * self._weeks_counted(now)
        most = max(TUNING.stale_factor * allowed, allowed + TUNING.stale_sigmas * math.sqrt(allowed), TUNING.burst)
        return len(self._within(TUNING.rate_weeks, now)) > most

    def _within(self, weeks: float, now: int) -> list[Spent]:
        return [each for each in self.spending.findings.values() if now - each.time < weeks * WEEK]

    def _weeks_watched(self, now: int) -> float:
        return max(0, now - self.spending.since) / WEEK

    def _weeks_counted(self, now: int) -> float:
        return min(max(1.0, self._weeks_watched(now)), TUNING.rate_weeks)
