import json

import pandas as pd
import pytest

import kithwatch
from edge_runtime.data.sensors import Sensor
from tests.support.commands import kith
from tests.support.sites import recording_bundle, saved


@pytest.fixture(scope="module")
def morning(home, tmp_path_factory):
    """Six hours of the simulated home, in the last two of which a thermometer is silent."""
    table = pd.read_csv(home.later)
    hours = (pd.to_datetime(table["time"], format="ISO8601") - pd.Timestamp(table["time"][0])) / pd.Timedelta("1h")
    silent = next(name for name in table["sensor"] if "temperature" in name)
    path = tmp_path_factory.mktemp("morning") / "morning.csv"
    table[(hours < 6) & ((hours < 4) | (table["sensor"] != silent))].to_csv(path, index=False)
    return path, silent


def test_the_table_holds_what_the_tasks_that_were_asked_for_print(home, morning, tmp_path):
    path, silent = morning
    words = "replay", home.bundle(), path, "--task", "fill", "--task", "anomaly"
    printed = [json.loads(line) for line in kith(*words).stdout.splitlines()]
    assert {result["task"] for result in printed} == {"fill", "anomaly"}
    assert not kith(*words, "-o", tmp_path / "steps.csv").stdout
    table = pd.read_csv(tmp_path / "steps.csv")
    assert list(table) == ["time", "sensor", "value", "expected", "score", "flag", "anomaly_score"]
    own = table[table["sensor"] == silent].set_index("time")
    last = {result["task"]: result for result in printed}
    assert own.loc[last["fill"]["time"], "flag"] == "missing"
    assert own.loc[last["fill"]["time"], "expected"] == pytest.approx(last["fill"]["values"][silent])
    assert own.loc[last["anomaly"]["time"], "anomaly_score"] == pytest.approx(last["anomaly"]["score"])


def test_every_task_has_a_table_of_results(home, morning):
    bundle = kithwatch.load(home.bundle())
    replayed = bundle.replay(morning[0])
    for task in bundle.tasks:
        assert len(replayed.results(task)["time"].drop_nulls()), task
    assert replayed.table["activity"][-1] == replayed.results("activity")["label"][-1]
    assert replayed.table.filter(sensor=morning[1])["flag"][-1] == "missing"

    alone = bundle.replay(morning[0], tasks="forecast")
    next_step = alone.results("forecast").filter(sensor=morning[1], ahead=1)["value"]
    assert alone.table.filter(sensor=morning[1])["expected"].drop_nulls()[0] == pytest.approx(next_step[0])


def test_alerts_are_listed_and_names_are_no_formulas(tmp_path):
    bundle = saved(recording_bundle(Sensor(name="=tank", high=5), step=60), tmp_path / "site.kith")
    (tmp_path / "in.csv").write_text("time,=tank\n2026-01-01T00:00Z,1.5\n2026-01-01T00:01Z,7.5\n")
    kith("replay", bundle, tmp_path / "in.csv", "-o", tmp_path / "steps.csv", "--alerts", tmp_path / "alerts.csv")
    (alert,) = pd.read_csv(tmp_path / "alerts.csv", keep_default_na=False).to_dict("records")
    assert (alert["opened"], alert["cleared"], alert["sensors"]) == ("2026-01-01T00:01:00Z", "", "'=tank")
    assert not alert["message"].startswith("=")
    assert (tmp_path / "steps.csv").read_text().splitlines()[2] == "2026-01-01T00:01:00Z,'=tank,7.5,,,"
    assert "no task 'fill'" in kith("replay", bundle, tmp_path / "in.csv", "--task", "fill", exits=2).stderr
    assert "is also an input" in kith("replay", bundle, tmp_path / "in.csv", "-o", tmp_path / "in.csv", exits=2).stderr
