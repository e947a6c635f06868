from datetime import UTC, datetime

import pytest

from edge_runtime.alerts.rule_watch import RuleWatch
from edge_runtime.alerts.rules import Rule
from edge_runtime.errors import KithError
from edge_runtime.results import Result
from training.site import Site


class Labelled(Result, tag="activity"):
    label: str


class Ahead(Result, tag="forecast"):
    values: dict[str, list[float]]


def at(hour):
    return datetime(2026, 1, 5, hour, tzinfo=UTC)


def test_hours_are_local_and_may_cross_midnight():
    rule = Rule(name="night", task="activity", equals="leave_home", between=("23:00", "5:00"))
    results = [Labelled(at(hour), "Leave_Home") for hour in (3, 4, 21, 22)]
    concerns = list(RuleWatch(rule, "Europe/Berlin").concerns(results))
    assert [concern.active for concern in concerns] == [True, False, True]
    assert concerns[0].message == "night: the activity label is Leave_Home."


def test_a_rule_looks_into_one_sensors_forecast():
    rule = Rule(name="hot", task="forecast", field="values", sensor="oven", above=200)
    results = [Ahead(at(1), {"oven": [150, 160], "kiln": [900, 900]}), Ahead(at(2), {"oven": [190, 210], "kiln": []})]
    quiet, hot = RuleWatch(rule, "UTC").concerns(results)
    assert (quiet.active, hot.active, hot.seen) == (False, True, {"oven": 210})


@pytest.mark.parametrize(
    ("rule", "complaint"),
    [
        ({"task": "activity"}, "needs `equals`"),
        ({"task": "activty", "equals": "x"}, "needs a task out of"),
        ({"task": "activity", "equals": "x", "between": ["late", "5:00"]}, "two times of day"),
    ],
)
def test_a_rule_that_could_never_fire_is_refused(rule, complaint):
    with pytest.raises(KithError, match=complaint):
        Site.from_table({"alerts": {"rules": [{"name": "r", **rule}]}})
