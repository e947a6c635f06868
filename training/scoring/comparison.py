"""Which of two bundles to deploy, and why, in one sentence. Trouble caught and false alerts come first."""

from collections.abc import Sequence
from statistics import geometric_mean
from typing import Literal

import msgspec

from edge_runtime.times import DAY, SECOND, WEEK, spoken
from training.core.listing import listed
from training.history.file import counted
from training.scoring.conclusion import tolerated
from training.scoring.evaluation import Evaluation
from training.scoring.incidents import KnownIncident
from training.scoring.simulated_faults import simulate_faults
from training.scoring.standing import Standing, lacking, standing_of

# These margins are judgements of what chance can do in a week of data. They were not fitted to any data set.
_SIMULATED_MARGIN = 0.125
"""Catches that differ by no more than this share of the simulated faults count as equal."""
_STILL_CATCHES = 0.75
"""A bundle may replace one that floods its owner if it keeps this share of that one's catches."""
_CLEARLY_BETTER = 0.95
_CLEARLY_WORSE = 1.25
"""Ratios of the errors of the tasks that raise no alerts."""


class BundleComparison(msgspec.Struct, frozen=True, kw_only=True):
    """A challenger against the bundle that it would replace."""

    better: Literal["challenger", "incumbent", "neither"]
    is_acceptable: bool
    """The challenger does all that the incumbent does, catches as much, and has no more false alerts than it may."""
    reason: str
    """Why the challenger wins or does not, with the challenger as "it"."""
    challenger: Standing
    incumbent: Standing

    def sentence(self, challenger: str, incumbent: str) -> str:
        if self.better == "challenger":
            return f"Deploy {challenger} rather than {incumbent}: {self.reason}."
        if self.better == "incumbent":
            return f"Deploy {incumbent}, as {challenger} is worse: {self.reason}."
        return f"Keep whichever runs, as {challenger} is no better than {incumbent}: {self.reason}."


def standings(evaluations: Sequence[Evaluation], incidents: Sequence[KnownIncident] = ()) -> list[Standing]:
    """Of bundles that were scored on the same time. All get the same simulated faults, on sensors that all judge."""
    read = [{each.name for each in one.bundle.manifest.sensors if each.is_judged} for one in evaluations]
    first = evaluations[0]
    simulated = simulate_faults(first.job.history, first.job.step, first.since, set.intersection(*read))
    return [standing_of(evaluation, incidents, simulated) for evaluation in evaluations]


def compare(challenger: Standing, incumbent: Standing) -> BundleComparison:
    better: Literal["challenger", "incumbent", "neither"] = "neither"
    if _wins(challenger, incumbent):
        better = "challenger"
    elif _wins(incumbent, challenger):
        better = "incumbent"
    return BundleComparison(
        better=better,
        is_acceptable=_is_acceptable(challenger, incumbent),
        reason=_reason(challenger, incumbent),
        challenger=challenger,
        incumbent=incumbent,
    )


def _wins(one: Standing, other: Standing) -> bool:
    if _lacks(one, other):
        return False
    if _lead(one, other) < 0:
        floods = _burden(other) > max(_tolerated(one, other), 2 * _burden(one))
        return floods and _caught(one) >= _STILL_CATCHES * _caught(other)
    if not _is_acceptable(one, other):
        return False
    if _lead(one, other) > 0 or _lacks(other, one) or _more_sensors(one, other):
        return True
    if _burden(one) != _burden(other):
        return _burden(one) < _burden(other)
    ratios = list(_error_ratios(one, other).values())
    return bool(ratios) and geometric_mean(ratios) < _CLEARLY_BETTER


def _is_acceptable(one: Standing, other: Standing) -> bool:
    is_quiet = _burden(one) <= max(_tolerated(one, other), _burden(other))
    is_accurate = max(_error_ratios(one, other).values(), default=1) <= _CLEARLY_WORSE
    watches_better = _lead(one, other) > 0 or bool(_lacks(other, one))  # that outweighs the tasks with no alerts
    return is_quiet and (is_accurate or watches_better) and _lead(one, other) >= 0 and not _lacks(one, other)


def _lead(one: Standing, other: Standing) -> int:
    """Above 0 if `one` catches more. A real incident outweighs any number of simulated ones."""
    simulated = one.simulated_caught - other.simulated_caught
    is_clear = abs(simulated) > max(1, _SIMULATED_MARGIN * one.simulated)
    return one.incidents_caught - other.incidents_caught or simulated * is_clear


def _caught(one: Standing) -> int:
    return one.incidents_caught + one.simulated_caught


def _burden(one: Standing) -> int:
    """Each day with an open alert counts as one more, or an alarm that is always on would pass for a quiet one."""
    return one.false_alerts + int(one.false_alert_days)


def _tolerated(one: Standing, other: Standing) -> int:
    return tolerated(min(one.budget, other.budget) * one.weeks)


def _lacks(one: Standing, other: Standing) -> list[str]:
    return lacking(one.abilities, other.abilities)


def _more_sensors(one: Standing, other: Standing) -> list[str]:
    return sorted(set(one.sensors) - set(other.sensors)) if other.abilities else []


def _error_ratios(one: Standing, other: Standing) -> dict[str, float]:
    shared = [key for key in one.errors if one.errors[key] > 0 and other.errors.get(key, 0) > 0]
    return {key.partition(":")[0]: one.errors[key] / other.errors[key] for key in shared}


def _reason(one: Standing, other: Standing) -> str:
    facts = []
    if one.incidents:
        facts.append(f"catches {one.incidents_caught} of {one.incidents} incidents against {other.incidents_caught}")
    if one.simulated:
        caught = f"{one.simulated_caught} of {one.simulated}"
        facts.append(f"catches {caught} simulated faults against {other.simulated_caught}")
    raised = counted(one.false_alerts, "false alert")
    facts.append(f"raises {raised}{_open_for(one)} against {other.false_alerts}{_open_for(other)}")
    if lost := _lacks(one, other):
        facts.append(f"lacks {listed(lost)}")
    if gained := _lacks(other, one):
        facts.append(f"adds {listed(gained)}")
    if sensors := _more_sensors(one, other):
        facts.append(f"has also learned {listed(sensors)}")
    for task, ratio in _error_ratios(one, other).items():
        if not _CLEARLY_BETTER <= ratio <= 1 / _CLEARLY_BETTER:
            facts.append(f"has {abs(ratio - 1):.0%} {'less' if ratio < 1 else 'more'} error in {task}")
    joined = f"{', '.join(facts[:-1])} and {facts[-1]}" if len(facts) > 1 else facts[0]
    return f"in {spoken(one.weeks * WEEK / SECOND)} it {joined}"


def _open_for(one: Standing) -> str:
    return f" (open for {spoken(one.false_alert_days * DAY / SECOND)})" if one.false_alert_days >= 1 else ""
