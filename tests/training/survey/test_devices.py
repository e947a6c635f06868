"""What each maker's own source or documentation says of its devices."""

import pytest

from edge_runtime.payloads import sparkplug_schema as schema
from tests.support.wire import expose, sparkplug, zigbee_device
from tests.training.survey.surveying import sensors, survey, wire
from training.survey.inventory import DIAGNOSTIC

LOCK = {"type": "lock", "features": [expose("state", "binary", 7, value_on="LOCK", value_off="UNLOCK")]}
LOCK_ENTITY = {"name": "gate", "stat_t": "gate", "val_tpl": "{{ value_json.state }}"}


@pytest.mark.parametrize(
    ("announcement", "topic", "locked", "unlocked"),
    [
        (("zigbee2mqtt/bridge/devices", [zigbee_device("gate", LOCK)]), "zigbee2mqtt/gate", "LOCK", "UNLOCK"),
        (("zigbee2mqtt/gate", {"state": "LOCK"}), "zigbee2mqtt/gate", "LOCK", "UNLOCK"),
        (("ha/lock/gate/config", LOCK_ENTITY | {"stat_locked": 255, "stat_unlocked": 0}), "gate", 255, 0),
    ],
)
def test_a_lock_reads_as_in_its_home_assistant_history(announcement, topic, locked, unlocked):
    gateway = wire(sensors(announcement))
    assert [list(gateway.values(topic, {"state": word}).values()) for word in (locked, unlocked)] == [[0], [1]]


@pytest.mark.parametrize(
    ("config", "max_age"),
    [
        ({"availability": {"enabled": False}}, 25 * 3600),
        ({"availability": {"enabled": True}}, None),
        ({"availability": {"enabled": False}, "devices": {"0x1": {"friendly_name": "door", "availability": {}}}}, None),
        ({"availability": True}, None),
        ({}, 25 * 3600),
    ],
)
def test_a_zigbee_battery_device_goes_silent_where_availability_is_off(config, max_age):
    devices = [zigbee_device("door", expose("contact", "binary"))]
    result = survey(("zigbee2mqtt/bridge/devices", devices), ("zigbee2mqtt/bridge/info", {"config": config}))
    assert [found.max_age for found in result.found] == [max_age]
    assert ["turn on Availability" in note for note in result.notes] == [True] * bool(max_age)


@pytest.mark.parametrize("node", ["Cellar/back_door", "back_door", "40", "Cellar/40"])
@pytest.mark.parametrize(
    ("notification", "settings", "codes"),
    [("113/0", "112/0", "99/0"), ("notification/endpoint_0", "configuration/endpoint_0", "user_code/endpoint_0")],
)
def test_z_wave_js_ui(node, notification, settings, codes):
    door = f"zwave/{node}/{notification}/Access_Control/Door_state"
    others = [f"zwave/{node}/{settings}/40/1", f"zwave/{node}/{codes}/userCode/1"]
    result = survey(*((topic, {"time": 1773140400000, "value": 23}) for topic in (door, f"{door}_simple", *others)))
    (found,) = result.found
    assert (found.name, found.place) == (f"{node}/Access_Control/Door_state_simple", node.partition("/")[0])
    gateway = wire({found.name: found})
    assert [gateway.values(f"{door}_simple", {"value": code})[found.name] for code in (22, 23)] == [1, 0]
    assert gateway.values(f"zwave/{node}/status", {"value": False, "status": "Dead"}) == {found.name: None}
    assert len(result.left_out[DIAGNOSTIC]) == 2  # a door's PIN is not even listed


def test_a_z_wave_value_and_its_discovery_config_are_one_sensor():
    topic = "zwave/Hall/lock/98/0/currentMode"
    assert wire(sensors((topic, {"value": 255}))).values(topic, {"value": 255}) == {"Hall/lock/currentMode": 0}
    config = {"name": "Lock", "stat_t": topic, "val_tpl": "{{ value_json.value }}"}
    assert list(sensors((topic, {"value": 255}), ("ha/lock/a/config", config))) == ["Lock"]


def test_a_shelly_that_sleeps_is_not_missing_while_it_does():
    woken = {"smoke:0": {"alarm": False, "mute": False}, "sys": {"wakeup_period": 86400}}
    found = sensors(
        ("smoke/events/rpc", {"params": woken}),
        ("flood/status/flood:0", {"id": 0, "alarm": False}),
        ("shellies/button/sensor/charger", "false"),
        ("shellies/button/input/0", "0"),
        ("plug/events/rpc", {"params": {"switch:0": {"apower": 3.5}}}),
    )
    assert [name for name, each in found.items() if each.source.availability] == ["plug/switch:0/apower"]
    assert found["smoke/smoke:0/alarm"].max_age == 2.5 * 86400


@pytest.mark.parametrize("heard", [("tele/pump/STATE", {"POWER": "ON"}), ("stat/pump/POWER", "ON")])
def test_a_tasmota_relay_is_known_before_it_is_switched(heard):
    gateway = wire(sensors(heard))
    assert gateway.values("tele/pump/STATE", {"Uptime": "0T01:00:00", "POWER": "ON"}) == {"pump/relay": 1}
    assert gateway.values("stat/pump/POWER", "OFF") == {"pump/relay": 0}


def test_a_birth_that_the_broker_kept_names_a_sparkplug_node_s_tags():
    birth = sparkplug({"name": "Flow", "alias": 1, "datatype": schema.FLOAT, "float_value": 2})
    data = sparkplug({"alias": 1, "float_value": 3})
    result = survey(
        ("$sparkplug/certificates/spBv1.0/P/DBIRTH/North/Pump", birth), ("spBv1.0/P/DDATA/North/Pump", data)
    )
    assert [(found.name, found.heard) for found in result.found] == [("Pump/Flow", [2, 3])]
    assert not result.notes
