"""A site whose model finds far too much is held to its budget, and still hears of real trouble."""

import numpy as np
import pytest

from edge_runtime.alerts.policy import AlertPolicy
from edge_runtime.times import DAY, HOUR, MINUTE
from tests.edge_runtime.alerts.test_incidents import found, news, over

WEEKS = 20
NOW = 7 * 24 * WEEKS
"""In hours."""


def after_false_findings(per_week):
    """Gives the policy, and how many alerts it has opened."""
    policy = AlertPolicy("m")
    policy.budget.set(1.0, (0, 0))
    hours = np.linspace(0, NOW, round(per_week * WEEKS), endpoint=False).tolist()
    strengths = (1 + np.random.default_rng(0).exponential(0.25, len(hours))).tolist()
    concerns = []
    for number, (hour, strength) in enumerate(zip(hours, strengths, strict=True)):
        concerns += [found(f"anomaly/s{number}", hour, strength=strength), over(f"anomaly/s{number}", hour + 2)]
    return policy, sum(state == "open" for state, *_ in news(policy.feed(concerns, NOW * HOUR)))


def opens(policy, concern):
    return bool(news(policy.feed([concern], concern.time + MINUTE)))


def test_a_site_within_its_budget_hears_of_everything():
    policy, opened = after_false_findings(per_week=0.2)
    assert opened == 4 and not policy.budget.is_stale(NOW * HOUR)


def test_five_times_the_budget_is_held_to_it_and_the_model_is_called_stale():
    policy, opened = after_false_findings(per_week=5)
    assert 5 <= opened <= WEEKS
    assert policy.budget.is_stale(NOW * HOUR)
    assert policy.budget.rate(NOW * HOUR).held_back_per_week > 3
    policy.budget.set(1.0, (0, NOW * HOUR))
    assert not policy.budget.is_stale(NOW * HOUR)


@pytest.mark.parametrize(
    "concern",
    [
        found("anomaly/freezer", NOW, strength=2.5),
        found("anomaly/freezer", NOW, severity="critical"),
        found("anomaly/freezer", NOW, diagnosis="seems to have stopped"),
        found("limit/freezer", NOW),
    ],
)
def test_over_budget_what_is_strong_critical_diagnosed_or_asked_for_is_told_at_once(concern):
    assert opens(after_false_findings(per_week=5)[0], concern)


def test_a_weak_finding_is_listed_as_held_back_and_opens_if_it_lasts():
    policy, _ = after_false_findings(per_week=5)
    strength = policy.budget.bar(found("anomaly/freezer", NOW), NOW * HOUR) / 1.15
    assert not opens(policy, found("anomaly/freezer", NOW, strength=strength))
    assert [each.key for each in policy.held_back(NOW * HOUR + MINUTE)] == ["anomaly/freezer"]
    assert opens(policy, found("anomaly/freezer", NOW + DAY / HOUR, strength=strength))


def test_an_offset_that_anomaly_does_not_see_must_last_but_a_diagnosis_need_not():
    policy, _ = after_false_findings(per_week=0.2)
    assert opens(policy, found("faults/bath", NOW))
    policy, _ = after_false_findings(per_week=0.2)
    policy.budget.anomaly_alerts = True
    assert opens(policy, found("faults/bed", NOW, diagnosis="keeps giving spikes"))
    assert not opens(policy, found("faults/hall", NOW, strength=2.5))
    assert not opens(policy, found("faults/hall", NOW + DAY / HOUR, strength=2.6))
    assert opens(policy, found("faults/hall", NOW + 2 * DAY / HOUR, strength=4.1))
