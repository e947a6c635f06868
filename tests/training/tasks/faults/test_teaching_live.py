import base64
import json

import numpy as np
import pytest

from edge_runtime.times import iso
from export.keys import Keys
from tests.support.commands import kith
from tests.support.live import needs_mosquitto
from tests.training.tasks.faults.house import BEDROOM, HALL, LIVING, hum

pytestmark = needs_mosquitto


class Gateway:
    """An agent on the simulated days, and `kith teach` pointed at it."""

    def __init__(self, live, keys, days, name="gw"):
        self.live, self.keys, self.days, self.name = live, keys, days, name

    def start(self, bundle, *options):
        trust = "--trust", self.keys.folder / "trust.json"
        self.agent = self.live.agent(bundle, *trust, "--set", "clock=data", *options, gateway=self.name)

    def play(self, first, stop):
        """Commands that are sent after this reach the agent after the readings."""
        for row in range(first, stop):
            for name, values in self.days.measured.items():
                if not np.isnan(values[row]):
                    self.live.listener.send(name, round(float(values[row]), 2), int(self.days.time[row]))
        self.live.listener.connection.flush()
        self.ask("challenge")

    def ask(self, kind, **arguments):
        request = str(len(self.live.listener.messages))
        self.live.listener.publish(f"kith/{self.name}/command/{kind}", json.dumps(arguments | {"request": request}))
        return self.live.listener.wait(f"kith/{self.name}/reply/{kind}", lambda reply: reply["request"] == request)

    def teach(self, *words, exits=0):
        where = "--broker", self.live.broker.url, "--gateway", self.name, "--keys", self.keys.folder
        return kith("teach", *words, *where, exits=exits).output

    def between(self, first, last):
        return "--start", iso(int(self.days.time[first])), "--end", iso(int(self.days.time[last]))

    def reports(self, sensor, label):
        return self.live.listener.wait(f"kith/{self.name}/faults/{sensor}", lambda result: result["label"] == label)


@pytest.fixture
def keys(tmp_path, monkeypatch):
    keys = Keys.create(tmp_path / "keys", "pw")
    monkeypatch.setenv("KITH_PASSPHRASE", "pw")
    monkeypatch.setattr(Keys, "unlock", lambda folder, passphrase: keys)  # its key stretching is slow on purpose
    return keys


def test_a_taught_fault_survives_a_kill_and_is_recognised_under_a_retrained_bundle(house, live, keys):
    days = house.later(420)
    days.measured[BEDROOM][100:148] += hum()
    days.measured[LIVING][160:208] += 1
    days.measured[HALL][360:408] -= 1.3 * hum(phase=2)
    gateway = Gateway(live, keys, days)
    gateway.start(house.path)
    gateway.play(0, 220)
    gateway.reports(BEDROOM, "unknown")
    assert f"on {BEDROOM} was loose_wire" in gateway.teach(
        "loose_wire", "--sensor", BEDROOM, *gateway.between(100, 147)
    )
    gateway.teach("bias", "--sensor", LIVING, *gateway.between(160, 207))
    gateway.agent.kill()
    for file in (live.folder / "gw").glob("recording.db*"):
        file.unlink()  # the example must bring its own readings

    changes = ["site.seed=1", "faults.steps=400", f'sensors."{LIVING}".ignore=true']
    gateway.start(house.train("retrained.kith", "--task", "faults", *(f"--set={each}" for each in changes)))
    gateway.play(220, 420)
    assert gateway.reports(HALL, "loose_wire")["time"] > iso(int(days.time[360]))
    _, in_use, unfit = [line for line in gateway.teach("--list").splitlines() if " " in line.strip(" -─")][-3:]
    assert "loose_wire" in in_use and in_use.rstrip().endswith("in use")
    assert f"does not judge '{LIVING}'" in unfit
    status = live.listener.wait("kith/gw/status", lambda status: status["examples"] == {"kept": 2, "unused": 1})
    assert any("cannot use 1 of the taught examples" in problem for problem in status["problems"])


def test_examples_are_refused_undone_exported_and_imported_without_showing_their_readings(house, live, keys, tmp_path):
    days = house.later(420)
    days.measured[BEDROOM][100:148] += hum()
    days.measured[HALL][360:408] += hum(phase=1)
    first, second = Gateway(live, keys, days), Gateway(live, keys, days, "other")
    first.start(house.path)
    first.play(20, 149)
    assert "there are no readings from" in first.teach("hum", "--sensor", HALL, *first.between(0, 10), exits=2)
    assert "gateway's time is only" in first.teach("hum", "--sensor", HALL, *first.between(300, 310), exits=2)
    assert "unsigned" in first.ask("teach", label="hum", sensor=HALL)["error"]
    first.teach("hum", "--sensor", BEDROOM)
    assert "was hum" in first.teach("HUM", "--sensor", BEDROOM)
    first.teach("mistake", "--sensor", HALL, "--last", "2h")
    assert "was mistake" in first.teach("--undo", "latest")
    assert "no example 'nope'" in first.teach("--undo", "nope", exits=2)
    saved = tmp_path / "examples"
    assert "1 example" in first.teach("--export", saved)
    first.agent.stop()

    second.start(house.path)
    (tmp_path / "torn").write_bytes(saved.read_bytes()[:-10])
    assert "not a file from" in second.teach("--import", tmp_path / "torn", exits=2)
    for _ in range(2):
        assert "on bedroom/temperature was hum\n" in second.teach("--import", saved)
    assert second.teach("--list").count("in use") == 1
    second.play(280, 420)
    second.reports(HALL, "hum")
    unfit = second.teach("--import", saved, "--rename", f"{BEDROOM}=attic/temperature")
    assert "not in use: the bundle does not judge 'attic/temperature'" in unfit
    parts = [reply["data"] for reply in live.listener.heard("kith/+/reply/export")]
    assert parts
    assert not any(BEDROOM.encode() in base64.b64decode(part) for part in parts)


def test_a_button_says_that_the_latest_alert_was_normal_and_a_bare_label_is_an_activity(house, live, keys):
    days = house.later(760)
    for start in (330, 330 + 288):
        days.measured["bathroom/humidity"][start : start + 12] -= 15 * np.hanning(12)
    days.measured[BEDROOM][720:] += 4
    gateway = Gateway(live, keys, days)
    gateway.start(house.every_task_path, "--set", 'open_commands=["teach"]')
    gateway.play(0, 60)
    assert "no recent anomaly or fault alert" in gateway.ask("teach", alert="latest", label="normal")["error"]
    gateway.play(60, 560)
    cleared = live.listener.wait("kith/gw/alerts", lambda a: (a["source"], a["state"]) == ("anomaly", "cleared"))
    lesson = gateway.ask("teach", alert=cleared["id"], label="normal")["result"]
    assert (lesson["start"], lesson["end"]) == (cleared["start"], cleared["time"])
    assert lesson["sensor"] == "bathroom/humidity"

    gateway.play(560, 760)

    def later_anomaly(alert):
        return alert["source"] == "anomaly" and alert["start"] > iso(int(days.time[560]))

    assert live.listener.wait("kith/gw/alerts", later_anomaly)["start"] >= iso(int(days.time[700]))
    live.listener.wait("kith/gw/alerts", lambda alert: BEDROOM in alert["sensors"])
    assert gateway.ask("teach", alert="latest", label="normal")["result"]["sensor"] == BEDROOM
    assert gateway.ask("teach", label="Ironing")["result"]["task"] == "activity"
