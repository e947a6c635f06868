"""A simulated Zigbee2MQTT bridge gains, renames and loses devices, on a real broker."""

import json

from edge_runtime.bundle.bundle import Bundle
from tests.support.commands import kith
from tests.support.live import needs_mosquitto, wait_for
from tests.support.rounds import RetrainedSite
from tests.support.wire import expose, zigbee_device
from training.remote.new_devices import list_devices
from training.retrain.accepted_devices import early_readings
from training.retrain.folder import RoundFolder

SITE_TOML = """\
# My home
[sensors."freezer/temperature"]
high = -12  # the ice cream
source = { topic = "zigbee2mqtt/freezer", field = "temperature", availability = ["zigbee2mqtt/freezer/availability"] }
"""


@needs_mosquitto
def test_the_next_round_takes_in_the_devices_that_the_owner_accepts(live, keys):
    site = RetrainedSite(live, keys, SITE_TOML)
    kith("train", "--config", site.config, "-o", live.folder / "site.kith")
    words = live.folder / "site.kith", "--trust", keys.folder / "trust.json"
    agent = live.agent(*words)
    publish = live.listener.publish

    def pair(*names):
        exposes = [expose("temperature", unit="°C")]
        listed = [zigbee_device(name, *exposes) | {"ieee_address": f"0x{number}"} for number, name in enumerate(names)]
        publish("zigbee2mqtt/bridge/devices", json.dumps(listed), retain=True)

    def devices():
        with site.gateways() as gateways:
            return {each.topic.removeprefix("zigbee2mqtt/"): each for each in list_devices(gateways, "gw").devices}

    def noticed(topic, payload):
        publish(f"zigbee2mqtt/{topic}", payload)
        return getattr(devices().get(topic), "messages", 0) > 2

    pair("freezer")
    assert "no new device" in kith("devices", *site.remote, "--listen", "0.1").stderr
    wait_for(lambda: noticed("toy", '{"temperature": 1}'))
    pair("chest", "cellar")
    wait_for(lambda: noticed("cellar", '{"temperature": 11.5, "linkquality": 80}'))
    assert {name: each.replaces for name, each in devices().items()} == {
        "toy": "",
        "chest": "zigbee2mqtt/freezer",
        "cellar": "",
    }
    live.listener.wait("kith/gw/status", lambda status: len(status["new_devices"]) == 3)
    assert "zigbee2mqtt/cellar" in kith("status", "--broker", live.broker.url).stdout

    agent.stop()
    live.agent(*words)
    assert "zigbee2mqtt/chest" in kith("devices", *site.remote).stdout
    accept = "devices", *site.remote, "--config", site.config, "--accept"
    assert "no new device" in kith(*accept, "zigbee2mqtt/cellar", "--accept", "attic", exits=2).stderr
    assert site.config.read_text() == SITE_TOML
    kith(*accept, "zigbee2mqtt/cellar", "--accept", "zigbee2mqtt/chest", "--decline", "zigbee2mqtt/toy")
    assert "already in" in kith(*accept, "zigbee2mqtt/cellar").stdout
    assert "high = -12  # the ice cream" in site.config.read_text("utf-8")

    ended = site.round()
    assert ended["outcome"] == "amended"
    freezer, cellar = Bundle.read(site.folder / "bundles" / f"{ended['bundle']}.kith").manifest.sensors
    assert (cellar.name, cellar.unit) == ("cellar/temperature", "°C")
    assert freezer.source.availability == ("zigbee2mqtt/chest/availability",)
    assert 11.5 in [
        value for each in early_readings(RoundFolder(site.folder.parent, "gw")) for value in each.readings.value
    ]
    publish("zigbee2mqtt/toy", '{"temperature": 1}')
    publish("zigbee2mqtt/chest", '{"temperature": 4}', retain=True)
    live.listener.wait("kith/gw/alerts", lambda alert: alert["sensors"] == ["freezer/temperature"])
    assert site.status["new_devices"] == []
