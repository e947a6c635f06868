import json

import pytest
from click.testing import CliRunner

from edge_runtime.agent.cli import kith_agent
from edge_runtime.agent.config import GatewayConfig, HomeAssistantSettings
from edge_runtime.agent.home_assistant.entities import MOST_BYTES, Entities, discovery_message
from edge_runtime.bundle.alert_settings import AlertSettings, Rule
from edge_runtime.bundle.bundle import Bundle
from edge_runtime.data.sensors import Sensor
from edge_runtime.engine.engine import Engine
from tests.support.live import needs_mosquitto, wait_for
from tests.support.sites import recording_bundle, saved

CONFIG = "homeassistant/device/kithwatch_gw/config"


def components(engine, **config):
    return Entities(GatewayConfig(gateway="gw", **config), engine).components


@pytest.fixture(scope="module")
def engine(home):
    return Engine(Bundle.from_bytes(home.bundle().read_bytes()))


def test_every_task_has_entities_and_those_of_single_sensors_start_disabled(engine):
    found = components(engine)
    read = {entity.get("state_topic", "///").split("/")[2] for entity in found.values()}
    assert read >= {"anomaly", "faults", "fill", "forecast", "activity", "care", "alerts", "problems"}
    assert len({entity["unique_id"] for entity in found.values()}) == len(found)
    assert sum(entity.get("enabled_by_default", True) for entity in found.values()) < 30 < len(found)
    chosen = components(engine, home_assistant=HomeAssistantSettings(sensors=("freezer/temperature",)))
    assert all(entity.get("enabled_by_default", True) for entity in chosen.values())
    assert sum("freezer" in key for key in chosen) == 3


def test_only_commands_that_are_open_get_controls(engine, tmp_path):
    def controls(*kinds):
        found = components(engine, open_commands=kinds, trust=tmp_path)
        return {key for key, entity in found.items() if "command_topic" in entity}

    assert controls() == set()
    assert controls("ack", "snooze") == {"acknowledge", "snooze", "end_snoozes"}
    assert controls("maintenance") == {"end_maintenance"}
    assert controls("teach", "approve") == {"normal", "current_activity", "model"}


def test_a_large_site_s_message_stays_within_a_broker_s_limit(engine, monkeypatch):
    sensors = tuple(Sensor(name=f"line {number}/température") for number in range(1000))
    large = Engine(recording_bundle(*sensors))
    monkeypatch.setattr(engine.tasks["faults"], "names", [sensor.name for sensor in sensors])
    large.tasks["faults"] = engine.tasks["faults"]
    entities = Entities(GatewayConfig(gateway="gw"), large)
    assert 0 < entities.left_out < 900
    assert len(discovery_message("gw", entities.components)) <= MOST_BYTES


@pytest.fixture
def listener(live):
    live.listen().connection.subscribe("homeassistant/device/#")
    return live.listener


@needs_mosquitto
def test_it_is_announced_again_after_a_birth_and_what_is_gone_is_removed(live, listener, tmp_path):
    rules = AlertSettings(rules=(Rule(name="r", task="activity", equals="x"),))
    agent = live.agent(saved(recording_bundle(Sensor(name="a"), alerts=rules), tmp_path / "1.kith"))
    assert listener.wait(CONFIG)["components"]["rule"]["device_class"] == "problem"
    listener.publish("homeassistant/status", "online")
    wait_for(lambda: len(listener.heard(CONFIG)) == 2)
    agent.stop()
    agent = live.agent(saved(recording_bundle(Sensor(name="a")), tmp_path / "2.kith"))
    assert [each["components"].get("rule") for each in listener.heard(CONFIG)[2:]] == [
        {"platform": "binary_sensor"},
        None,
    ]
    agent.stop()
    live.agent("--set", "home_assistant.enabled=false")
    assert listener.heard(CONFIG)[4:] == [""]


@needs_mosquitto
def test_problems_are_retained_and_uninstalling_clears_everything(live, listener, tmp_path):
    agent = live.agent(saved(recording_bundle(Sensor(name="a", max_age=1)), tmp_path / "1.kith"))
    listener.send("a", 1)
    problems = listener.wait("kith/gw/problems", lambda listed: listed["any"])
    assert (problems["silent"], problems["anomaly"]) == (problems["any"], [])
    uninstall = "uninstall", "--broker", live.broker.url, "--gateway", "gw"
    assert "stop it first" in CliRunner().invoke(kith_agent, uninstall).stderr
    agent.stop()
    listener.publish("kith/gw2/status", json.dumps({}), 1, True)
    assert CliRunner().invoke(kith_agent, uninstall).exit_code == 0
    late = live.listen()
    late.connection.subscribe("homeassistant/#")
    late.publish("kith/end", "x")
    late.wait("kith/end")
    assert [message.topic for message in late.messages] == ["kith/gw2/status", "kith/end"]
