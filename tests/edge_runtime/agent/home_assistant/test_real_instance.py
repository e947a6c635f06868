"""The entities in a real Home Assistant. KITH_HASS_PYTHON names a Python that has it and paho-mqtt installed."""

import json
import os
import subprocess
import sys
from pathlib import Path

import msgspec
import pytest

from edge_runtime.bundle.bundle import Bundle
from edge_runtime.bundle.manifest import Manifest
from edge_runtime.data.sensors import Sensor
from edge_runtime.times import HOUR, MINUTE
from export.keys import Keys
from tests.support.live import KITH_AGENT, needs_mosquitto, wait_for
from tests.support.sites import recording_bundle, saved
from training.demo.home import FREEZER

PYTHON = os.environ.get("KITH_HASS_PYTHON")
pytestmark = [needs_mosquitto, pytest.mark.skipif(not PYTHON, reason="needs KITH_HASS_PYTHON")]
ODD = "Kühl'schrank {{ 1 }} #\\ 🧊"


class HomeAssistant:
    def __init__(self, process):
        self._process, self.notified = process, []

    def ask(self, *call):
        """Its states, by entity id less the gateway's prefix."""
        print(json.dumps(call), file=self._process.stdin, flush=True)
        answer = json.loads(self._process.stdout.readline())
        assert answer["warnings"] == []
        self.notified = answer["notified"]
        self.pushed = answer["pushed"]
        return {name.replace("kithwatch_gw_", ""): state for name, state in answer["states"].items() if "kith" in name}

    def do(self, entity, service, **data):
        domain, _, name = entity.partition(".")
        self.ask(domain, service, {"entity_id": f"{domain}.kithwatch_gw_{name}", **data})

    def wait(self, entity, test=lambda state: state not in ("unknown", "unavailable")):
        def found():
            return [each for name, each in self.ask().items() if name.startswith(entity) and test(each["state"])]

        return wait_for(found, entity)[0]


@pytest.fixture
def hass(live, tmp_path):
    (tmp_path / "configuration.yaml").touch()
    command = [PYTHON, "-P", Path(__file__).with_name("instance.py"), tmp_path, str(live.new_broker().port)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        yield HomeAssistant(process)
        process.kill()


def renamed(path, without=""):
    bundle = Bundle.from_bytes(path.read_bytes())
    text = msgspec.json.encode(bundle.manifest).replace(msgspec.json.encode(FREEZER), msgspec.json.encode(ODD))
    manifest = msgspec.json.decode(text, type=Manifest)
    manifest.tasks.pop(without, None)
    return Bundle(manifest, bundle.graphs, bundle.arrays)


def test_every_entity_works_and_uninstalling_removes_them(hass, live, home, tmp_path, monkeypatch):
    monkeypatch.setenv("KITH_PASSPHRASE", "a passphrase for a test")
    keys = Keys.create(tmp_path / "keys", os.environ["KITH_PASSPHRASE"])
    settings = (
        "clock=data",
        "updates.approval=true",
        'open_commands=["ack", "snooze", "maintenance", "teach", "approve"]',
    )
    options = [
        word
        for each in (*settings, f"home_assistant.sensors=[{json.dumps(ODD, ensure_ascii=False)}]")
        for word in ("--set", each)
    ]
    agent = live.agent(
        saved(renamed(home.bundle()), tmp_path / "1.kith"), "--trust", keys.folder / "trust.json", *options
    )
    assert hass.wait("binary_sensor.problem")["state"] == "off"

    def play(start, end, freezer):
        for time, name, value in home.simulated.rows(home.split + start, home.split + end):
            live.listener.send(*((ODD, freezer(value)) if name == FREEZER else (name, value)), time)

    play(0, 10 * HOUR, lambda value: value)
    assert hass.wait("sensor.activity")["state"] in hass.wait("select.current_activity")["options"]
    hass.wait("sensor.presence", "away".__eq__)
    assert hass.wait("sensor.last_seen_in")["state"] == "front door"
    assert hass.ask()["sensor.last_seen"]["state"].startswith("2026-01-10T08:")
    assert hass.wait("sensor.up_at")["usual"].startswith("06:")
    assert float(hass.wait("sensor.minutes_out")["state"]) > 30
    assert float(hass.wait("sensor.anomaly_score")["state"]) >= 0
    assert hass.wait("sensor.fault_")["friendly_name"] == f"Kithwatch gw {ODD} fault"
    assert -25 < float(hass.wait("sensor.forecast_")["state"]) < -12
    play(10 * HOUR, 10 * HOUR + 30 * MINUTE, lambda value: None)
    assert -25 < float(hass.wait("sensor.estimate_")["state"]) < -12
    play(10 * HOUR + 30 * MINUTE, 12 * HOUR, lambda value: value + 15)
    assert ODD in hass.wait("binary_sensor.limit_crossed", "on".__eq__)["alerts"][0]
    hass.wait("binary_sensor.anomaly", "on".__eq__)
    wait_for(lambda: hass.ask() and any("is above -12" in message for message in hass.notified), "the notification")

    live.listener.publish("kith/gw/command/maintenance", '{"seconds": 3600}')
    assert hass.wait("binary_sensor.muted", "on".__eq__)["maintenance_until"]
    for entity, service, data, kind in [
        ("button.acknowledge", "press", {}, "ack"),
        ("button.snooze", "press", {}, "snooze"),
        ("button.end_snoozes", "press", {}, "snooze"),
        ("button.end_maintenance", "press", {}, "maintenance"),
        ("button.normal", "press", {}, "teach"),
        ("select.current_activity", "select_option", {"option": "Cooking"}, "teach"),
    ]:
        before = len(live.listener.heard(f"kith/gw/reply/{kind}"))
        hass.do(entity, service, **data)
        assert wait_for(lambda: live.listener.heard(f"kith/gw/reply/{kind}")[before:])[0]["ok"]  # noqa: B023

    hass.wait("binary_sensor.muted", "off".__eq__)

    assert hass.wait("update.model")["state"] == "off"
    second = saved(renamed(home.bundle(), without="activity"), tmp_path / "2.kith")
    deploy = "deploy", second, "--keys", keys.folder, "--broker", live.broker.url, "--force"
    with subprocess.Popen([sys.executable, "-c", "from training.cli import main; main()", *deploy]) as deploying:
        live.listener.wait(
            "kith/gw/status", lambda status: status["update"].get("verdict", {}).get("state") == "waiting"
        )
        wait_for(lambda: hass.ask()["update.model"]["state"] == "on" and not hass.ask()["update.model"]["in_progress"])
        offered = hass.ask()["update.model"]["latest_version"]
        hass.do("update.model", "install")
        assert hass.wait("update.model", "off".__eq__)["installed_version"] == offered
        deploying.kill()
    wait_for(lambda: "sensor.activity" not in hass.ask(), "the removal of a task's entities")

    agent.stop()
    hass.wait("binary_sensor.problem", "unavailable".__eq__)
    subprocess.run([*KITH_AGENT, "uninstall", "--broker", live.broker.url, "--gateway", "gw"], check=True)
    wait_for(lambda: not hass.ask(), "the removal of the device")


def test_the_blueprint_tells_a_phone_of_alerts_and_of_a_dead_gateway_and_its_buttons_work(hass, live, tmp_path):
    bundle = saved(recording_bundle(Sensor(name=ODD, high=0.5), step=60), tmp_path / "site.kith")
    agent = live.agent(bundle, "--set", "clock=data")
    hass.wait("binary_sensor.problem")

    def pushed(start):
        return wait_for(lambda: hass.ask() and [each for each in hass.pushed if each["message"].startswith(start)])[0]

    def pressed(button):
        hass.ask("mobile_app_notification_action", {"action": button["action"]})
        return live.listener.wait(f"kith/gw/command/{button['action'].rpartition('/')[2]}")

    live.listener.send(ODD, 1, HOUR)
    leak = pushed("Critical: ")
    alert = live.listener.wait("kith/gw/alerts")
    assert leak["message"] == f"Critical: {alert['message']}"
    assert (leak["title"], leak["data"]["push"]) == ("Kithwatch gw", {"interruption-level": "critical"})
    (acknowledge,) = leak["data"]["actions"]
    hass.ask("mobile_app_notification_action", {"action": "another automation's"})
    assert pressed(acknowledge) == {"alert": alert["id"]}
    live.listener.wait(f"kith/gw/alerts/{alert['id']}", lambda each: each["acknowledged"])
    for minute in range(1, 10):
        live.listener.send(ODD, 0, HOUR + minute * MINUTE)
    assert (pushed("Cleared: ")["data"]["tag"], pushed("Cleared: ")["data"]["actions"]) == (leak["data"]["tag"], [])

    for gateway, severity in [("other", "warning"), ("gw", "info"), ("gw", "warning")]:
        odd = alert | {"id": "12e4", "source": "anomaly", "severity": severity, "message": f"{gateway} {severity}"}
        live.listener.publish(f"kith/{gateway}/alerts", json.dumps(odd))
    _, snooze, teach = pushed("Warning: gw warning")["data"]["actions"]
    assert not [each for each in hass.pushed if "other" in each["message"] or "info" in each["message"]]
    assert pressed(snooze) == {"alert": "12e4", "seconds": 8 * 3600}
    assert pressed(teach) == {"alert": "12e4", "label": "normal"}

    before = len(hass.pushed)
    agent.kill()
    wait_for(lambda: hass.ask() and "is away" in hass.pushed[-1]["message"])
    live.agent(bundle, "--set", "clock=data")
    wait_for(lambda: hass.ask() and "is back" in hass.pushed[-1]["message"])
    assert len(hass.pushed) == before + 2
