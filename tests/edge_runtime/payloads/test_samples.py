"""Sample payloads of every format, read as a user's would be: the survey writes the source, and the decoder uses it."""

import base64
import json
from contextlib import nullcontext

import pytest
from msgspec.structs import replace

from edge_runtime.data.readings import BACKLOG, REPORTED
from edge_runtime.mqtt.message import Message
from edge_runtime.payloads.decoder import PayloadError
from edge_runtime.stream.stream import Stream
from edge_runtime.times import SECOND
from tests.support.paths import SAMPLES
from tests.support.wire import NOW, Wire
from training.survey.inventory import name_all, take_inventory
from training.survey.meanings import words

CASES = [json.loads(line) for line in (SAMPLES / "payloads.jsonl").read_text("utf-8").splitlines()]


def message(given):
    payload = base64.b64decode(given["payload"]) if given.get("encoding") else given["payload"].encode()
    return Message(NOW, given["topic"], payload, given.get("retain", False))


def messages(case):
    return [message(each) for each in (*case.get("setup", ()), case)]


def surveyed(heard):
    found = take_inventory(heard, diagnostics=True).found
    name_all(found)
    return found


def named(found, label, topic):
    """The sensor that a case's suggested name stands for."""
    on_topic = [each for each in found if each.source.topic == topic or each.source.is_sparkplug]
    if label == "value":
        return [each for each in on_topic if not each.source.field]
    wanted = [word for word in words(label) if word != "unit"]

    def fits(each):
        rest = iter(words("/".join([each.device, *map(str, each.source.match.values()), each.source.field, each.key])))
        return all(word in rest for word in wanted) and words(each.key)[-1] == wanted[-1]

    return sorted(filter(fits, on_topic), key=lambda each: len(each.key))[:1]


def sensors_for(case):
    """Its suggested names, where the survey found them; all else that the survey found keeps its own."""
    found = surveyed(messages(case))
    # A lone null or a damaged payload says nothing of a sensor, so the topic's other samples stand in.
    kin = [other for other in CASES if other["source"] == case["source"] and "bridge/devices" not in other["topic"]]
    others = surveyed([each for other in kin for each in messages(other)])
    sensors = {each.address: each.sensor() for each in found}
    for label in {*case["expect"], *(sample[0] for sample in case.get("samples", ()))}:
        (each,) = named(found, label, case["topic"]) or named(others, label, case["topic"])
        sensors[each.address] = replace(each.sensor(), name=label)
        if isinstance(text := case["expect"].get(label), str) and not each.source.words:
            sensors[each.address] = replace(sensors[each.address], categories=("?", text))
    if not case["expect"] and not case.get("samples"):
        sensors |= {each.address: each.sensor() for each in others}
    return list(sensors.values())


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_a_sample_gives_its_readings(case):
    sensors = sensors_for(case)
    wire, stream = Wire(*sensors), Stream(sensors)
    *setup, last = messages(case)
    for each in setup:
        wire.decoder.decode(each.topic, each.payload, each.retained, NOW - 5 * SECOND)
    stream.feed(wire.decoder.take())
    refused = case.get("malformed") or (case.get("needs_birth") and not case["expect"])
    with pytest.raises(PayloadError) if refused else nullcontext():
        wire.decoder.decode(last.topic, last.payload, last.retained, NOW + SECOND)
    readings = wire.decoder.take()
    events = stream.feed(readings)
    rows = [
        (sensors[index].name, None if value != value else value, time / 1e6, origin)
        for index, value, time, origin in zip(
            readings.sensor, readings.value, readings.time, readings.origin, strict=True
        )
    ]
    by_name, newest = {each.name: each for each in sensors}, {row[0]: row for row in rows}
    for label, value in case["expect"].items():
        source = by_name[label].source
        if isinstance(value, str):
            value = source.words[value] if source.words else 1
        elif source.invert:
            value = case["ha_state"] == "on"
        assert newest[label][1] == value
        assert newest[label][2] == pytest.approx(case.get("time", newest[label][2]), abs=2e-6, rel=0)
        assert (newest[label][3] != REPORTED) == bool(case.get("stale") or "BIRTH" in case["topic"])
        assert (by_name[label].kind == "event") == (label in case.get("momentary", ()))
    for label, time, value in case.get("samples", ()):
        assert (label, value, time) in [row[:3] for row in rows]
    for label in case.get("unchanged", ()):
        assert label not in [sensors[index].name for index in events.readings.sensor[events.is_event]]
    for label in case.get("absent", ()):
        assert not [row for row in rows if words(row[0])[-len(words(label)) :] == words(label)]
    if case.get("available") is False:
        assert rows
        assert {row[1] for row in rows} == {None}
    elif not case["expect"]:
        assert not [row for row in rows if row[3] != BACKLOG]
    if case.get("needs_birth"):
        assert [node for node in wire.decoder.sparkplug.nodes.values() if node.skipped or node.unborn]
