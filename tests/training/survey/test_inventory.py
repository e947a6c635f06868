import random
import tomllib

import pytest

from edge_runtime.payloads import sparkplug_schema as schema
from tests.support.wire import expose, session, sparkplug, zigbee_device
from tests.training.survey.surveying import messages, sensors, survey, wire
from training.config.site import Site
from training.discover.draft import Draft
from training.survey.capture import read_messages
from training.survey.inventory import DIAGNOSTIC

SWITCH = {"type": "switch", "features": [expose("state", "binary", 7, value_on="ON", value_off="OFF")]}
LOCK = {"type": "lock", "features": [expose("state", "binary", 7, value_on="LOCK", value_off="UNLOCK")]}
ZIGBEE = [
    (
        "z2m/bridge/devices",
        [
            {"friendly_name": "Coordinator", "definition": None},
            zigbee_device("Back door", expose("contact", "binary", value_on=False, value_off=True), expose("voltage")),
            zigbee_device("upstairs/Küche/motion", expose("occupancy", "binary"), expose("sensitivity", access=7)),
            zigbee_device("kitchen_kettle", SWITCH, expose("power", unit="W"), expose("energy", unit="kWh")),
            zigbee_device("button", expose("action", "enum", values=["single"], category="diagnostic")),
            zigbee_device("gate", LOCK),
            zigbee_device("old", expose("temperature")) | {"disabled": True},
        ],
    ),
    ("z2m/all lights", {"state": "ON"}),
    ("z2m/kitchen_kettle/set", {"state": "OFF"}),
]
ESPHOME = {
    "name": "Air",
    "~": "shed",
    "stat_t": "~/sensor/air/state",
    "avty_t": "~/status",
    "dev_cla": "temperature",
    "unit_of_meas": "°C",
    "stat_cla": "measurement",
    "exp_aft": "600",
    "dev": {"name": "Shed node", "sa": "Garden"},
}
DISCOVERY = [
    ("homeassistant/sensor/shed/air/config", ESPHOME),
    ("homeassistant/sensor/shed/rssi/config", ESPHOME | {"name": "Radio", "stat_t": "~/r", "ent_cat": "diagnostic"}),
    (
        "homeassistant/device/meter/config",
        {
            "dev": {"name": "Meter"},
            "state_topic": "meter/json",
            "cmps": {
                "a": {
                    "p": "sensor",
                    "name": "Used",
                    "stat_cla": "total",
                    "val_tpl": "{{ value_json['a.b'][0] | float / 1000 }}",
                },
                "b": {
                    "p": "binary_sensor",
                    "name": "Flap",
                    "pl_on": 22,
                    "pl_off": 23,
                    "val_tpl": "{{value_json.flap}}",
                },
                "c": {"p": "sensor", "name": "Odd", "val_tpl": "{{ value_json.x ** 2 }}"},
                "d": {"p": "sensor", "name": "Sum", "val_tpl": "{{ value_json.x + value_json.y }}"},
                "e": {"p": "sensor", "name": "Ours", "state_topic": "kith/gw/anomaly"},
            },
        },
    ),
]
TASMOTA = [
    ("tasmota/discovery/AA/config", {"dn": "Washer", "t": "plug_AA", "ft": "%topic%/%prefix%/", "rl": [1, 0]}),
    ("tasmota/discovery/AA/sensors", {"sn": {"Time": "2026-03-10T12:00:00", "ENERGY": {"Power": 3, "Yesterday": 1}}}),
]
STATESTREAM = [
    ("home/sensor/study_temperature/state", "20.4"),
    ("home/sensor/study_temperature/unit_of_measurement", '"\\u00b0C"'),
    ("home/sensor/study_temperature/last_changed", "2026-03-10T11:00:00+00:00"),
    ("home/binary_sensor/back_door_contact/state", "on"),
    ("home/binary_sensor/kithwatch_gw_problem/state", "off"),
    ("home/automation/wake/state", "on"),
]
_UNIT = {"keys": ["engUnit"], "values": [{"type": schema.STRING, "string_value": "bar"}]}
_TAGS = [
    {"name": "Outlet/Pressure", "datatype": schema.FLOAT, "float_value": 2, "properties": _UNIT},
    {"name": "Properties/Hardware", "datatype": schema.STRING, "string_value": "x"},
    {"name": "Curve", "datatype": 16},
]
PLANT = [
    ("spBv1.0/P/NBIRTH/North", sparkplug(session(0))),
    ("spBv1.0/P/DBIRTH/North/Pump", sparkplug(*_TAGS)),
    ("spBv1.0/P/DBIRTH/South/Pump", sparkplug(*_TAGS)),
    ("spBv1.0/P/DDATA/East/Pump", sparkplug({"alias": 1, "float_value": 1})),
]


def test_zigbee_devices_are_known_before_they_report():
    found = sensors(*ZIGBEE)
    assert {name: (each.kind, each.unit, each.place) for name, each in found.items()} == {
        "Back door/contact": ("state", "", "Back door"),
        "button/action": ("event", "", "button"),
        "gate/state": ("state", "", "gate"),
        "kitchen_kettle/energy": ("counter", "kWh", "kitchen"),
        "kitchen_kettle/power": ("measurement", "W", "kitchen"),
        "kitchen_kettle/state": ("state", "", "kitchen"),
        "upstairs/Küche/motion/occupancy": ("state", "", "upstairs/Küche"),
    }
    assert wire(found).values("z2m/Back door", {"contact": False}) == {"Back door/contact": 1}
    assert wire(found).values("z2m/gate", {"state": "UNLOCK"}) == {"gate/state": 1}
    assert len(wire(found).values("z2m/bridge/state", {"state": "offline"})) == len(found)
    assert "Back door/linkquality" in survey(*ZIGBEE).left_out[DIAGNOSTIC]


def test_zigbee_in_attribute_mode():
    found = sensors(*ZIGBEE, ("z2m/bridge/info", {"config": {"advanced": {"output": "attribute"}}}))
    assert wire(found).values("z2m/Back door/contact", "true") == {"Back door/contact": 0}


def test_discovery_configs_are_followed_without_running_their_templates():
    found = sensors(*DISCOVERY)
    assert list(found) == ["Meter/Flap", "Meter/Odd", "Meter/Used", "Shed node/Air"]
    air = found["Shed node/Air"]
    assert (air.unit, air.place, air.max_age, air.entity) == ("°C", "Garden", 600, "sensor.shed_node_air")
    assert wire(found).values("shed/status", "offline") == {"Shed node/Air": None}
    assert wire(found).values("meter/json", {"a.b": [1500], "flap": 23}) == {"Meter/Used": 1.5, "Meter/Flap": 0}
    assert [name for name, each in found.items() if each.doubts] == ["Meter/Odd"]
    assert survey(*DISCOVERY).left_out["a template too involved to follow"] == ["Meter Sum"]


def test_tasmota_is_known_from_its_announcement():
    found = sensors(*TASMOTA)
    assert {name: each.source.topic for name, each in found.items()} == {
        "Washer/ENERGY/Power": "plug_AA/tele/SENSOR",
        "Washer/relay": "plug_AA/stat/POWER",
    }
    assert len(wire(found).values("plug_AA/tele/LWT", "Offline")) == 2


def test_statestream_adds_only_what_is_not_heard_directly_and_never_our_own_entities():
    found = sensors(*ZIGBEE, *STATESTREAM)
    assert [name for name in found if "." in name] == ["sensor.study_temperature"]
    assert found["sensor.study_temperature"].unit == "°C"


def test_sparkplug_devices_of_one_name_are_told_apart_and_an_unborn_node_is_named():
    result = survey(*PLANT)
    assert [(each.name, each.unit) for each in result.found] == [
        ("P/North/Pump/Outlet/Pressure", "bar"),
        ("P/South/Pump/Outlet/Pressure", "bar"),
    ]
    assert "P/East" in result.notes[0]


def test_a_machine_s_status_is_a_sensor_and_a_device_s_status_is_its_availability():
    found = sensors(("mill/status", "online"), ("mill/belt/status", "ON"), ("mill/belt/set", "OFF"), ("kith/gw/x", "1"))
    assert {name: each.source.availability for name, each in found.items()} == {"mill/belt/status": ("mill/status",)}


def test_diagnostics_are_told_from_sensors_with_like_names():
    kept = ["battery_power", "cycleTime", "FlowSignal", "mac_mini_power"]
    noise = ["battery", "WiFi Signal", "signal_strength", "ip", "StartTime", "linkquality"]
    assert list(sensors(("a", dict.fromkeys(kept + noise, 5)))) == [f"a/{key}" for key in kept]


def test_a_capture_keeps_configured_names_and_counts_what_it_drops():
    site = Site.from_table({"sensors": {"mine": {"source": {"topic": "a/b", "scale": 2}}}})
    capture = read_messages(
        messages([("a/b", "2"), ("a/c", "3"), ("a/c", "4"), ("a/c", "oops"), ("x/set", "1")]), site.sensors
    )
    assert [sensor.name for sensor in capture.history.sensors] == ["mine", "a/c"]
    assert capture.history.readings.value[:3].tolist() == [4, 3, 4]
    assert sorted(capture.dropped.values()) == [1, 1]


def as_site(result):
    return Site.from_table(tomllib.loads(Draft({"timezone": "UTC"}, survey=result).text()))


@pytest.mark.parametrize("text", ['a"]\n[site]\nname = "x', "back\\slash.dot", "\x7f\u202e\U0001f600", "'''#"])
def test_text_from_the_broker_stays_text_in_the_draft(text):
    result = survey(("dev", {text: 2.5, "mode": text}), ("tags", [{"id": text, "v": 7}]))
    site = as_site(result)
    assert site.general.name == "site"
    assert [given.source for given in site.sensors.values()] == [found.source for found in result.found]
    assert 2.5 in wire({each.name: each for each in result.found}).values("dev", {text: 2.5}).values()


def damaged(node, chance):
    if chance.random() < 0.04:
        return chance.choice(
            [None, "", "#", "kith/x", "~", "\0", -1, 1e308, True, [], {}, [[1]], {"a": None}, "é" * 70]
        )
    if isinstance(node, dict):
        return {key: damaged(value, chance) for key, value in node.items() if chance.random() > 0.02}
    return [damaged(each, chance) for each in node] if isinstance(node, list) else node


OTHERS = [
    (
        "s/events/rpc",
        {"params": {"ts": 1773140400, "switch:0": {"apower": 1}, "events": [{"component": "i", "event": "push"}]}},
    ),
    ("shellies/a/relay/0", "on"),
    ("tele/a/STATE", {"POWER": "ON"}),
    ("zwave/a/b/endpoint_0/c", {"time": 1773140400000, "value": 1, "unit": "W"}),
    ("radio", {"time": "1773140400", "model": "M", "id": 1, "humidity": 3}),
    ("t", {"metrics": [{"name": "m", "tags": {"a": "b"}, "fields": {"f": 1}, "timestamp": 1773140400}]}),
    ("senml", [{"bn": "a:", "n": "b", "v": 1, "u": "Cel"}]),
    ("v3/a/devices/b/up", {"end_device_ids": {"device_id": "b"}, "uplink_message": {"decoded_payload": {"t": 2}}}),
]


def fuzz(rounds, seed):
    chance, drafted = random.Random(seed), 0
    for _ in range(rounds):
        pairs = [
            (topic, damaged(payload, chance))
            for topic, payload in [*ZIGBEE, *DISCOVERY, *TASMOTA, *STATESTREAM, *OTHERS]
        ]
        drafted += len(as_site(survey(*pairs)).sensors)
        read_messages(messages(pairs))
    return drafted


def test_damaged_announcements_still_give_a_valid_draft():
    assert fuzz(100, seed=0) > 1000
