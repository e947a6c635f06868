"""Settings for a site that was set up with the commands, with a real broker and a real agent."""

import json
import time

import pytest

from edge_runtime.mqtt.broker import BrokerSettings
from edge_runtime.times import HOUR
from tests.support.commands import kith
from tests.support.live import needs_mosquitto, wait_for
from tests.support.owner import Owner, Refused
from training.remote.new_devices import list_devices

SITE_TOML = """\
# My home
[sensors."freezer/temperature"]
kind = "measurement"
high = -12  # the ice cream
source = { topic = "zigbee2mqtt/freezer", field = "temperature", time = "time" }

# It drips in spring.
[sensors."cellar/water"]
kind = "state"
"""
FREEZER = "freezer/temperature"


@needs_mosquitto
def test_edits_are_tried_on_the_recording_and_reach_a_gateway_that_was_away(live, keys, tmp_path):
    config = tmp_path / "site.toml"
    config.write_text(SITE_TOML)
    kith("train", "--config", config, "-o", tmp_path / "site.kith")
    words = tmp_path / "site.kith", "--trust", keys.folder / "trust.json", "--set", "clock=data"
    agent = live.agent(*words)
    start = time.time_ns() // 1000 - 30 * HOUR
    for hour, value in enumerate([-19, -19, -10, -19, -19, -19, -16, -19, -19, -19, -5]):
        live.listener.publish(
            "zigbee2mqtt/freezer", json.dumps({"temperature": value, "time": (start + hour * HOUR) // 10**6})
        )
    live.listener.wait("kith/gw/alerts", lambda alert: "-5" in alert["message"])

    with Owner(tmp_path, BrokerSettings(url=live.broker.url), keys) as owner:
        assert owner.get("reached") == "finished"

        def form(**keys):
            return {"version": owner.get("settings")["version"], "gateway": "gw", "sensors": {FREEZER: keys}}

        replayed = owner.run("previewing", **form(high=-17))["replayed"]
        assert (replayed["source"], replayed["before"], replayed["after"]) == ("recording", 2, 3)
        assert [alert["fate"] for alert in replayed["alerts"]] == ["new", "same", "same"]

        with pytest.raises(Refused, match="`low` is above `high`"):
            owner.run("deploying", **form(low=0))
        outdated = form(high=-17)
        config.write_text(by_hand := SITE_TOML + "# The pump is new.\n")
        with pytest.raises(Refused, match="was changed after"):
            owner.run("deploying", **outdated)
        assert config.read_text() == by_hand

        def is_noticed():
            list_devices(owner.server.site.gateways, "gw", listen=True)
            live.listener.publish("zigbee2mqtt/attic", '{"temperature": 11.5}')
            return any(device["messages"] > 2 for device in owner.get("devices?name=gw"))

        wait_for(is_noticed, "the new device")
        owner.post("devices", gateway="gw", topic="zigbee2mqtt/attic", accepted=True)
        assert owner.get("devices?name=gw") == []
        assert "attic/temperature: added" in owner.get("settings")["undeployed"][0]

        agent.stop()
        assert owner.run("deploying", **form(high=-17, low=-30))["state"] == "queued"
        assert "high = -17  # the ice cream\n" in config.read_text()
        assert '# It drips in spring.\n[sensors."cellar/water"]' in config.read_text()
        live.agent(*words)
        wait_for(lambda: owner.get("settings")["undeployed"] == [], "the amended bundle")
