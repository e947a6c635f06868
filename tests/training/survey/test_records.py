"""JSON of no known convention: the survey writes each source, and the gateway's decoder must then read it rightly."""

import uuid

import pytest

from edge_runtime.errors import KithError
from edge_runtime.times import SECOND
from tests.support.wire import NOW
from tests.training.survey.surveying import messages, sensors, wire
from training.config.site import Site
from training.survey.capture import read_messages

EPOCH = NOW // SECOND


def on_topic(*payloads):
    return sensors(*(("plant/data", payload) for payload in payloads))


def in_turns(rounds, *shapes):
    """Each shape is a function of a small drift."""
    return [shape(turn / 10) for turn in range(rounds) for shape in shapes]


@pytest.mark.parametrize(
    ("key", "names", "rounds"),
    [
        ("serialNumber", ("QX-70", "QX-71"), 1),
        ("device_id", (7, 8), 1),
        ("id", ("north", "south"), 1),
        ("id", (7, 8), 2),
        ("room", ("hall", "attic"), 1),
        ("messstelle", ("Vorlauf", "Rücklauf"), 4),
    ],
)
def test_senders_on_one_topic_are_told_apart(key, names, rounds):
    cold, hot = names
    found = on_topic(*in_turns(rounds, lambda d: {key: cold, "temp": 4 + d}, lambda d: {key: hot, "temp": 60 + d}))
    assert set(found) == {f"plant/{cold}/temp", f"plant/{hot}/temp"}
    assert wire(found).values("plant/data", {key: hot, "temp": 61}) == {f"plant/{hot}/temp": 61}


def test_senders_are_matched_by_their_number_and_called_by_their_name():
    found = on_topic({"idx": 31, "name": "Cellar", "svalue1": "9.0"}, {"idx": 32, "name": "Boiler", "svalue1": "60.0"})
    assert {name: each.source.match for name, each in found.items()} == {
        "plant/Cellar/svalue1": {"idx": 31},
        "plant/Boiler/svalue1": {"idx": 32},
    }


def test_a_device_and_a_quantity_may_both_be_fields():
    shapes = [
        lambda d, device=device, kind=kind, level=level: {"meta": {"node": device}, "type": kind, "value": level + d}
        for device, kind, level in [("a", "temp", 20), ("a", "rh", 50), ("b", "temp", 5), ("b", "rh", 80)]
    ]
    assert set(on_topic(*in_turns(4, *shapes))) == {"plant/a/temp", "plant/a/rh", "plant/b/temp", "plant/b/rh"}


def test_a_sender_that_was_not_heard_never_joins_the_one_that_was():
    found = on_topic({"serial": "A1", "temp": 4.5})
    assert wire(found).values("plant/data", {"serial": "A1", "temp": 5}) == {"plant/temp": 5}
    assert wire(found).values("plant/data", {"serial": "B2", "temp": 60}) == {}
    assert sensors(("ble/A4C1", {"mac": "a4:c1", "temp": 4.5}))["ble/A4C1/temp"].source.match == {}


def test_a_mode_or_a_message_s_own_id_names_no_sender():
    modes = [{"mode": "busy" if n // 5 % 2 else "idle", "power": 900 * (n // 5 % 2) + n} for n in range(20)]
    assert set(on_topic(*modes)) == {"plant/mode", "plant/power"}
    assert set(on_topic(*({"id": str(uuid.UUID(int=n)), "value": 2.5} for n in range(3)))) == {"plant/value"}
    (counted,) = on_topic(*({"id": n, "seq": n, "temp": 2.5} for n in range(3))).values()
    assert "new in every message" in counted.doubts[0]


def test_senders_that_nothing_tells_apart_are_marked():
    (found,) = on_topic(*in_turns(5, lambda d: 4 + d, lambda d: 60 + d)).values()
    assert "several senders" in found.doubts[0]
    assert not on_topic(*[0, 1] * 9)["plant"].doubts


def test_a_configured_source_that_would_mix_senders_is_refused():
    site = Site.from_table({"sensors": {"mine": {"source": {"topic": "t", "field": "temp"}}}})
    one, two = ("t", {"sn": "A", "temp": 4}), ("t", {"sn": "B", "temp": 60})
    assert [sensor.name for sensor in read_messages(messages([one]), site.sensors).history.sensors] == ["mine"]
    with pytest.raises(KithError, match=r"2 senders share the topic 't'.*match = { 'sn' = 'A' }"):
        read_messages(messages([one, two]), site.sensors)


EARLIER, LATER = (EPOCH - 30) * 1000, (EPOCH - 10) * 1000
BATCHES = {
    "plant/Kiln/temp": {"Kiln": [{"ts": EARLIER, "values": {"temp": 46}}, {"ts": LATER, "values": {"temp": 47}}]},
    "plant/temp": [{"measured_at": EARLIER, "temp": 46}, {"measured_at": LATER, "temp": 47}],
    "plant/level": {"data": {"level": [{"ts": EARLIER, "value": "46"}, {"ts": LATER, "value": "47"}]}},
    "plant/flow/1": {"flow": [[EARLIER, 46], [LATER, 47]]},
}


@pytest.mark.parametrize("name", BATCHES)
def test_a_list_of_timed_samples_is_one_sensor(name):
    readings = wire(on_topic(BATCHES[name])).send("plant/data", BATCHES[name])
    assert [reading[:3] for reading in readings] == [(name, 46, -30), (name, 47, -10)]


def test_a_list_s_records_take_their_sender_and_time_from_the_message():
    def batch(device, level):
        return {"deviceId": device, "time": EPOCH - 5, "values": [{"name": "level", "value": level}]}

    found = on_topic(batch("a", 1.5), batch("b", 7.5))
    assert wire(found).send("plant/data", batch("b", 8)) == [("plant/b/level", 8, -5, 0)]


def test_a_list_of_channels_is_read_by_position_and_one_beside_a_list_of_times_is_marked():
    assert set(on_topic({"phases": [{"v": 230}, {"v": 231}]})) == {"plant/phases/0/v", "plant/phases/1/v"}
    found = on_topic({"ts": [EARLIER, LATER], "temp": [46, 47]})
    assert all("list of times" in each.doubts[0] for each in found.values())
    assert set(found) == {"plant/temp/0", "plant/temp/1"}


@pytest.mark.parametrize(
    ("topic", "shape"),
    [
        ("tele/shed/SENSOR", lambda value, unit: {"AM2301": {"Temperature": value}, "TempUnit": unit}),
        ("tele/shed/SENSOR", lambda value, unit: {"AM2301": {"DewPoint": value}, "TempUnit": unit}),
        ("shed/air", lambda value, unit: {"value": value, "unit": f"°{unit}"}),
        ("shed/air", lambda value, unit: {"temp": value, "temp_unit": f"deg{unit}", "rssi": -60}),
        ("shed/air", lambda value, unit: [{"n": "air", "v": value, "u": {"C": "Cel", "F": "degF"}[unit]}]),
    ],
)
def test_a_stated_unit_is_followed_live(topic, shape):
    found = sensors((topic, shape(19.5, "C")))
    gateway = wire(found)
    assert [each.unit for each in found.values()] == ["°C"]
    for value, unit, celsius in [(68, "F", 20), (21, "C", 21)]:
        assert list(gateway.values(topic, shape(value, unit)).values()) == [celsius]


def test_values_in_units_of_two_quantities_are_two_sensors():
    assert set(on_topic({"value": 0.3, "unit": "m³"}, {"value": 3.5, "unit": "kWh"})) == {"plant/m³", "plant/kWh"}


@pytest.mark.parametrize(
    ("key", "good", "bad"),
    [("quality", "GOOD", "Bad_NotConnected"), ("q", 192, 0), ("valid", True, False), ("status", "{ok}", "{fault}")],
)
def test_a_value_of_bad_quality_is_missing(key, good, bad):
    gateway = wire(on_topic({"temp": 20.5, key: good}))
    assert gateway.values("plant/data", {"temp": 21, key: good}) == {"plant/temp": 21}
    assert gateway.values("plant/data", {"temp": -58, key: bad}) == {"plant/temp": None}


def test_an_alarm_or_a_machine_s_status_hides_no_reading():
    alone = wire(on_topic({"temp": 20.5, "status": "ok"}))
    assert alone.values("plant/data", {"temp": 95, "status": "alarm"}) == {"plant/temp": 95}
    machine = wire(on_topic({"temp": 20.5, "flow": 3.5, "status": "ok"}))
    assert machine.values("plant/data", {"temp": 95, "status": "fault"})["plant/temp"] == 95


def test_a_message_counter_and_a_time_under_odd_names_are_marked():
    found = on_topic(*({"n": 40 + n, "made": EPOCH + 60 * n, "temp": 2.5} for n in range(6)))
    assert [name for name, each in found.items() if each.doubts] == ["plant/made", "plant/n"]
