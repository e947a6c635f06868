import gzip
import zlib

import pytest

from edge_runtime.data.readings import BACKLOG, REPORTED, RETAINED
from edge_runtime.data.sensors import Sensor
from edge_runtime.data.source import Source
from edge_runtime.payloads import sparkplug_schema as schema
from edge_runtime.payloads.decoder import PayloadError
from edge_runtime.payloads.sparkplug_node import rebirth_request
from tests.support.wire import NOW, Wire, sensor, session, sparkplug

NBIRTH, NDEATH = "spBv1.0/Plant/NBIRTH/Edge", "spBv1.0/Plant/NDEATH/Edge"
DBIRTH, DDATA, DDEATH = (f"spBv1.0/Plant/{verb}/Edge/Pump" for verb in ("DBIRTH", "DDATA", "DDEATH"))
NODE = ("Plant", "Edge")
KEPT = "$sparkplug/certificates/"


def pump():
    return Wire(sensor("x", DDATA, field="Motor/X"))


def born(datatype=schema.DOUBLE, **value):
    wire = pump()
    wire.send(NBIRTH, sparkplug(session(3), seq=0))
    wire.send(DBIRTH, sparkplug({"name": "Motor/X", "alias": 0, "datatype": datatype, **value}, seq=1))
    return wire


def quality(code):
    return {"keys": ["Quality"], "values": [{"type": schema.INT32, "int_value": code}]}


@pytest.mark.parametrize(
    ("datatype", "sent", "value"),
    [
        (schema.INT8, {"int_value": 251}, -5),
        (schema.INT16, {"int_value": 65531}, -5),
        (schema.INT16, {"int_value": 4294967291}, -5),
        (schema.INT64, {"long_value": 2**64 - 2}, -2),
        (schema.UINT32, {"int_value": 4000000001}, 4000000001),
        (schema.UINT32, {"long_value": 4000000000}, 4000000000),
        (schema.BOOLEAN, {"boolean_value": False}, 0),
        (schema.FLOAT, {"is_null": True}, None),
        (schema.FLOAT, {"float_value": 2.5, "properties": quality(192)}, 2.5),
        (schema.FLOAT, {"float_value": 2.5, "properties": quality(0)}, None),
        (schema.FLOAT, {"float_value": 2.5, "properties": quality(500)}, None),
    ],
)
def test_data_is_read_by_the_alias_and_type_of_its_birth(datatype, sent, value):
    assert born(datatype).send(DDATA, sparkplug({"alias": 0, **sent}, seq=2)) == [("x", value, 0, REPORTED)]


def test_a_birth_sets_the_state_now_however_long_ago_it_changed():
    metric = {"name": "Motor/X", "datatype": schema.DOUBLE, "double_value": 2, "timestamp": NOW // 1000 - 10**7}
    assert pump().send(DBIRTH, sparkplug(metric)) == [("x", 2, 0, RETAINED)]


def test_historical_data_is_a_backlog():
    metric = {"alias": 0, "double_value": 9, "is_historical": True, "timestamp": NOW // 1000 - 5000}
    assert born().send(DDATA, sparkplug(metric, seq=2)) == [("x", 9, -5, BACKLOG)]


def test_a_template_s_members_are_tags_and_its_definition_is_not():
    def motor(value, **more):
        members = [{"name": "X", "datatype": schema.INT16, "int_value": value}]
        return {"name": "Motor", "datatype": schema.TEMPLATE, "template_value": {"metrics": members, **more}}

    wire = pump()
    assert wire.values(DBIRTH, sparkplug(motor(1, is_definition=True), motor(2) | {"alias": 4})) == {"x": 2}
    change = {"alias": 4, "template_value": {"metrics": [{"name": "X", "int_value": 65535}]}}
    assert wire.values(DDATA, sparkplug(change)) == {"x": -1}


def test_a_late_subscriber_waits_for_a_birth():
    wire = pump()
    with pytest.raises(PayloadError, match="waiting for birth of the Sparkplug node Plant/Edge"):
        wire.send(DDATA, sparkplug({"alias": 0, "double_value": 1}, {"name": "Motor/X", "int_value": 65531}))
    assert wire.taken() == []
    assert wire.decoder.sparkplug.unreadable() == {NODE: ["x"]}
    wire.send(NBIRTH, sparkplug(session(0), seq=0))
    assert wire.decoder.sparkplug.unborn() == []


def test_a_value_from_before_a_restart_is_not_held_once_unreadable_data_has_come():
    wire = pump()
    wire.decoder.remember({}, [61.5], NOW)
    for expected in ([("x", None, 0, REPORTED)], []):
        with pytest.raises(PayloadError, match="waiting for birth"):
            wire.send(DDATA, sparkplug({"alias": 0, "double_value": 99}))
        assert wire.taken() == expected


def test_after_a_new_connection_names_are_read_and_aliases_are_not():
    wire = born(schema.INT16, int_value=1)
    wire.decoder.sparkplug.doubt_births()
    assert wire.decoder.sparkplug.unborn() == [NODE]
    assert wire.values(DDATA, sparkplug({"name": "Motor/X", "int_value": 65531}, seq=2)) == {"x": -5}
    with pytest.raises(PayloadError, match="waiting for birth"):
        wire.send(DDATA, sparkplug({"alias": 0, "int_value": 7}, seq=3))
    assert wire.taken() == [("x", None, 0, REPORTED)]


def test_births_that_the_broker_kept_give_aliases_but_no_values():
    wire = born(double_value=1)
    wire.decoder.sparkplug.doubt_births()
    moved = sparkplug({"name": "Motor/X", "alias": 5, "datatype": schema.INT16, "int_value": 9}, seq=1)
    assert wire.send(KEPT + DBIRTH, moved, retained=True) == []
    assert wire.send(KEPT + NBIRTH, sparkplug(session(4), seq=0), retained=True) == []
    assert wire.values(DDATA, sparkplug({"alias": 5, "int_value": 65531}, seq=2)) == {"x": -5}
    assert wire.decoder.sparkplug.unborn() == []
    assert wire.decoder.sparkplug.nodes[NODE].skipped  # so a rebirth is still asked for, where that is allowed
    assert wire.values(NDEATH, sparkplug(session(3))) == {}


def test_the_live_copy_of_a_birth_changes_nothing():
    wire = born(double_value=1)
    assert wire.send(KEPT + NBIRTH, sparkplug(session(3), seq=0)) == []
    assert wire.values(DDATA, sparkplug({"alias": 0, "double_value": 2}, seq=2)) == {"x": 2}
    assert not wire.decoder.sparkplug.nodes[NODE].skipped


def test_the_death_of_a_session_that_began_while_the_gateway_was_away_counts():
    wire = born(double_value=1)
    wire.decoder.sparkplug.doubt_births()
    assert wire.values(NDEATH, sparkplug(session(4))) == {"x": None}


def test_a_new_birth_forgets_the_old_aliases():
    wire = born()
    wire.send(NBIRTH, sparkplug(session(4), seq=0))
    assert wire.values(DBIRTH, sparkplug({"name": "Other", "alias": 0, "double_value": 1}, seq=1)) == {"x": None}
    assert wire.values(DDATA, sparkplug({"alias": 0, "double_value": 2}, seq=2)) == {}


def test_only_the_current_session_s_death_counts():
    wire = born(double_value=1)
    assert wire.values(NDEATH, sparkplug(session(2))) == {}
    assert wire.values(NDEATH, sparkplug(session(3))) == {"x": None}
    assert born(double_value=1).values(DDEATH, sparkplug(seq=2)) == {"x": None}


def test_the_sequence_wraps_and_a_gap_is_noticed():
    wire = born()
    for number in range(2, 300):
        wire.send("spBv1.0/Plant/DDATA/Edge/Fan", sparkplug(seq=number % 256))
    assert not wire.decoder.sparkplug.nodes[NODE].skipped
    assert wire.values(DDATA, sparkplug({"alias": 0, "double_value": 2}, seq=99)) == {"x": 2}
    assert wire.decoder.sparkplug.nodes[NODE].skipped


def test_a_new_bundle_keeps_the_births():
    new = pump()
    new.decoder.inherit(born().decoder)
    assert new.values(DDATA, sparkplug({"alias": 0, "double_value": 2}, seq=2)) == {"x": 2}


def test_commands_and_host_state_are_not_readings():
    wire = born()
    assert wire.decoder.subscriptions() == ["spBv1.0/Plant/+/Edge/#", KEPT + "spBv1.0/Plant/+/Edge/#"]
    assert wire.send("spBv1.0/Plant/DCMD/Edge/Pump", sparkplug({"alias": 0, "double_value": 2})) == []
    assert wire.send("spBv1.0/STATE/scada", {"online": True}) == []


@pytest.mark.parametrize(
    ("payload", "reason"),
    [(b"\x12\x00" * 200_001, "200,000 metrics"), (bytes(8 * 2**20 + 1), "limit is 8 MiB"), (b"\x12\x09", "cut short")],
    ids=["many", "large", "short"],
)
def test_what_is_past_the_limits_is_refused(payload, reason):
    with pytest.raises(PayloadError, match=reason):
        born().send(DDATA, payload)


def test_a_rebirth_request_on_the_wire():
    name = b"Node Control/Rebirth"
    metric = b"\x0a\x14" + name + b"\x18\x01" + b"\x20\x0b" + b"\x70\x01"  # name, time, Boolean, true
    assert rebirth_request(*NODE, 1000) == ("spBv1.0/Plant/NCMD/Edge", b"\x08\x01\x12\x1c" + metric)


def compressed(body):
    algorithm = {"name": "algorithm", "datatype": schema.STRING, "string_value": "DEFLATE"}
    return schema.Payload(uuid=b"SPBV1.0_COMPRESSED", body=body, metrics=[algorithm]).SerializeToString()


@pytest.mark.parametrize("pack", [zlib.compress, gzip.compress])
def test_a_compressed_payload_is_read(pack):
    assert born().values(DDATA, compressed(pack(sparkplug({"alias": 0, "double_value": 7.5}, seq=2)))) == {"x": 7.5}


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (zlib.compress(bytes(9 * 2**20)), "unpacks to more than 8 MiB"),
        (zlib.compress(sparkplug({"alias": 0, "double_value": 7.5}))[:-6], "cut short"),
        (zlib.compress(compressed(zlib.compress(b""))), "compressed twice"),
        (b"plain", "neither DEFLATE nor GZIP"),
    ],
    ids=range(4),
)
def test_a_bad_compressed_payload_is_counted(body, reason):
    with pytest.raises(PayloadError, match=reason):
        born().send(DDATA, compressed(body))


@pytest.mark.parametrize("kept", ["", KEPT])
def test_a_birth_may_change_a_tag_s_unit(kept):
    wire = Wire(Sensor(name="x", unit="bar", source=Source(topic=DDATA, field="P", unit="engUnit")))
    unit = {"keys": ["engUnit"], "values": [{"type": schema.STRING, "string_value": "kPa"}]}
    wire.send(kept + DBIRTH, sparkplug({"name": "P", "alias": 0, "properties": unit}), retained=bool(kept))
    assert wire.values(DDATA, sparkplug({"alias": 0, "double_value": 250})) == {"x": 2.5}
