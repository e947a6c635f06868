"""The sensors in one topic's payloads, judged by their shape alone."""

import re
from collections.abc import Hashable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edge_runtime.data.source import Scalar, Source
from edge_runtime.data.units import conversion, is_unit, with_degree_sign
from edge_runtime.payloads.channel import as_text
from edge_runtime.payloads.errors import MAX_TEXT_BYTES, PayloadError
from edge_runtime.payloads.json_records import Path, join_path, parse_single, pick
from edge_runtime.payloads.line_protocol import parse_lines
from edge_runtime.payloads.senml import parse_senml
from training.survey.found import Found, as_json
from training.survey.interleaving import alternates
from training.survey.records import Leaf, flatten, leaves_of_records
from training.survey.senders import numbers_among

_LONGEST_TEXT = 255
_ENOUGH_VALUES = 200
_LEAST_VALUES = 6
_EPOCHS = 1.6e9, 2.2e9
"""Seconds since 1970, from 2020 to 2039."""
_SILENT_LEVELS = ("state", "value", "currentValue", "data", "json", "telemetry")
_TELEGRAF_NOISE = ("host", "topic")
_RADIO = ("model", "id", "channel", "subtype", "protocol", "mic", "mod", "freq", "freq1", "freq2", "noise", "status")
_SENML_UNITS = {"Cel": "°C", "%RH": "%", "/": "", "count": ""}
_LINE_PROTOCOL = re.compile(rb"[^ {\n]\S*(?:\\ \S*)* \S+=")
_TAKING_TURNS = "its values jump back and forth, as if several senders shared its topic; give each a topic of its own"


def sensors_in(topic: str, payloads: list[bytes], device: str | None = None) -> list[Found]:
    """`device` names the sender, where a convention knows better than the topic."""
    by_address: dict[Hashable, Found] = {}
    for leaf in _leaves(topic, [payload for payload in payloads if len(payload) <= MAX_TEXT_BYTES], device):
        address = leaf.source.get("each") or "", leaf.source.get("field"), str(leaf.source.get("match") or {})
        if address not in by_address:
            try:
                by_address[address] = Found(leaf.device, leaf.key, Source(topic=topic, **leaf.source), leaf.sender)
            except ValueError:  # such as a key that is empty
                continue
        _hear(by_address[address], leaf)
    for found in by_address.values():
        found.doubts += _doubts_about(numbers_among(found.heard[:_ENOUGH_VALUES]))
    return list(by_address.values())


def _doubts_about(value: NDArray[np.float64]) -> list[str]:
    """What a sensor's first values say against its being one sensor."""
    if alternates(value):
        return [_TAKING_TURNS]
    if len(value) >= _LEAST_VALUES and value[0].is_integer() and (np.diff(value) == 1).all():
        return ["it rises by 1 in each message; set `ignore = true` if it only numbers them"]
    if any(((value > _EPOCHS[0] * unit) & (value < _EPOCHS[1] * unit)).all() for unit in (1, 1000)) and len(value):
        return ["its values look like times; set `ignore = true` if they are"]
    return []


def _hear(found: Found, leaf: Leaf) -> None:
    if leaf.unit and leaf.unit != found.unit:
        if found.unit:
            found.heard.clear()  # they were in the old unit
        found.unit = leaf.unit
        found.change_source(unit=leaf.source.get("unit", ""))
    if leaf.doubt and leaf.doubt not in found.doubts:
        found.doubts.append(leaf.doubt)
    found.heard.append(leaf.value)


def _leaves(topic: str, payloads: list[bytes], device: str | None) -> Iterator[Leaf]:
    levels = [level for level in topic.split("/") if level] or [topic]
    while len(levels) > 1 and levels[-1] in _SILENT_LEVELS:
        levels.pop()
    sender = "/".join(levels) if device is None else device
    messages = [as_json(payload) for payload in payloads]
    in_one_unit = _have_one_quantity(messages)
    unknown = []
    for payload, message in zip(payloads, messages, strict=True):
        with suppress(PayloadError):
            if message is None and _LINE_PROTOCOL.match(payload[:8192]):
                yield from _line_protocol(payload)
            elif message is None or (in_one_unit and _is_envelope(message)):
                yield from _single(payload, message, "/".join(levels[:-1]) if device is None else device, levels[-1])
            elif _is_senml(message):
                yield from _senml(payload, sender)
            elif (leaves := _of_known_sender(message, sender)) is not None:
                yield from leaves
            else:
                unknown.append(message)
    yield from leaves_of_records(unknown, topic, sender, may_be_shared=device is None) if unknown else ()


def _is_envelope(message: Any) -> bool:
    """One value with its time, as on default topics and from Z-Wave JS UI."""
    if not isinstance(message, dict):
        return False
    if "value" not in message:
        return message.keys() == {"time"}
    return "commandClass" in message or message.keys() <= {"value", "time", "unit", "nodeName", "nodeLocation"}


def _have_one_quantity(messages: list[Any]) -> bool:
    units = {unit for message in messages if isinstance(unit := pick(message, ("unit",)), str) and is_unit(unit)}
    return all(conversion(unit, min(units)) for unit in units)


def _single(payload: bytes, message: Any, device: str, key: str) -> Iterator[Leaf]:
    if message is None and len(payload) > _LONGEST_TEXT:
        return
    value, _ = parse_single(payload)
    if not isinstance(value, dict | list) and as_text(value).isprintable():
        unit = with_degree_sign(_text(pick(message, ("unit",)), ""))
        yield Leaf(device, key, value, {"unit": "unit"} if is_unit(unit) else {}, unit)


def _is_senml(message: Any) -> bool:
    return isinstance(message, list) and any(isinstance(each, dict) and {"n", "bn"} & each.keys() for each in message)


def _senml(payload: bytes, sender: str) -> Iterator[Leaf]:
    for name, value, _, stated in parse_senml(payload, 0):
        cut = max(name.rfind(":"), name.rfind("/"))
        source = {"format": "senml", "field": name, "unit": "u" if is_unit(stated) else ""}
        yield Leaf(
            name[: max(cut, 0)] or sender, name[cut + 1 :], value, source, _SENML_UNITS.get(stated, stated), "SenML"
        )


def _line_protocol(payload: bytes) -> Iterator[Leaf]:
    for name, value, _, _ in parse_lines(payload, 0):
        series, _, key = name.rpartition(".")
        measurement, *tags = series.split(",")
        owner = _series(measurement, dict(tag.partition("=")[::2] for tag in tags))
        yield Leaf(owner, key, value, {"format": "line", "field": name}, sender="Line protocol")


def _of_known_sender(message: Any, sender: str) -> Iterator[Leaf] | None:
    """None if the message has none of the shapes that say where their readings are."""
    if isinstance(message, list):
        return _telegraf(message, "") if any(map(_is_metric, message)) else None
    if "end_device_ids" in message:
        name = pick(message, ("end_device_ids", "device_id"))
        root = ("uplink_message", "decoded_payload")
        return _under(message, root, _text(name, sender), {"time": "received_at"}, "The Things Stack")
    if "deviceInfo" in message and "fPort" in message:
        name = pick(message, ("deviceInfo", "deviceName"))
        return _under(message, ("object",), _text(name, sender), {"time": "time"}, "ChirpStack")
    if isinstance(message.get("model"), str) and "time" in message and {"id", "channel"} & message.keys():
        match = _scalars({key: message.get(key) for key in ("model", "channel", "id")})
        readings = {key: value for key, value in message.items() if key not in _RADIO}
        return _under(readings, (), "/".join(map(str, match.values())), {"match": match, "time": "time"}, "rtl_433")
    if _is_metric(message):
        return _telegraf([message], "")
    batches = (key for key, value in message.items() if isinstance(value, list) and any(map(_is_metric, value)))
    return next((_telegraf(message[key], join_path([key])) for key in batches), None)


def _is_metric(record: Any) -> bool:
    return isinstance(record, dict) and isinstance(record.get("fields"), dict) and isinstance(record.get("name"), str)


def _telegraf(records: list[Any], each: str) -> Iterator[Leaf]:
    for record in filter(_is_metric, records):
        tags = _scalars(record["tags"]) if isinstance(record.get("tags"), dict) else {}
        match = {"name": record["name"]} | {join_path(["tags", key]): tags[key] for key in sorted(tags)}
        source = {"each": each, "match": match, "time": "timestamp"}
        yield from _under(record, ("fields",), _series(record["name"], tags), source, "Telegraf")


def _under(record: Any, root: Path, device: str, source: dict[str, Any], sender: str) -> Iterator[Leaf]:
    node = pick(record, root)
    for path, value in flatten(node) if isinstance(node, dict) else ():
        yield Leaf(device, "/".join(path), value, {"field": join_path(root + path), **source}, sender=sender)


def _series(measurement: str, tags: dict[str, Any]) -> str:
    return "/".join([measurement, *(str(tags[key]) for key in sorted(tags) if key not in _TELEGRAF_NOISE)])


def _scalars(record: dict[str, Any]) -> dict[str, Scalar]:
    return {key: value for key, value in record.items() if isinstance(value, str | int)}


def _text(given: object, otherwise: str) -> str:
    return given if isinstance(given, str) and given else otherwise
