"""Accepting and teaching through a real agent, on the simulated house."""

import json

import msgspec
import pytest

from edge_runtime.bundle.bundle import Bundle
from edge_runtime.engine.engine import Engine
from edge_runtime.teaching.context import with_context
from edge_runtime.teaching.examples import NORMAL, Example
from edge_runtime.times import SECOND, iso
from tests.support.gateway import SimulatedGateway
from tests.training.tasks.anomaly.rooms import (
    BED,
    DAY,
    FREEZER,
    HALL,
    STEP,
    TRAINED,
    about_anomalies,
    feed,
    history_of,
    house,
    row_of,
    train,
)
from tests.training.tasks.anomaly.simulated import at, run


@pytest.fixture
def gateway(home_bundle, tmp_path, monkeypatch):
    simulated = SimulatedGateway(tmp_path, monkeypatch)
    simulated.start(bundle=home_bundle, overrides=["clock=data", 'open_commands=["teach", "accept"]'])
    yield simulated
    simulated.stop()
    assert not simulated.failures


def play(gateway, columns, first_day, last_day):
    """Each step's readings arrive together. The last step is left open, as a live one is."""
    whole = history_of(columns)
    for row in range(row_of(first_day), row_of(last_day)):
        readings = whole.between(at(row, STEP), at(row, STEP)).readings
        for sensor, value in zip(readings.sensor.tolist(), readings.value.tolist(), strict=True):
            payload = json.dumps({"value": value, "time": iso(at(row, STEP))}).encode()
            gateway.broker.publish(f"sensors/{whole.sensors[sensor].name}", payload)
        gateway.agent._serve(0)
    gateway.wait(SECOND)


def opened(gateway):
    told = gateway.published("kith/gw/alerts")
    return list({each["id"]: (each["sensors"], each["start"]) for each in told if each["state"] == "open"}.values())


def test_a_lasting_change_settles_is_no_problem_and_one_action_accepts_it(gateway):
    columns = house(4)
    columns[HALL][row_of(0.5) :] += 3
    play(gateway, columns, 0, 1)
    assert gateway.command("accept", alert="settled")["result"] == {"alerts": []}
    assert gateway.published("kith/gw/problems")[-1]["anomaly"]
    play(gateway, columns, 1, 1.6)
    (alert,) = gateway.retained_alerts()
    assert alert["settled"] and alert["seen"][HALL] == pytest.approx(columns[HALL][row_of(1.6)], abs=0.4)
    problems = gateway.published("kith/gw/problems")[-1]
    assert (problems["any"], problems["settled"]) == ([], [alert["message"]])
    assert (gateway.status["open_alerts"], gateway.status["settled_alerts"]) == (1, 1)

    assert gateway.command("accept", alert="settled")["result"] == {"alerts": [alert["id"]]}
    assert gateway.published("kith/gw/alerts")[-1]["accepted"] and not gateway.retained_alerts()
    gateway.start()
    play(gateway, columns, 1.6, 2.6)
    assert len(opened(gateway)) == 1


def test_this_was_normal_works_in_mid_pattern_for_its_own_sensor_and_as_in_replay(gateway, home_bundle):
    columns = house(4)
    for day in (1, 2.5):
        columns[HALL][row_of(day) : row_of(day + 0.5)] += 3
    columns[FREEZER][row_of(1.05) : row_of(1.3)] += 4
    columns[FREEZER][row_of(3.3) : row_of(3.5)] += 4
    play(gateway, columns, 0, 1.1)
    (about_hall,) = (each for each in gateway.retained_alerts() if HALL in each["sensors"])
    gateway.publish("kith/gw/command/teach", {"alert": about_hall["id"], "label": "normal", "request": "t"})
    gateway.wait(8 * SECOND)
    assert gateway.published("kith/gw/reply/teach")[-1]["result"]["sensor"] == HALL
    assert [each["sensors"] for each in gateway.retained_alerts()] == [[FREEZER]]
    play(gateway, columns, 1.1, 3.6)
    assert [sensors for sensors, _ in opened(gateway)] == [[HALL], [FREEZER], [FREEZER]]

    history = history_of(columns, last=row_of(3.6))
    asked = Example("1", "anomaly", NORMAL, at(row_of(1), STEP), at(row_of(1.1) - 1, STEP), HALL, history)
    replayed = run(home_bundle, history, [with_context(asked, history, home_bundle.manifest)]).alerts
    assert [(list(past.alert.sensors), iso(past.opened)) for past in replayed] == opened(gateway)
    assert replayed[0].cleared < at(row_of(1.1), STEP)


def test_a_task_that_lost_to_its_baseline_gives_results_and_no_alert_unless_it_is_asked_to():
    columns = house(1)
    trained = train(columns, last=4 * DAY)
    manifest = trained.manifest
    columns[BED][TRAINED + DAY // 2 :] += 5
    lost = {"anomaly": msgspec.structs.replace(manifest.tasks["anomaly"], lost_to_baseline=True)}
    for despite in ((), ("anomaly",)):
        alerts = msgspec.structs.replace(manifest.alerts, despite_baseline=despite)
        changed = msgspec.structs.replace(manifest, tasks=lost, alerts=alerts)
        out = feed(Engine(Bundle(changed, dict(trained.graphs), trained.arrays)), columns, TRAINED, row_of(1))
        assert out.results[-1].alarm
        assert bool(about_anomalies(out)) == bool(despite)
