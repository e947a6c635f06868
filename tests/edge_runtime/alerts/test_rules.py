from datetime import UTC, datetime

import pytest
from msgspec.structs import replace

from edge_runtime.alerts.rule_watch import RuleWatch
from edge_runtime.bundle.alert_settings import AlertSettings, Rule
from edge_runtime.bundle.bundle import Bundle
from edge_runtime.data.history import History
from edge_runtime.data.readings import NO_READINGS
from edge_runtime.data.sensors import Sensor
from edge_runtime.engine.engine import Engine
from edge_runtime.errors import KithError
from edge_runtime.tasks.anomaly import AnomalyResult
from edge_runtime.tasks.faults.result import FaultResult
from edge_runtime.tasks.fill import FillResult
from edge_runtime.tasks.results import Result
from edge_runtime.times import HOUR, to_instant
from tests.support.sites import recording_bundle
from tests.support.streams import run_in_pieces
from training.config.site import Site
from training.core.job import Job
from training.tasks.pipeline import train_bundle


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


def test_a_rule_on_one_sensors_anomalies_ignores_those_of_others():
    rule = Rule(name="cold", task="anomaly", field="alarm", equals=True, sensor="freezer")
    results = [AnomalyResult(at(1), 2.0, True, ["oven"]), AnomalyResult(at(2), 2.0, True, ["oven", "freezer"])]
    assert [concern.active for concern in RuleWatch(rule, "UTC").concerns(results)] == [False, True]


def test_a_rule_that_an_update_narrowed_to_one_sensor_ends_its_alerts_on_the_others():
    watch = RuleWatch(Rule(name="r", task="faults", equals="stuck", sensor="a"), "UTC")
    concerns = watch.concerns([FaultResult(at(1), name, "stuck", 1.0) for name in "ab"])
    assert [(concern.key, concern.active) for concern in concerns] == [("rule/r/a", True), ("rule/r/b", False)]


@pytest.mark.parametrize(
    ("rule", "complaint"),
    [
        ({"task": "faults", "equals": "stuck", "above": 0.9}, "make it two rules"),
        ({"task": "activity", "equals": "x", "sensor": "door"}, "leave `sensor` out"),
        ({"task": "activity"}, "needs `equals`"),
        ({"task": "activty", "equals": "x"}, "needs a task out of"),
        ({"task": "activity", "equals": "x", "between": ["late", "5:00"]}, "two times of day"),
        ({"task": "activity", "equals": "x", "between": ["23:00Z", "05:00Z"]}, "two times of day"),
        ({"task": "activity", "equals": "x", "between": ["5:00", "05:00"]}, "two times of day"),
        ({"task": "anomaly", "above": 2}, "anomaly results have no field 'label'.* alarm, .*score"),
    ],
)
def test_a_rule_that_could_never_fire_is_refused(rule, complaint):
    with pytest.raises(KithError, match=complaint):
        Site.from_table({"alerts": {"rules": [{"name": "r", **rule}]}})


def test_a_rule_on_estimates_ends_when_the_sensor_is_back_and_estimates_stop():
    watch = RuleWatch(Rule(name="warm", task="fill", field="values", above=-10), "UTC")
    steps = [to_instant(at(hour)) for hour in (1, 2, 3, 4)]
    concerns = watch.concerns([FillResult(at(2), {"freezer": -5.0}, {}, {})], steps)
    assert [(each.time, each.active) for each in concerns] == [(steps[0], False), (steps[1], True), (steps[2], False)]


def test_an_engine_ends_a_rule_on_estimates_however_it_is_fed(home):
    bundle = Bundle.read(home.bundle("fill"))
    alerts = AlertSettings(rules=(Rule(name="any", task="fill", field="values", above=-1e9),))
    bundle = Bundle(replace(bundle.manifest, alerts=alerts), bundle.graphs, bundle.arrays)
    history = home.history(home.later, bundle)
    readings = history.between(history.start, history.start + 6 * HOUR).readings
    periodic = next(n for n, each in enumerate(history.sensors) if each.max_age and each.kind == "measurement")
    readings = readings[(readings.sensor != periodic) | (abs(readings.time - history.start - 3 * HOUR) > HOUR)]
    whole, in_pieces = (run_in_pieces(bundle, readings, cuts)[1] for cuts in ((), range(0, len(readings), 37)))
    assert whole == in_pieces
    assert [active for key, _, active in whole if key == "rule/any"][-2:] == [True, False]


def test_a_rule_is_not_watched_by_a_bundle_without_its_task():
    alerts = AlertSettings(rules=(Rule(name="night", task="activity", equals="x"),))
    assert not Engine(recording_bundle(Sensor(name="t"), alerts=alerts)).watches("rule/night")


def test_a_rule_is_watched_only_for_the_sensors_that_its_task_judges(home):
    bundle = Bundle.read(home.bundle("faults"))
    alerts = AlertSettings(rules=(Rule(name="r", task="faults", equals="stuck"),))
    engine = Engine(Bundle(replace(bundle.manifest, alerts=alerts), bundle.graphs, bundle.arrays))
    assert engine.watches("rule/r/kitchen/temperature")
    assert not any(map(engine.watches, ("rule/r/kitchen/motion", "rule/r")))


def test_training_names_a_rule_that_its_bundle_cannot_apply(capsys):
    def train(sensor):
        rule = {"name": "r", "task": "faults", "equals": "stuck", "sensor": sensor}
        train_bundle(Job(Site.from_table({"alerts": {"rules": [rule]}}), History((Sensor(name="t"),), NO_READINGS), 60))

    with pytest.raises(KithError, match="the rule 'r' names the sensor 'T'"):
        train("T")
    train("t")
    assert "the rule 'r' will raise nothing" in capsys.readouterr().err
