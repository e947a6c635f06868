"""The commands of the care walk-through, taken from its page, against mosquitto, a real agent and a simulated home."""

import re
import shlex
import time
from pathlib import Path

from edge_runtime.times import DAY, HOUR, SECOND, iso
from tests.support.commands import kith
from tests.support.live import needs_mosquitto
from tests.support.paths import ROOT
from tests.support.resident import lived
from tests.support.wire import encoded, expose, zigbee_device

DEVICES = {
    "hall/door": ("Front door", "contact"),
    **{
        f"{room}/motion": (f"{room.title()} motion", "occupancy")
        for room in ("bedroom", "bathroom", "kitchen", "living", "hall")
    },
}
QUICKER = {
    "init": ["--seconds", 2, "--set", "site.timezone=UTC"],
    "train": ["--no-report", "--set", "activity.steps=10"],
}


def export(history, path):
    """As Home Assistant's history page downloads it."""
    entities = ["binary_sensor.{}_{}".format(*DEVICES[each.name]).lower().replace(" ", "_") for each in history.sensors]
    readings = zip(history.readings.sensor, history.readings.value, history.readings.time.tolist(), strict=True)
    rows = [f"{entities[sensor]},{'on' if value else 'off'},{iso(instant)}" for sensor, value, instant in readings]
    path.write_text("\n".join(["entity_id,state,last_changed", *rows]))


@needs_mosquitto
def test_from_an_export_and_a_broker_to_an_alert(live, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    today = int(time.time()) * SECOND // DAY * DAY
    export(lived(days=7, start=today - 9 * DAY)[0], Path("history.csv"))
    listener = live.listen()
    on_and_off = {
        "contact": {"value_on": False, "value_off": True},
        "occupancy": {"value_on": True, "value_off": False},
    }
    devices = [zigbee_device(name, expose(key, "binary", **on_and_off[key])) for name, key in DEVICES.values()]
    listener.publish("zigbee2mqtt/bridge/devices", encoded(devices), 1, True)
    listener.connection.flush()

    page = (ROOT / "docs/walk-through-care.md").read_text("utf-8")
    printed = ""
    for line in "".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL)).splitlines():
        words = shlex.split(line.replace("$KITH_BROKER", live.broker.url))
        if words[0] == "kith-agent":
            live.agent(*words[2:], "--set", "clock=data", gateway="mum")
            for hours, device, key, value in (
                (13, "Bathroom motion", "occupancy", True),
                (15, "Front door", "contact", None),
            ):
                stamp = iso(today - DAY + hours * HOUR)
                listener.publish(f"zigbee2mqtt/{device}", encoded({key: value, "last_seen": stamp}))
            listener.wait("kith/mum/alerts", lambda alert: alert["source"] == "care")
        else:
            result = kith(*words[1:], *QUICKER.get(words[1], ()))
            printed += result.stdout + result.stderr
    for wanted in (
        "in the hall: Front door/contact (front_door contact), Hall motion/occupancy (motion)",
        "by day after no movement for 45 minutes in the bathroom",
        "No movement since 13:00 in the bathroom",
    ):
        assert wanted in printed, printed
