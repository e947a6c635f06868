"""Whatever arrives, the decoder raises nothing but PayloadError and gives only readings that the engine can take."""

import json
import random
from contextlib import suppress

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from edge_runtime.data.readings import BACKLOG
from edge_runtime.data.sensors import Sensor
from edge_runtime.data.values import LARGEST_VALUE
from edge_runtime.payloads import sparkplug_schema as schema
from edge_runtime.payloads.decoder import Decoder, PayloadError
from tests.support.wire import NOW, encoded, sensor, session, sparkplug

DDATA = "spBv1.0/g/DDATA/n/d"
SENSORS = [
    Sensor(name="bare"),
    Sensor(name="mode", kind="category", categories=("a", "b")),
    sensor("deep", "json", field="a.0.v", time="t", scale=1e20, availability=("up",)),
    sensor("tag", "json", "state", each="a", match={"id": 1}, valid={"q": True}, field="v", time="t"),
    sensor("line", "line", format="line", field="m,k=v.f"),
    sensor("senml", "senml", "event", format="senml", field="b:n"),
    sensor("metric", DDATA, field="t/m"),
]
_MEMBER = {"name": "m", "alias": 2, "datatype": schema.INT16, "int_value": 65000}
_QUALITY = {"keys": ["Quality"], "values": [{"int_value": 192}]}
SEEDS = [
    ("sensors/bare", "21.5"),
    ("sensors/bare", {"value": 1.5, "time": "2026-03-10T10:59:00.5+00:00"}),
    ("sensors/mode", {"value": "a", "time": 1773140399000}),
    ("json", {"a": [{"id": 1, "v": 2e9, "q": True, "t": "1773140000"}], "t": 1773140399.5}),
    ("up", {"state": "offline"}),
    ("up", "online"),
    ("line", 'm,k=v f=1.5,g="x \\" y",h=3i 1773140400000000000\nm,k=v f=t'),
    ("senml", [{"bn": "b:", "bt": 1773140400, "bv": 1, "n": "n", "t": -1, "v": 2}, {"n": "n", "vs": "x"}]),
    ("spBv1.0/g/NBIRTH/n", sparkplug(session(1), seq=0)),
    ("spBv1.0/g/DBIRTH/n/d", sparkplug({"name": "t", "alias": 1, "template_value": {"metrics": [_MEMBER]}}, seq=1)),
    (DDATA, sparkplug({"alias": 2, "double_value": 3, "timestamp": NOW // 1000, "properties": _QUALITY}, seq=2)),
    (DDATA, sparkplug({"name": "t/m", "string_value": "12", "is_historical": True}, seq=3)),
    ("spBv1.0/g/NDEATH/n", sparkplug(session(1))),
]
SPLINTERS = [
    b"",
    b"9" * 400,
    b"9" * 5000,
    b"e999",
    b"-",
    b"\\",
    b'"',
    b"\xff",
    b"\0",
    b"null",
    b"NaN",
    b"[",
    b"{",
    b"\n",
    b"\\ud800",
]


def mutated(payload, chance):
    for _ in range(chance.randint(0, 3)):
        at = chance.randint(0, len(payload))
        piece = chance.choice([chance.randbytes(1), chance.choice(SPLINTERS), payload[chance.randint(0, at) : at]])
        payload = payload[:at] + piece + payload[at + chance.choice([0, 1, 1, 4]) :]
    return payload


def check(decoder):
    readings = decoder.take()
    assert not (np.abs(readings.value) > LARGEST_VALUE).any()
    assert ((readings.time > 0) & (readings.time <= NOW)).all()
    assert (readings.origin <= BACKLOG).all()
    assert np.isin(np.nan_to_num(readings.value[np.isin(readings.sensor, (1, 3))]), (0, 1)).all()
    return readings


def fuzz(rounds, seed):
    chance, decoder = random.Random(seed), Decoder(SENSORS)
    for _ in range(rounds):
        topic, payload = chance.choice(SEEDS)
        with suppress(PayloadError):
            decoder.decode(topic, mutated(encoded(payload), chance), chance.random() < 0.1, NOW)
    return check(decoder)


def test_damaged_payloads_of_every_format():
    assert set(fuzz(40_000, seed=0).sensor.tolist()) == set(range(len(SENSORS)))


_KEYS = st.sampled_from(["a", "v", "t", "id", "q", "value", "time", "state", "bn", "n", "bt", "vs"])
_LEAVES = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5) | st.just(1)


@settings(derandomize=True, database=None, deadline=None, max_examples=150)
@given(st.recursive(_LEAVES, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(_KEYS, inner), max_leaves=8))
def test_json_of_any_shape(message):
    decoder = Decoder(SENSORS)
    for topic in ("sensors/bare", "sensors/mode", "json", "up", "line", "senml", DDATA):
        with suppress(PayloadError):
            decoder.decode(topic, json.dumps(message).encode(), False, NOW)
    check(decoder)
