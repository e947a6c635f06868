import json

import pytest
from msgspec.structs import replace

from edge_runtime.times import DAY, HOUR, iso
from tests.support.commands import kith
from training.demo.home import simulate
from training.scoring.comparison import compare
from training.scoring.standing import LABELLED, Standing

RUNNING = Standing(
    weeks=1,
    budget=1,
    incidents=8,
    incidents_caught=6,
    simulated=24,
    simulated_caught=16,
    false_alerts=1,
    false_alert_days=0.1,
    abilities=["anomaly", "forecast", "activity", LABELLED],
    sensors=["a", "b"],
    errors={"forecast: error over 3600 s": 0.8},
)


@pytest.mark.parametrize(
    ("challenger", "running", "better"),
    [
        ({}, {}, "neither"),
        ({"incidents_caught": 5, "false_alerts": 0, "simulated_caught": 24}, {}, "incumbent"),
        ({"incidents_caught": 7, "false_alerts": 3}, {}, "challenger"),
        ({"incidents_caught": 8, "false_alerts": 30}, {}, "incumbent"),
        ({"incidents_caught": 8, "false_alerts": 30, "budget": 100}, {}, "incumbent"),
        ({"simulated_caught": 14, "false_alerts": 0}, {}, "challenger"),
        ({"simulated_caught": 10, "false_alerts": 0}, {}, "incumbent"),
        ({"simulated_caught": 12}, {"false_alerts": 9}, "challenger"),
        ({"simulated_caught": 0, "incidents_caught": 0, "false_alerts": 0}, {"false_alerts": 9}, "neither"),
        ({"false_alerts": 2}, {"false_alert_days": 7}, "challenger"),
        ({"abilities": [*RUNNING.abilities, "fill"], "false_alerts": 2}, {}, "challenger"),
        ({"abilities": [*RUNNING.abilities, "fill"], "false_alerts": 9}, {}, "neither"),
        ({"abilities": RUNNING.abilities[:-1], "false_alerts": 0}, {}, "incumbent"),
        ({"sensors": ["a", "b", "c"], "false_alerts": 2}, {}, "challenger"),
        ({"errors": {"forecast: error over 3600 s": 0.7}}, {}, "challenger"),
        ({"errors": {"forecast: error over 3600 s": 1.2}, "simulated_caught": 24}, {}, "challenger"),
        ({"errors": {"forecast: error over 600 s": 0.2}}, {}, "neither"),
        ({"errors": {"forecast: error over 3600 s": 1.2}, "false_alerts": 0}, {}, "neither"),
    ],
)
def test_trouble_caught_and_false_alerts_decide(challenger, running, better):
    assert compare(replace(RUNNING, **challenger), replace(RUNNING, **running)).better == better


def test_the_sentence_names_the_bundle_and_gives_the_counts():
    comparison = compare(replace(RUNNING, incidents_caught=5, false_alerts=0), RUNNING)
    assert comparison.sentence("new.kith", "old.kith") == (
        "Deploy old.kith, as new.kith is worse: in 7 days it catches 5 of 8 incidents against 6, "
        "catches 16 of 24 simulated faults against 16 and raises 0 false alerts against 1."
    )


def test_a_bundle_that_is_quiet_because_it_is_deaf_loses(home, tmp_path):
    kith("train", "--config", home.config, "-o", tmp_path / "deaf.kith")
    words = "evaluate", home.bundle("anomaly"), home.later, "--against", tmp_path / "deaf.kith"
    found = json.loads(kith(*words, "--json").stdout)
    assert found["advice"].startswith("Deploy anomaly.kith rather than deaf.kith")
    assert found["comparison"]["incumbent"]["simulated_caught"] == 0
    assert found["comparison"]["challenger"]["simulated_caught"] > found["comparison"]["challenger"]["simulated"] / 3
    assert found["against"]["conclusion"]["headline"] == "It does worse than anomaly.kith"
    assert kith(*words).stdout.startswith(found["advice"])


def test_an_incident_is_caught_only_by_a_timely_alert_that_names_its_sensor(home, tmp_path):
    staged = simulate(days=7)
    staged.measured["living/temperature"][staged.time > home.split + HOUR] = float("nan")
    history = staged.write_history(tmp_path / "later.csv", home.split, home.split + 2 * DAY)
    rows = [(1, "Living/Temperature"), (1, "hall/temperature"), (40, "living/temperature"), (40, "")]
    lines = [f"{iso(home.split + hour * HOUR)},{iso(home.split + (hour + 2) * HOUR)},{name}" for hour, name in rows]
    (incidents := tmp_path / "incidents.csv").write_text("\n".join(["start,end,sensor", *lines]))
    words = "evaluate", home.bundle("fill"), history, "--incidents", incidents, "--json"
    assert json.loads(kith(*words).stdout)["incidents"]["this bundle"]["caught"] == 1
    incidents.write_text(incidents.read_text() + "attic")
    assert "has no sensor 'attic'" in kith(*words, exits=2).stderr
