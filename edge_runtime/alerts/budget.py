"""Holds the site's statistical alerts to its one budget, and says when the model no longer fits the site.

Training sets thresholds from the history that it has, and a site moves on. So the gateway keeps the strength of its
recent findings. While they are more than the budget allows, a new one must be stronger than those that would have
spent it, or last longer. It fails where real trouble is as frequent as the budget and no stronger than false findings.
"""

import math
from dataclasses import dataclass

import msgspec

from edge_runtime.alerts.condition import Condition
from edge_runtime.tasks.results import Concern
from edge_runtime.times import DAY, NEVER, WEEK

SHARES = {"anomaly": 0.8, "faults": 0.2}
"""Of what the other statistical alerts leave."""
_DIAGNOSED = "diagnosed"
"""A sensor that has stopped, or gives spikes. The weather does neither, so these are ranked among themselves."""
_ALSO_COUNTED = ("forecast", "care")
"""These spend the budget too, but are never held back."""


@dataclass(frozen=True)
class BudgetTuning:
    """Chosen on the sets that docs/methods/alerts.md lists as used for choosing."""

    aim: float = 0.6
    """The share of the budget that the bar aims at. The rest is for findings that pass any bar."""
    remembered: int = 5
    """The bar looks back over the time in which so many alerts are allowed."""
    burst: int = 4
    """So many findings come before any is held back."""
    clear_lead: float = 3.0
    """An anomaly this many times as strong as the ordinary ones is taken for real trouble, and raises no bar."""
    lasting_gain: float = 0.3
    """A finding counts for this much more once it has lasted a day."""
    offset_bar: float = 4.0
    """An offset or a drift that `anomaly` does not see is mostly the weather. It must last 16 times its `lasting`."""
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
    pool: str
    """The findings that it is ranked among: its source's, or those with a diagnosis."""
    peak: float
    weight: float
    """The most that it has counted for, with the time that it had lasted."""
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
        self.anomaly_alerts = False
        """Whether the task `anomaly` is there to raise a large offset."""

    def set(self, per_week: float, trained_on: tuple[int, int] | None) -> None:
        """A newly trained model starts afresh. An amended one goes on."""
        self.per_week = per_week
        if trained_on != self.spending.trained_on:
            self.spending.trained_on = trained_on
            self.spending.since = NEVER
            self.spending.findings.clear()

    def admits(self, condition: Condition, time: int) -> bool:
        """Whether a condition that is due may open an alert. One that the bar holds back is counted too."""
        concern = condition.concern
        findings = self.spending.findings
        if not (concern.strength or concern.source in _ALSO_COUNTED) or concern.severity == "info":
            return True
        may_be_the_world = concern.source == "faults" and not concern.diagnosis
        if may_be_the_world and self.anomaly_alerts and condition.peak < TUNING.offset_bar:
            return False
        earlier = findings.pop(condition.finding, None)
        weight = _weight(condition, time)
        # An old finding is no news merely because the bar has come down.
        has_grown = earlier is None or weight > earlier.weight or _pool(concern) != earlier.pool
        is_admitted = concern.severity == "critical" or (has_grown and weight >= self.bar(concern, time))
        condition.finding = f"{concern.key} {condition.since}"
        found_at = earlier.time if earlier else time
        findings[condition.finding] = Spent(found_at, _pool(concern), condition.peak, weight, is_admitted)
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
        if concern.diagnosis:
            diagnosed = [each for each in self._within(TUNING.rate_weeks, time) if each.pool == _DIAGNOSED]
            allowed = max(TUNING.burst, math.ceil(self.per_week * TUNING.rate_weeks))
            return _just_above(sorted((each.peak for each in diagnosed), reverse=True), allowed)
        per_week = TUNING.aim * SHARES[concern.source] * self._left(time)
        weeks = TUNING.remembered / per_week
        recent = self._within(weeks, time)
        if len(recent) < TUNING.burst:
            return 0.0
        peaks = sorted((each.peak for each in recent if each.pool == concern.source), reverse=True)
        allowed = min(TUNING.remembered, 1 + int(per_week * self._weeks_watched(time)))
        if concern.source == "faults":
            return _just_above(peaks, allowed)
        ordinary = peaks[2 * allowed - 1] if len(peaks) >= 2 * allowed else 1.0
        return _just_above([peak for peak in peaks if peak < TUNING.clear_lead * ordinary], allowed)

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

    def _left(self, time: int) -> float:
        """Alerts a week, after those that are never held back."""
        others = sum(each.pool in _ALSO_COUNTED for each in self._within(TUNING.rate_weeks, time))
        return max(self.per_week - others / TUNING.rate_weeks, TUNING.least_left * self.per_week)

    def _within(self, weeks: float, now: int) -> list[Spent]:
        return [each for each in self.spending.findings.values() if now - each.time < weeks * WEEK]

    def _weeks_watched(self, now: int) -> float:
        return max(0, now - self.spending.since) / WEEK

    def _weeks_counted(self, now: int) -> float:
        return min(max(1.0, self._weeks_watched(now)), TUNING.rate_weeks)


def _weight(condition: Condition, time: int) -> float:
    """A finding counts for more as it lasts. A fault's strength is already a measure of that."""
    if condition.concern.source == "faults":
        return condition.peak
    return condition.peak * (1 + TUNING.lasting_gain * min((time - condition.since) / DAY, 1))


def _pool(concern: Concern) -> str:
    return _DIAGNOSED if concern.diagnosis else concern.source


def _just_above(peaks: list[float], allowed: int) -> float:
    """What it takes to be among the `allowed` strongest. `peaks` are in falling order."""
    return math.nextafter(peaks[allowed - 1], math.inf) if len(peaks) >= allowed else 0.0
