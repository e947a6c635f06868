"""The sensors in one topic's payloads, judged by their shape alone."""

import re
from collections.abc import Hashable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from edge_runtime.data.source import Scalar, Source
from edge_runtime.payloads.channel import as_text
from edge_runtime.payloads.errors import MAX_TEXT_BYTES, PayloadError
from edge_runtime.payloads.json_records import Path, join_path, parse_single, pick
from edge_runtime.payloads.line_protocol import parse_lines
from edge_runtime.payloads.senml import parse_senml
from edge_runtime.payloads.source_time import source_time
from training.survey.found import Found, as_json
from training.survey.meanings import is_bookkeeping

_DEEPEST = 8
_LONGEST_LIST = 16
"""A longer list of numbers is a waveform or a log, not a row of channels."""
_LONGEST_TEXT = 255
_TIMES = ("time", "timestamp", "ts", "t", "Time", "Timestamp", "datetime", "last_seen")
_SILENT_LEVELS = ("state", "value", "currentValue", "data", "json", "telemetry")
_TELEGRAF_NOISE = ("host", "topic")
_RADIO = ("model", "id", "channel", "subtype", "protocol", "mic", "mod", "freq", "freq1", "freq2", "noise", "status")
_SENML_UNITS = {"Cel": "°C", "%RH": "%", "/": "", "count": ""}


class Leaf(NamedTuple):
    device: str
    key: str
    value: object
    source: dict[str, Any]
    """Keys of its Source, beside the topic."""
    unit: str = ""
    sender: str = ""


def sensors_in(topic: str, payloads: list[bytes], device: str | None = None) -> list[Found]:
    """`device` names the sender, where a convention knows better than the topic."""
    found: dict[Hashable, Found] = {}
    for payload in payloads:
        with suppress(PayloadError):
            for leaf in _leaves(topic, payload, device) if len(payload) <= MAX_TEXT_BYTES else ():
                where = leaf.source.get("each"), leaf.source.get("field"), str(leaf.source.get("match"))
                if where not in found:
                    with suppress(ValueError):  # such as a key that is empty
                        source = Source(topic=topic, **leaf.source)
                        found[where] = Found(leaf.device, leaf.key, source, leaf.sender, unit=leaf.unit)
                if where in found:
                    found[where].heard.append(leaf.value)
    return list(found.values())


def flatten(node: Any, path: Path = ()) -> Iterator[tuple[Path, object]]:
    if not isinstance(node, dict | list):
        if path and path[-1] and not is_bookkeeping(path[-1]):
            yield path, node
    elif len(path) < _DEEPEST and (isinstance(node, dict) or len(node) <= _LONGEST_LIST):
        for key, child in node.items() if isinstance(node, dict) else enumerate(node):
            yield from flatten(child, (*path, str(key)))


def _leaves(topic: str, payload: bytes, device: str | None) -> Iterator[Leaf]:
    message, levels = as_json(payload), [level for level in topic.split("/") if level] or [topic]
    while len(levels) > 1 and levels[-1] in _SILENT_LEVELS:
        levels.pop()
    sender = "/".join(levels) if device is None else device
    if isinstance(message, list) and any(isinstance(each, dict) and {"n", "bn"} & each.keys() for each in message):
        for sample in parse_senml(payload, 0):
            owner, key = re.fullmatch(r"(?:(.*)[:/])?(.*)", sample.name, re.DOTALL).groups()  # type: ignore[union-attr]
            unit = _SENML_UNITS.get(sample.unit, sample.unit)
            yield Leaf(owner or sender, key, sample.value, {"format": "senml", "field": sample.name}, unit, "SenML")
    elif isinstance(message, list):
        for record in message:
            yield from _listed(record, "", sender)
    elif isinstance(message, dict) and not _is_envelope(message):
        yield from _object(message, sender)
    elif message is None and re.match(rb"[^ {\n]\S*(?:\\ \S*)* \S+=", payload[:8192]):
        for sample in parse_lines(payload, 0):
            series, _, key = sample.name.rpartition(".")
            measurement, *tags = series.split(",")
            owner = _series(measurement, dict(tag.partition("=")[::2] for tag in tags))
            yield Leaf(owner, key, sample.value, {"format": "line", "field": sample.name}, sender="Line protocol")
    elif message is not None or len(payload) <= _LONGEST_TEXT:
        value, _ = parse_single(payload)
        if not isinstance(value, dict | list) and as_text(value).isprintable():
            unit = message.get("unit") if message else ""
            owner = "/".join(levels[:-1]) if device is None else device
            yield Leaf(owner, levels[-1], value, {}, unit if isinstance(unit, str) else "")


def _is_envelope(message: dict[str, Any]) -> bool:
    """One value with its time, as on default topics and from Z-Wave JS UI."""
    if "value" not in message:
        return message.keys() == {"time"}
    return "commandClass" in message or message.keys() <= {"value", "time", "unit", "nodeName", "nodeLocation"}


def _object(message: dict[str, Any], sender: str) -> Iterator[Leaf]:
    if "end_device_ids" in message:
        name = pick(message, ("end_device_ids", "device_id"))
        root = ("uplink_message", "decoded_payload")
        yield from _under(message, root, _text(name, sender), {"time": "received_at"}, "The Things Stack")
    elif "deviceInfo" in message and "fPort" in message:
        name = pick(message, ("deviceInfo", "deviceName"))
        yield from _under(message, ("object",), _text(name, sender), {"time": "time"}, "ChirpStack")
    elif isinstance(message.get("model"), str) and "time" in message and {"id", "channel"} & message.keys():
        match = _scalars({key: message.get(key) for key in ("model", "channel", "id")})
        readings = {key: value for key, value in message.items() if key not in _RADIO}
        yield from _under(readings, (), "/".join(map(str, match.values())), {"match": match, "time": "time"}, "rtl_433")
    elif isinstance(message.get("fields"), dict) and "name" in message:
        yield from _listed(message, "", sender)
    elif "value" in message and (tag := _tag(message, "", sender)):
        yield tag
    else:
        time = _time_in(message)
        rest = {key: value for key, value in message.items() if key != time.get("time")}
        for key, value in message.items():
            if isinstance(value, list) and value and isinstance(value[0], dict):
                leaves = [leaf for record in value for leaf in _listed(record, join_path([key]), sender)]
                if leaves:
                    rest.pop(key)
                    yield from leaves
        yield from _under(rest, (), sender, time, "")


def _listed(record: Any, each: str, sender: str) -> Iterator[Leaf]:
    """A record that says which sensor it is about: a Telegraf metric, or an entry of a tag list."""
    if not isinstance(record, dict):
        return
    if isinstance(record.get("fields"), dict) and isinstance(record.get("name"), str):
        tags = _scalars(record["tags"]) if isinstance(record.get("tags"), dict) else {}
        match = {"name": record["name"]} | {join_path(["tags", key]): tags[key] for key in sorted(tags)}
        source = {"each": each, "match": match, "time": "timestamp"}
        yield from _under(record, ("fields",), _series(record["name"], tags), source, "Telegraf")
    elif tag := _tag(record, each, sender):
        yield tag


def _tag(record: dict[str, Any], each: str, sender: str) -> Leaf | None:
    named = next((key for key in ("id", "name", "tag") if type(record.get(key)) in (str, int)), None)
    field = next((key for key in ("v", "value") if key in record and not isinstance(record[key], dict | list)), None)
    if named is None or field is None:
        return None
    valid = {key: True for key in ("q", "quality") if isinstance(record.get(key), bool)}
    source = {"each": each, "match": {named: record[named]}, "field": field, "valid": valid, **_time_in(record)}
    owner, _, key = str(record[named]).rpartition(".")
    return Leaf(owner or sender, key, record[field], source, _text(record.get("unit"), ""), "Tag list")


def _under(record: Any, root: Path, device: str, source: dict[str, Any], sender: str) -> Iterator[Leaf]:
    node = pick(record, root)
    for path, value in flatten(node) if isinstance(node, dict) else ():
        yield Leaf(device, "/".join(path), value, {"field": join_path(root + path), **source}, sender=sender)


def _time_in(record: dict[str, Any]) -> dict[str, str]:
    return next(({"time": key} for key in _TIMES if source_time(record.get(key))), {})


def _series(measurement: str, tags: dict[str, Any]) -> str:
    return "/".join([measurement, *(str(tags[key]) for key in sorted(tags) if key not in _TELEGRAF_NOISE)])


def _scalars(record: dict[str, Any]) -> dict[str, Scalar]:
    return {key: value for key, value in record.items() if isinstance(value, str | int)}


def _text(given: object, otherwise: str) -> str:
    return given if isinstance(given, str) and given else otherwise
