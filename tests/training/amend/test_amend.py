import json
import subprocess
import sys

import pytest
from msgspec.structs import replace

from edge_runtime.bundle.bundle import Bundle
from edge_runtime.data.history import History
from edge_runtime.data.readings import NO_READINGS
from edge_runtime.data.roles import Role
from edge_runtime.data.sensors import Sensor
from edge_runtime.engine.engine import Engine
from edge_runtime.times import DAY, HOUR
from tests.released.test_format_1 import unpack
from tests.support.commands import kith
from tests.support.resident import care_bundle, lived
from training.amend.amendment import amend
from training.config.site import Site
from training.core.job import Job
from training.core.loading import load_job, site_of
from training.demo.home import FREEZER, SITE_TOML, simulate

HALL = "hall/temperature"


def sensors_of(path):
    return {sensor.name: sensor for sensor in Bundle.read(path).manifest.sensors}


def alerts_of(bundle, history, *words):
    return json.loads(kith("evaluate", bundle, history, "--json", *words).stdout)["alerts"]


@pytest.fixture
def amended(home, tmp_path):
    """Gives a call that amends the home's bundle into `new.kith`."""

    def amend(*words, toml=None, exits=0):
        if toml is not None:
            (tmp_path / "site.toml").write_text(toml, "utf-8")
            words = (*words, "--config", tmp_path / "site.toml")
        return kith("amend", home.bundle(), *words, "-o", tmp_path / "new.kith", exits=exits)

    return amend


def test_a_new_limit_alerts_the_same_whether_it_is_tried_or_amended(home, amended, tmp_path):
    change = "--set", f'sensors."{HALL}".high=19.5'
    assert amended(*change).stdout == f"{HALL}: high none -> 19.5\n"
    old, new = Bundle.read(home.bundle()), Bundle.read(tmp_path / "new.kith")
    assert {name: graph.model for name, graph in new.graphs.items()} == {n: g.model for n, g in old.graphs.items()}
    assert sensors_of(tmp_path / "new.kith")[FREEZER].high == -12
    raised = alerts_of(tmp_path / "new.kith", home.later)
    assert ("limit", [HALL]) in [(alert["source"], alert["sensors"]) for alert in raised]
    assert alerts_of(home.bundle(), home.later, *change) == raised


def test_the_config_is_the_truth_about_limits_rules_and_the_budget(home, amended, tmp_path):
    assert "nothing changed" in amended(toml=SITE_TOML).stderr
    assert (tmp_path / "new.kith").read_bytes() == home.bundle().read_bytes()
    said = amended(toml='[alerts]\nfalse_alarms_per_week = 3\n[history]\nfiles = ["later.csv"]').stdout
    assert said.splitlines() == [
        "alerts: false_alarms_per_week 1 -> 3",
        "the rule 'left at night': removed",
        f"{FREEZER}: high -12 -> none",
    ]
    assert sensors_of(tmp_path / "new.kith")[FREEZER].unit == "°C"
    again = kith("amend", tmp_path / "new.kith", "--set", "site.name=flat", "-o", tmp_path / "new.kith")
    assert again.stdout == 'site: name "simulated-home" -> "flat"\n'


def test_an_empty_value_takes_a_limit_out(amended):
    assert amended("--set", f'sensors."{FREEZER}".high=').stdout == f"{FREEZER}: high -12 -> none\n"


@pytest.mark.parametrize(
    "change",
    ["forecast.horizon=5", "site.step=1h", "site.seed=3", f'sensors."{HALL}".kind=counter', f'sensors."{HALL}".unit=K'],
)
def test_a_key_that_needs_training_is_refused_by_name(home, amended, tmp_path, change):
    key = change.partition("=")[0]
    assert f"{key} needs training" in amended("--set", change, exits=2).stderr
    assert not (tmp_path / "new.kith").exists()
    assert f"{key} needs training" in kith("evaluate", home.bundle(), home.later, "--set", change, exits=2).stderr


def test_a_role_needs_training_only_where_a_task_has_learned_the_sensor():
    def site(role):
        return Site.from_table({"sensors": {"node 7": {"kind": "state", "role": role}}})

    learned = Sensor(name="node 7", kind="state", usual=(0, 0, 1))
    bare = Job(site("none"), History((learned,), NO_READINGS), 60.0).bundle({})
    assert amend(bare, site("bed pressure")).bundle.manifest.sensors[0].role == Role("bedroom", "bed", "pressure")

    history = lived(days=2)[0]
    cared = care_bundle(History(tuple(replace(each, usual=(0, 0, 1)) for each in history.sensors), history.readings))
    for role, keys in (("motion", []), ("bed motion", ['sensors."bedroom/motion".role'])):
        assert amend(cared, Site.from_table({"sensors": {"bedroom/motion": {"role": role}}})).needs_training == keys


def test_stating_what_training_inferred_is_no_change(amended):
    stated = f'{SITE_TOML}[sensors."{HALL}"]\nkind = "measurement"\nplace = "hall"\nperiod = "5m"\nmax_age = "1h"'
    assert amended("--set", "site.step=5m", toml=stated).stdout.startswith(f"{HALL}: max_age ")


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ('sensors."frezer/temperature".high=0', f"but it has {FREEZER!r}"),
        ('alerts.rules=[{name="x", task="faults", sensor="attic", equals="bias"}]', "names the sensor 'attic'"),
        (f'sensors."{FREEZER}".low=0', "`low` is above `high`"),
    ],
)
def test_a_mistake_is_named(amended, change, said):
    assert said in amended("--set", change, exits=2).stderr


def test_a_new_sensor_is_watched_and_an_ignored_one_is_never_spoken_of(home, amended, tmp_path):
    cellar = '[sensors."cellar/temperature"]\nhigh = 15\nsource = { topic = "z2m/cellar", field = "temperature" }\n'
    amended(toml=f'{SITE_TOML}{cellar}[sensors."{HALL}"]\nignore = true')
    new = tmp_path / "new.kith"
    assert list(sensors_of(new)) == [*sensors_of(home.bundle()), "cellar/temperature"]
    rows = home.later.read_text().splitlines()
    extra = [row.replace(HALL, "cellar/temperature") for row in rows if HALL in row]
    (history := tmp_path / "later.csv").write_text("\n".join(rows + extra))
    named = [alert["sensors"] for alert in alerts_of(new, history)]
    assert ["cellar/temperature"] in named
    assert not any(HALL in sensors for sensors in named)
    results = [json.loads(line) for line in kith("replay", new, history).stdout.splitlines()]
    assert {result["task"] for result in results} >= {"anomaly", "faults", "forecast", "activity"}
    assert not any(HALL in result.get("values", ()) for result in results)
    assert any("cellar/temperature" in result.get("values", ()) for result in results)


def test_a_watch_only_sensor_raises_its_limits_and_nothing_else(home, amended, tmp_path):
    staged = simulate(days=7)
    staged.measured[HALL][staged.time > home.split + 12 * HOUR] += 8
    history = staged.write_history(tmp_path / "later.csv", home.split, home.split + DAY)
    limit = "--set", f'sensors."{HALL}".high=25'

    def conditions():
        bundle = Bundle.read(tmp_path / "new.kith")
        job = load_job(site_of(bundle, [], []), [history], None, bundle)
        concerns = Engine(bundle).feed(job.history.readings).concerns
        return {each.key.partition("/")[0] for each in concerns if each.active and HALL in each.sensors}

    amended(*limit)
    assert conditions() >= {"limit", "anomaly", "faults"}
    assert "watch_only false -> true" in amended(*limit, "--set", f'sensors."{HALL}".watch_only=true').stdout
    assert conditions() - {"forecast"} == {"limit"}  # a forecast may warn of the limit
    assert not Engine(Bundle.read(tmp_path / "new.kith")).watches(f"faults/{HALL}")


def test_a_larger_budget_lowers_the_thresholds(home, tmp_path):
    def total_score(budget):
        change = "--set", f"alerts.false_alarms_per_week={budget}"
        kith("amend", home.bundle("anomaly"), *change, "-o", tmp_path / "new.kith")
        results = map(json.loads, kith("replay", tmp_path / "new.kith", home.later).stdout.splitlines())
        return sum(result.get("score") or 0 for result in results)

    assert total_score(0.1) < total_score(1) < total_score(10)


def test_a_running_gateway_drops_the_alert_of_a_sensor_that_is_now_ignored(live, keys, tmp_path):
    (config := tmp_path / "site.toml").write_text("[sensors.leak]\nhigh = 0.5\n[sensors.tank]\n")
    bundle = tmp_path / "site.kith"
    kith("train", "--config", config, "-o", bundle)
    live.agent(bundle, "--trust", keys.folder / "trust.json")
    live.listener.send("leak", 1)
    live.listener.wait("kith/gw/alerts", lambda alert: alert["state"] == "open")
    changes = "sensors.leak.ignore=true", "sensors.tank.source.topic=plant/tank", "sensors.tank.low=3"
    kith("amend", bundle, *(word for change in changes for word in ("--set", change)), "-o", bundle)
    kith("deploy", bundle, "--keys", keys.folder, "--broker", live.broker.url)
    assert (
        "No longer watched"
        in live.listener.wait("kith/gw/alerts", lambda alert: alert["state"] == "cleared")["message"]
    )
    live.listener.publish("plant/tank", "2", retain=True)
    live.listener.wait("kith/gw/alerts", lambda alert: alert["sensors"] == ["tank"])
    live.listener.wait("kith/gw/status", lambda status: status.get("sensors") == 1 and not status["missing"])


def test_a_bundle_of_format_1_is_amended_without_torch(tmp_path):
    folder = unpack(tmp_path)
    program = "import sys; sys.modules['torch'] = None; from training.cli import kith; kith()"
    words = ["amend", folder / "site.kith", "--set", f'sensors."{FREEZER}".low=-40', "-o", folder / "new.kith"]
    subprocess.run([sys.executable, "-c", program, *words], check=True)
    assert sensors_of(folder / "new.kith")[FREEZER].low == -40
    old, new = (kith("replay", folder / name, folder / "later.csv").stdout for name in ("site.kith", "new.kith"))
    assert old == new
