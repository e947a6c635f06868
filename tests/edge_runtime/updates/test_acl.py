"""The ACL in configs/ is enough for all that a gateway and a workstation do, and keeps others out."""

import subprocess

import numpy as np

from edge_runtime.bundle.bundle import Bundle
from edge_runtime.tasks import TASKS
from tests.support.live import needs_mosquitto, wait_for
from tests.support.paths import ROOT
from tests.support.releases import Site
from tests.support.sites import recording_bundle

ACL = ROOT / "configs/mosquitto.acl"
GATEWAY = "boiler-room"


@needs_mosquitto
def test_the_example_acl(live, keys, home, tmp_path, monkeypatch):
    passwords, log = tmp_path / "passwords", tmp_path / "mosquitto.log"
    passwords.write_text("".join(f"{user}:secret\n" for user in (GATEWAY, "workstation", "sensors", "homeassistant")))
    subprocess.run(["mosquitto_passwd", "-U", passwords], check=True, capture_output=True)
    monkeypatch.setenv("KITH_BROKER_PASSWORD", "secret")
    logging = f"log_dest file {log}", "log_type all"
    site = Site(live, keys, "allow_anonymous false", f"password_file {passwords}", f"acl_file {ACL}", *logging)
    site.url = site.url.replace("//", "//workstation@")
    workstation, sensors, assistant = (
        live.listen(username=user) for user in ("workstation", "sensors", "homeassistant")
    )
    assistant.connection.subscribe("homeassistant/#")
    trained = Bundle.read(home.bundle())
    first = recording_bundle(*trained.manifest.sensors, step=trained.manifest.step)
    site.start(first, "--set", f"broker.username={GATEWAY}", "--set", "clock=data", gateway=GATEWAY)

    site.kith("deploy", home.bundle())
    history = home.history(home.later, trained)
    readings = history.between(history.start, history.start + round(120e6 * trained.manifest.step)).readings
    quiet = next(index for index, sensor in enumerate(history.sensors) if sensor.max_age)
    readings = readings[(readings.sensor != quiet) | (np.arange(len(readings)) < len(readings) / 2)]
    for time, sensor, value in zip(readings.time.tolist(), readings.sensor, readings.value.tolist(), strict=True):
        sensors.send(history.sensors[sensor].name, value if value == value else None, time)
    for topic in (*(f"{task}/#" for task in TASKS), "alerts", "alerts/+", "problems"):
        assistant.wait(f"kith/{GATEWAY}/{topic}")
    assistant.wait("homeassistant/device/+/config")
    assistant.publish(f"kith/{GATEWAY}/command/ack", '{"alert": "all"}')
    assert assistant.wait(f"kith/{GATEWAY}/reply/ack")["ok"]
    site.kith("pull", "-o", tmp_path / "pulled.csv")
    site.kith("keys", "publish")
    site.kith("rollback")
    assert all("ACL" not in text for text in site.status(GATEWAY)["problems"])
    assert "Denied" not in log.read_text()

    assert sensors.heard("kith/#") == []
    sensors.publish(f"kith/{GATEWAY}/command/ack", "{}")
    assistant.publish(f"kith/{GATEWAY}/update/release", "{}")
    live.listen(username=GATEWAY).publish("kith/attic/status", "{}")
    wait_for(lambda: log.read_text().count("Denied PUBLISH") == 3, "the broker's refusals")
    assert workstation.heard("kith/attic/status") == []
