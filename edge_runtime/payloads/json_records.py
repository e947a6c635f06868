"""Bare values, and JSON: fields picked by path from the records that match."""

import json
import re
from collections.abc import Iterable
from typing import Any

import msgspec

from edge_runtime.data.quality import is_bad_mark
from edge_runtime.payloads.channel import PADDING, Channel, as_text
from edge_runtime.payloads.errors import PayloadError
from edge_runtime.payloads.inbox import Inbox
from edge_runtime.payloads.source_time import source_time

Path = tuple[str, ...]
ABSENT: Any = object()
MESSAGE = "$"
"""As a path's first step, this leads from a record of a list back to the whole message."""
_LONGEST_ROW = 64
_STEP = re.compile(r"((?:\\.|[^.\\])*)(?:\.|\\?$)", re.DOTALL)
_NO_VALUE = re.compile(
    r'(?P<text>"(?:[^"\\]++|\\.)*+"?)'
    r"|(?<=[:,\[])\s*+[-+]?(?:nan|inf(?:inity)?|ovf|none|undefined)(?=\s*+[,}\]])"
    r"|(?<=:)\s*+(?=[,}])",
    re.IGNORECASE | re.DOTALL,
)
"""What firmware prints for a failed reading, or nothing at all. Texts are matched so that they are passed over."""
_strict_json = msgspec.json.Decoder().decode


def parse_json(payload: bytes) -> Any:
    try:
        return _strict_json(payload)
    except (ValueError, RecursionError):
        pass
    # One failed probe or one badly encoded unit must not cost a message its other fields.
    text = payload.rstrip(b"\x00").decode("utf-8-sig", "replace")
    try:
        return json.loads(_NO_VALUE.sub(lambda found: found["text"] or "null", text), strict=False)
    except RecursionError:
        raise PayloadError("the JSON is nested too deeply") from None
    except ValueError:
        raise PayloadError("the payload is not JSON") from None


def parse_text(payload: bytes) -> str:
    try:
        return payload.decode()
    except UnicodeDecodeError:
        raise PayloadError("the payload is not UTF-8 text") from None


def parse_single(payload: bytes) -> tuple[object, int | None]:
    """The value and the time of a payload that holds one reading."""
    if payload[:1] != b"{":
        text = parse_text(payload).strip(PADDING)
        if text[:1] != "{":
            return text[1:-1] if len(text) > 1 and text[0] == text[-1] == '"' else text, None
    record = parse_json(payload)
    if "value" not in record and "time" not in record:
        raise PayloadError('the JSON has no "value"; name its `field` in the sensor\'s source')
    return record.get("value"), source_time(record.get("time"))


def split_path(text: str) -> Path:
    r"""Dots part the steps, and `\.` is a dot within a key."""
    return tuple(re.sub(r"\\(.)", r"\1", step) for step in _STEP.findall(text)[:-1]) if text else ()


def join_path(path: Iterable[str]) -> str:
    return ".".join(step.replace("\\", "\\\\").replace(".", "\\.") for step in path)


def pick(node: Any, path: Path) -> Any:
    for step in path:
        if type(node) is dict:
            node = node.get(step, ABSENT)
        elif type(node) is list and step.isdecimal() and len(step) < 9 and int(step) < len(node):
            node = node[int(step)]
        else:
            return None if node is None else ABSENT
    return node


class SingleValue:
    """The sensors of a topic whose payload is a bare value, or `{"value": ...}`."""

    def __init__(self, channels: list[Channel], inbox: Inbox) -> None:
        self._channels = channels
        self._add = inbox.add
        self._unit_paths = [(each, split_path(each.source.unit)) for each in channels if each.source.unit]

    def __call__(self, payload: bytes, origin: int, arrival: int) -> None:
        value, sent = parse_single(payload)
        if self._unit_paths and payload.lstrip()[:1] == b"{":
            record = parse_json(payload)
            for channel, path in self._unit_paths:
                channel.state_unit(pick(record, path))
        for channel in self._channels:
            self._add(channel, value, sent, origin, arrival)


_Field = tuple[Channel, str, Path, Path, "_Checks | None"]
"""A channel, its path's first step and the rest, the path of its time, and what else must be looked at."""


class _Checks:
    """What a record says about one sensor's value: its unit, and whether it is valid."""

    def __init__(self, channel: Channel) -> None:
        source = channel.source
        self._channel = channel
        self._unit = split_path(source.unit)
        self._quality = split_path(source.quality)
        self._valid = [(split_path(path), as_text(value)) for path, value in source.valid.items()]

    def accept(self, record: dict[str, Any]) -> bool:
        if self._unit and (stated := pick(record, self._unit)) != self._channel.stated_unit:
            self._channel.state_unit(stated)
        for path, wanted in self._valid:
            if (found := pick(record, path)) is not ABSENT and _spelling(found) != wanted:
                return False
        return not (self._quality and type(mark := pick(record, self._quality)) is str and is_bad_mark(mark))


class JsonFields:
    """All the sensors of one topic. A key that a message leaves out is no report."""

    def __init__(self, topic: str, channels: list[Channel], inbox: Inbox) -> None:
        self._add = inbox.add
        self._needs_message = False
        # Indexed by what records must match, so that a list of a thousand tags costs a thousand lookups.
        self._layouts: dict[tuple[Path, tuple[Path, ...]], dict[tuple[str, ...], list[_Field]]] = {}
        for channel in channels:
            source = channel.source
            keys = sorted(source.match)
            first, *rest = split_path(source.field_on(topic))
            checks = _Checks(channel) if source.unit or source.valid or source.quality else None
            if source.each and any(path.startswith(MESSAGE) for path in (*keys, source.time, source.unit)):
                self._needs_message = True
            layout = self._layouts.setdefault((split_path(source.each), tuple(map(split_path, keys))), {})
            fields = layout.setdefault(tuple(as_text(source.match[key]) for key in keys), [])
            fields.append((channel, first, tuple(rest), split_path(source.time), checks))

    def __call__(self, payload: bytes, origin: int, arrival: int) -> None:
        if not payload:
            return  # how a retained topic is cleared
        message = parse_json(payload)
        if type(message) is not dict and type(message) is not list:
            raise PayloadError("expected a JSON object; for a bare value, take `field` out of the sensor's source")
        for (each, keys), by_identity in self._layouts.items():
            found = pick(message, each) if each else message
            for record in found if type(found) is list else (found,):
                if type(record) is not dict and (record := as_record(record)) is None:
                    continue
                if each and self._needs_message:
                    record = record | {MESSAGE: message}
                fields = by_identity.get(_identity(record, keys) if keys else ())
                if fields:
                    self._read(record, fields, origin, arrival)

    def _read(self, record: dict[str, Any], fields: list[_Field], origin: int, arrival: int) -> None:
        timed_by: Path = ()
        sent = None
        for channel, first, rest, time, checks in fields:
            if first not in record:
                continue
            value = record[first]
            if rest and (value := pick(value, rest)) is ABSENT:
                continue
            if time != timed_by:
                timed_by = time
                sent = source_time(pick(record, time))
            if checks is not None and not checks.accept(record):
                value = None
            self._add(channel, value, sent, origin, arrival)


def as_record(entry: object) -> dict[str, Any] | None:
    """An entry of a list as a record. A row such as `[time, value]` has its positions as keys."""
    if type(entry) is list:
        return {str(position): cell for position, cell in enumerate(entry[:_LONGEST_ROW])}
    return entry if type(entry) is dict else None


def _identity(record: dict[str, Any], keys: tuple[Path, ...]) -> tuple[Any, ...]:
    return tuple([_spelling(pick(record, key)) for key in keys])


def _spelling(value: object) -> Any:
    return None if value is ABSENT or type(value) is dict or type(value) is list else as_text(value)
