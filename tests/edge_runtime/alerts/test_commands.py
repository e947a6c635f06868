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
        return (status := live.listener.heard("kith/gw/status")[-1])["uptime_s"] > 4 and status

    status = wait_for(long_overdue)
    assert status["maintenance_until"] and not live.listener.heard("kith/gw/alerts")
    kith("maintenance", "0", *broker, "--keys", keys.folder)
    assert live.listener.wait("kith/gw/alerts")["key"] == "silent/t"
