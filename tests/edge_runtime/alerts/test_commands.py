import json

import pytest

from edge_runtime.data.sensors import Sensor
from export.keys import Keys
from tests.support.commands import kith
from tests.support.live import wait_for
from tests.support.sites import recording_bundle, saved


@pytest.fixture
def silent(tmp_path):
    return saved(recording_bundle(Sensor(name="t", period=0.2, max_age=1)), tmp_path / "site.kith")


def test_acknowledging_and_snoozing_survive_a_kill(live, silent):
    agent = live.agent(silent)
    alert_id, broker = live.listener.wait("kith/gw/alerts")["id"], ("--broker", live.broker.url)
    assert "no alert 'nope' is open" in kith("ack", "nope", *broker, exits=2).stderr
    kith("ack", alert_id, *broker)
    assert alert_id in kith("snooze", "all", "--for", "2h", *broker).stdout
    agent.kill()
    live.listener.publish(f"kith/gw/alerts/{alert_id}", "", retain=True)  # as if the broker had lost it too
    live.listener.publish("kith/gw/alerts/stale", "{}", retain=True)
    live.listener.connection.flush()
    live.agent(silent)
    live.listener.wait("kith/gw/alerts/stale", lambda payload: payload == "")
    (line,) = kith("alerts", *broker).stdout.splitlines()[1:]
    assert alert_id in line and "acknowledged, snoozed" in line
    assert {alert["id"] for alert in live.listener.heard("kith/gw/alerts")} == {alert_id}


def test_maintenance_needs_keys_survives_a_kill_and_holds_alerts_back(live, silent, tmp_path, monkeypatch):
    keys = Keys.create(tmp_path / "keys", "pw")
    monkeypatch.setenv("KITH_PASSPHRASE", "pw")
    trust = "--trust", keys.folder / "trust.json"
    agent = live.agent(saved(recording_bundle(Sensor(name="t")), tmp_path / "calm.kith"), *trust)
    broker = "--broker", live.broker.url
    kith("maintenance", "2h", *broker, exits=2)
    kith("maintenance", "2h", *broker, "--keys", keys.folder)
    agent.kill()
    live.agent(silent, *trust)

    def long_overdue():
        live.listener.send("t", "{")  # a bad payload has the status sent again
        return (status := live.listener.heard("kith/gw/status")[-1])["held_back"] and status

    status = wait_for(long_overdue)
    assert status["maintenance_until"] and not live.listener.heard("kith/gw/alerts")
    for command in ("alerts", "status"):
        assert (
            "in maintenance until" in (said := kith(command, *broker).stdout) and "held back (warning): t has" in said
        )
    kith("maintenance", "0", *broker, "--keys", keys.folder)
    assert live.listener.wait("kith/gw/alerts")["key"] == "silent/t"


def test_a_dead_or_mistyped_gateway_is_not_called_fine(live, tmp_path):
    broker = "--broker", live.new_broker().url
    assert "knows of no gateway" in kith("alerts", *broker, exits=2).stderr
    agent = live.agent(saved(recording_bundle(Sensor(name="t")), tmp_path / "site.kith"))
    assert kith("alerts", *broker).stdout == "no alert is open\n"
    assert "no gateway gv" in kith("alerts", "--gateway", "gv", *broker, exits=2).stderr
    agent.kill()
    live.listener.wait("kith/gw/availability", lambda state: state == "offline")
    for command in ("alerts", "status"):
        said = kith(command, *broker, exits=1)
        assert "gw is offline" in said.stderr
        assert "no alert" not in said.stdout and "no problems" not in said.stdout

    old = live.listener.heard("kith/gw/status")[-1] | {"time": "2020-01-01T00:00:00Z"}
    live.listener.publish("kith/gw/status", json.dumps(old), retain=True)
    live.listener.publish("kith/gw/availability", "online", retain=True)  # as a broker that crashed has it
    live.listener.connection.flush()
    assert "though the broker has it as online" in kith("alerts", *broker, exits=1).stderr
