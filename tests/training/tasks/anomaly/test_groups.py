import numpy as np
import pytest

from edge_runtime.errors import KithError
from tests.training.tasks.anomaly.simulated import at, history_of, plant, run, trained

PUMP = {"sensors": ["pump/*"], "run_sensor": "pump/running", "settle": "2m"}
KINDS = {"pump/running": "state"}


def with_stops(columns):
    """The pump rests for 100 steps in every 400, and surges for 100 s when it starts."""
    phase = np.arange(len(columns["pump/flow"])) % 400
    columns["pump/running"] = 1.0 * (phase < 300)
    for name in ("pump/flow", "pump/current", "pump/pressure"):
        columns[name] *= columns["pump/running"] * np.where(phase < 10, 3, 1)
    return columns


@pytest.fixture(scope="module")
def gated():
    return trained(history_of(with_stops(plant(3200)), kinds=KINDS), groups={"pump": PUMP})


def test_a_stopped_or_settling_group_says_so_while_the_others_are_judged(gated, later):
    seen = run(gated, history_of(with_stops(later), kinds=KINDS))
    assert not seen.alerts
    assert [seen.results[row].groups["pump"] for row in (350, 400, 411)] == ["not running", "settling", "settling"]
    assert seen.results[412].groups["pump"] < 1 and seen.results[350].score == seen.results[350].groups["site"]


def test_stops_and_surges_do_not_widen_what_counts_as_normal(gated, later):
    columns = with_stops(later)
    for name in ("pump/flow", "pump/current", "pump/pressure"):
        columns[name][500:540] = 0
    (past,) = run(gated, history_of(columns, kinds=KINDS)).alerts
    assert past.alert.key.startswith("anomaly/pump") and past.opened == at(500)


def test_each_group_has_its_own_alert(gated, later):
    columns = with_stops(later)
    columns["tank/temperature"][450:650] += 3
    columns["pump/flow"][550:580] += 40
    alerts = [(past.alert.key, past.alert.sensors[0]) for past in run(gated, history_of(columns, kinds=KINDS)).alerts]
    assert alerts == [("anomaly/site/tank/temperature", "tank/temperature"), ("anomaly/pump/pump/flow", "pump/flow")]


def test_a_missing_run_sensor_is_a_stated_reason(gated, later):
    columns = with_stops(later)
    columns["pump/running"][100:200] = np.nan
    assert run(gated, history_of(columns, kinds=KINDS)).results[150].groups["pump"] == "the run sensor is missing"


def test_a_measurement_can_be_the_run_sensor(later):
    def metered(columns):
        columns["power"] = 3 + 900 * with_stops(columns).pop("pump/running")
        return history_of(columns)

    bundle = trained(metered(plant(1200)), groups={"pump": PUMP | {"run_sensor": "power", "running_above": 100}})
    assert run(bundle, metered(later)).results[350].groups["pump"] == "not running"


def test_grouping_by_place_scores_each_place_and_ignores_what_it_is_told_to(later):
    def split(columns):
        columns["motor/current"] = columns.pop("pump/current")
        return history_of(columns)

    bundle = trained(split(plant(1000)), group_by="place", ignore=["tank/*"])
    later["tank/temperature"][500:] += 50
    seen = run(bundle, split(later))
    assert set(seen.results[-1].groups) == {"pump", "press", "motor"} and not seen.alerts


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"groups": {"a": {"sensors": ["pumps/*"]}}}, r"anomaly.groups.a.sensors: no sensor matches 'pumps/\*'"),
        ({"groups": {"a": {"sensors": ["pump/*"]}, "b": {"sensors": ["*/flow"]}}}, "pump/flow is in both a and b"),
        ({"groups": {"a": {"sensors": ["pump/*"], "run_sensor": "on"}}}, "run_sensor: there is no sensor 'on'"),
        ({"groups": {"a": {"sensors": ["pump/*"], "settle": "1m"}}}, "need a `run_sensor`"),
        ({"groups": {"a": {"sensors": ["pump/*"], "run_sensor": "pump/flow", "running_above": 99}}}, "never ran"),
        ({"ignore": ["nothing"]}, "anomaly.ignore: no sensor matches"),
        ({"window": "2d"}, "anomaly.window may be 2048 steps"),
        ({"method": "forest"}, "anomaly.method"),
    ],
)
def test_bad_settings_name_their_key(settings, complaint):
    with pytest.raises(KithError, match=complaint):
        trained(history_of(plant(200)), **settings)
