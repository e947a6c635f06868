import subprocess
import sys

import pytest

from edge_runtime.data.readings import REPORTED, RETAINED
from edge_runtime.data.sensors import Sensor
from edge_runtime.data.source import Source
from edge_runtime.errors import KithError
from edge_runtime.payloads.decoder import Decoder, PayloadError, default_topic
from edge_runtime.settings import typed
from tests.support.wire import Wire, sensor


@pytest.mark.parametrize("retained", [False, True])
@pytest.mark.parametrize(
    ("kind", "payload", "value"),
    [
        ("measurement", " 21.5\r\n", 21.5),
        ("measurement", "21.5\0", 21.5),
        ("measurement", '"21.5"', 21.5),
        ("measurement", '{"value": -3}', -3),
        ("measurement", '{"value": "4e2"}', 400),
        *[("measurement", text, None) for text in ("", "nan", "None", "unavailable", "inf", "1e39", '{"value":null}')],
        ("measurement", '{"value": 1' + "0" * 400 + "}", None),
        ("counter", "4000000001", 4000000001),
        *[("state", text, 1) for text in ("ON", "Open", "true", "255", '{"value": true}')],
        *[("state", text, 0) for text in ("off", "CLOSE", "0", '{"value": 0}')],
        ("event", "double", 1),
    ],
)
def test_a_default_topic_takes_what_devices_send(kind, payload, value, retained):
    origin = RETAINED if retained else REPORTED
    assert Wire(Sensor(name="a", kind=kind)).send("sensors/a", payload, retained=retained) == [("a", value, 0, origin)]


def test_a_category_is_read_by_its_text():
    wire = Wire(Sensor(name="a", kind="category", categories=("off", "2", "Heat", "none")))
    assert [wire.values("sensors/a", text)["a"] for text in ("off", '{"value": 2.0}', "heat", "none")] == [0, 1, 2, 3]
    with pytest.raises(PayloadError, match="'cool' is not one of its categories"):
        wire.send("sensors/a", "cool")
    assert wire.taken() == [("a", None, 0, REPORTED)]


def test_the_category_other_takes_what_is_not_listed():
    assert Wire(Sensor(name="a", kind="category", categories=("off", "other"))).values("sensors/a", "cool") == {"a": 1}


def test_a_decimal_comma_is_read_only_when_the_source_says_so():
    with pytest.raises(PayloadError, match="decimal_comma"):
        Wire(sensor("a", "t")).send("t", "1,500")
    assert Wire(sensor("a", "t", decimal_comma=True)).values("t", "1,500") == {"a": 1.5}


def test_the_good_fields_of_a_bad_message_are_kept():
    wire = Wire(sensor("t", "x", field="t"), sensor("h", "x", field="h"))
    with pytest.raises(PayloadError, match="t: 'oops' is not a number"):
        wire.send("x", {"t": "oops", "h": 40})
    assert [row[:2] for row in wire.taken()] == [("t", None), ("h", 40)]
    assert wire.values("x", '{"t": NaN, "h": 41}') == {"t": None, "h": 41}


def test_a_source_picks_and_converts():
    wire = Wire(
        sensor("power", "x", field="ENERGY.Power.1", scale=0.001),
        sensor("heat", "x", field=r"pm2\.5.t", scale=1.8, offset=32),
        sensor("door", "x", "state", field="contact", invert=True),
        sensor("lock", "x", "state", field="lock", words={"LOCK": 0, "UNLOCK": 1}),
        sensor("press", "x", "event", field="action"),
    )
    message = {"ENERGY": {"Power": [1, 500]}, "pm2.5": {"t": 10}, "contact": True, "lock": "unlock", "action": "hold"}
    assert wire.values("x", message) == {"power": 0.5, "heat": 50, "door": 0, "lock": 1, "press": 1}
    assert wire.values("x", {"ENERGY": {"Power": [1]}, "contact": None, "action": ""}) == {"door": None}
    assert wire.values("x", "") == {}


def test_records_are_told_apart_by_what_they_hold():
    tag = {"each": "values", "field": "v", "valid": {"q": True}, "time": "t"}
    wire = Wire(sensor("a", "x", match={"id": 7}, **tag), sensor("b", "x", match={"id": "B"}, **tag))
    records = [{"id": "7", "v": 1, "q": False}, {"id": "B", "v": 2, "t": 1773140399}, {"id": "C", "v": 3}, {"v": 4}, 5]
    assert wire.send("x", {"values": records}) == [("a", None, 0, REPORTED), ("b", 2, -1, REPORTED)]


def test_line_protocol():
    names = ["pump,a=1,unit=north hall.flow", "pump,a=1,unit=north hall.mode", "pump.on", "pump.n"]
    categories = ('say "hi", a=1\nb',)
    wire = Wire(*(sensor(n, "x", categories=categories * ("mode" in n), format="line", field=n) for n in names))
    lines = '# note\npump,unit=north\\ hall,a=1 mode="say \\"hi\\", a=1\nb",flow=-1.5e1 1773140399000000000\r\n'
    assert [row[1:3] for row in wire.send("x", lines + "\npump on=F,n=-3i")] == [(0, -1), (-15, -1), (0, 0), (-3, 0)]
    with pytest.raises(PayloadError, match="line protocol"):
        wire.send("x", "pump\npump n=4u")
    assert [row[1] for row in wire.taken()] == [4]


def test_senml_carries_bases_over_and_sorts_by_time():
    wire = Wire(*(sensor(name, "x", format="senml", field=f"tank:{name}") for name in ("level", "used")))
    pack = [
        {"bn": "tank:", "bv": 2, "n": "level", "v": 0.5},
        {"n": "level", "t": -10, "v": 0.25},
        {"n": "used", "s": 9},
    ]
    assert [row[:3] for row in wire.send("x", pack)] == [("level", 2.25, -10), ("level", 2.5, 0), ("used", 9, 0)]


@pytest.mark.parametrize(
    ("payload", "reason"),
    [(b" " * 2**20 + b"{}", "limit is 1 MiB"), (b'{"a":' * 100_000, "nested too deeply"), (b"\xff\xd8", "not JSON")],
    ids=["large", "deep", "binary"],
)
def test_what_is_past_the_limits_is_refused(payload, reason):
    with pytest.raises(PayloadError, match=reason):
        Wire(sensor("a", "x", field="a")).send("x", payload)


def test_every_name_has_a_default_topic_of_its_own():
    names = ["a/b c", "a+", "a#", "a%23", "50%", "tab\t", "Küche"]
    topics = list(map(default_topic, names))
    assert topics[:5] == ["sensors/a/b c", "sensors/a%2B", "sensors/a%23", "sensors/a%2523", "sensors/50%"]
    wire = Wire(*(Sensor(name=name) for name in names))
    assert [wire.values(topic, "2") for topic in topics] == [{name: 2} for name in names]


def test_each_broker_has_its_own_subscriptions_and_none_overlap():
    sensors = [
        Sensor(name="a"),
        sensor("b", "sensors/old", availability=("up",)),
        sensor("c", "x", field="c", availability=("up",)),
        sensor("d", "x", broker="lora"),
    ]
    assert sorted(Decoder(sensors).subscriptions()) == ["sensors/#", "up", "x"]
    assert Decoder(sensors, "lora").subscriptions() == ["x"]
    assert Wire(*sensors, broker="lora").values("x", "3") == {"d": 3}


def test_a_replay_reaches_configured_sensors_as_it_is():
    door = sensor("door", "x", "state", field="contact", invert=True, broker="other")
    replayed = {"value": 1, "time": "1970-01-02T00:00:00Z"}
    assert Wire(door, trust_times=True).send("sensors/door", replayed) == [("door", 1, 86400 - 1773140400, REPORTED)]
    assert Wire(door).send("sensors/door", replayed) == []


@pytest.mark.parametrize(
    ("table", "said"),
    [
        ({"topic": "a/+"}, "no \\+ or #"),
        ({"topic": "kith/gw/fill"}, "own output"),
        ({"topic": "a", "availability": ["#"]}, "no \\+ or #"),
        ({"topic": "spBv1.0/g/DBIRTH/n/d", "field": "x"}, "DDATA"),
        ({"topic": "a", "format": "line"}, "needs `field`"),
        ({"topic": "a", "time": "t"}, "go with the `field`"),
    ],
)
def test_a_source_that_cannot_work_is_refused(table, said):
    with pytest.raises(KithError, match=said):
        typed(table, Source, "site.toml")


def test_protobuf_is_loaded_only_for_sparkplug():
    program = (
        "import sys; from edge_runtime.payloads.decoder import *; "
        "from edge_runtime.data.sensors import Sensor;"
        "Decoder([Sensor(name='a')]).decode('spBv1.0/g/NDATA/n', b'', False, 0);"
        "print('google.protobuf' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "False\n"


@pytest.mark.parametrize("failed", [b"nan", b" -nan", b"NaN", b"inf", b"-Infinity", b"ovf", b"None", b""])
def test_a_failed_probe_costs_a_message_nothing_else(failed):
    wire = Wire(
        sensor("a", "t", field="a"), sensor("b", "t", field="b"), sensor("c", "t", "category", ("x:nan,",), field="c")
    )
    assert wire.values("t", b'{"a":%s,"b":2.5,"c":"x:nan,","unit":"\xb0C"}' % failed) == {"a": None, "b": 2.5, "c": 0}


def test_a_value_in_a_unit_of_another_quantity_is_missing_and_reported():
    wire = Wire(Sensor(name="gas", unit="m³", source=Source(topic="t", field="v", unit="u")))
    assert wire.values("t", {"v": 1500, "u": "L"}) == {"gas": 1.5}
    with pytest.raises(PayloadError, match="gas: it is now sent in 'kWh', not in m³"):
        wire.send("t", {"v": 3, "u": "kWh"})
    assert wire.taken()[0][1] is None


def test_a_failed_probe_costs_a_senml_pack_nothing_else():
    wire = Wire(sensor("b", "t", format="senml", field="b"))
    assert wire.values("t", '[{"n":"a","v":nan},{"n":"b","v":2.5},{"n":"b","v":1,"t":1e999}]') == {"b": 2.5}
