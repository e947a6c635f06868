"""One Sparkplug B edge node as a subscriber knows it: its births, its sequence, and its metrics."""

import zlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from google.protobuf.message import DecodeError

from edge_runtime.data.quality import OPC_GOOD
from edge_runtime.data.source import SPARKPLUG
from edge_runtime.payloads import sparkplug_schema as schema
from edge_runtime.payloads.errors import MAX_SPARKPLUG_BYTES, MAX_SPARKPLUG_ITEMS, PayloadError, too_large

REBIRTH = "Node Control/Rebirth"
_VERBS = {"NBIRTH": 4, "NDATA": 4, "NDEATH": 4, "DBIRTH": 5, "DDATA": 5, "DDEATH": 5}
"""How many levels each one's topic has. Commands and STATE are not readings."""
_WIDTHS = {schema.INT8: 8, schema.INT16: 16, schema.INT32: 32, schema.INT64: 64}
_ITEM = b"\x12"
"""The byte that starts each metric and property value. Counting it bounds them before any is parsed."""
_COMPRESSED = b"SPBV1.0_COMPRESSED"
"""The `uuid` of a payload whose `body` is the real one, as Eclipse Tahu packs it."""
_ZLIB_OR_GZIP = zlib.MAX_WBITS | 32
_LONGEST_NAME = 1024
_MOST_DEVICES = 10_000


class Address(NamedTuple):
    """The levels of a Sparkplug topic."""

    group: str
    verb: str
    node: str
    device: str = ""

    @classmethod
    def of(cls, topic: str) -> "Address | None":
        levels = topic.split("/")
        return cls(*levels[1:]) if len(levels) > 3 and _VERBS.get(levels[2]) == len(levels) else None

    def data_topic(self) -> str:
        tail = f"DDATA/{self.node}/{self.device}" if self.device else f"NDATA/{self.node}"
        return f"{SPARKPLUG}{self.group}/{tail}"


Tag = tuple[str, object, Any]
"""A metric's full name, its value (None if missing or of bad quality), and the metric itself."""


@dataclass(slots=True)
class _Birth:
    names: dict[int, str] = field(default_factory=dict)
    types: dict[str, int] = field(default_factory=dict)


class Node:
    """The aliases and types of one edge node and its devices, and where its sequence stands."""

    def __init__(self) -> None:
        self.unborn: set[str] = set()
        """Devices ("" is the node itself) whose data could not be read for want of a birth."""
        self.skipped = False
        """Whether messages were lost since the birth, so that a held value may be out of date."""
        self._births: dict[str, _Birth] = {}
        self._session: object = None
        self._next: int | None = None

    def read(self, address: Address, message: Any, retained: bool) -> list[Tag]:
        """The tags of a birth or a data message. It keeps the count of a device's death too."""
        if address.verb == "NBIRTH":
            self._forget()
            self._session = _session(message)
        if not retained and message.HasField("seq"):
            self.skipped |= self._next is not None and message.seq != self._next
            self._next = (message.seq + 1) % 256
        if address.verb == "DDEATH":
            return []
        return self._tags(address, message)

    def recall(self, address: Address, birth: Any) -> list[Tag]:
        """Takes the aliases and types of a birth that the broker kept. Its values may be months old.

        Such births come in any order, so a node's does not undo its devices'.
        """
        tags = self._tags(address, birth)
        self.skipped = True
        if address.verb == "NBIRTH":
            self._session = _session(birth)
        return tags

    def _tags(self, address: Address, message: Any) -> list[Tag]:
        born = address.verb.endswith("BIRTH")
        if address.device not in self._births and len(self._births) + len(self.unborn) > _MOST_DEVICES:
            raise PayloadError(f"a Sparkplug node may have {_MOST_DEVICES} devices at most")
        if born:
            self._births[address.device] = _Birth()
            self.unborn.discard(address.device)
        tags: list[Tag] = []
        if not _collect(message.metrics, "", self._births.get(address.device) or _Birth(), born, tags):
            self.unborn.add(address.device)
        return tags

    def dies(self, message: Any, retained: bool) -> bool:
        """Whether an NDEATH is this session's. The will of an earlier one can come after the new birth."""
        session = _session(message)
        sessions_known = session is not None and self._session is not None
        is_current = session == self._session if sessions_known else not retained
        if is_current:
            self._forget()
        return is_current

    def doubt(self) -> None:
        """A birth may have gone unheard. No data message shows it: only births and deaths name their session."""
        self._session = None
        for birth in self._births.values():
            birth.names.clear()

    def _forget(self) -> None:
        self.unborn = set()
        self.skipped = False
        self._births = {}
        self._session = None
        self._next = None


def parse(payload: bytes) -> Any:
    message = _parse_within_limits(payload)
    if message.uuid != _COMPRESSED:
        return message
    inner = _parse_within_limits(_decompressed(message.body))
    if inner.uuid == _COMPRESSED:
        raise PayloadError("the payload is compressed twice")
    if message.HasField("seq") and not inner.HasField("seq"):
        inner.seq = message.seq
    return inner


def _decompressed(body: bytes) -> bytes:
    unpacker = zlib.decompressobj(_ZLIB_OR_GZIP)
    try:
        payload = unpacker.decompress(body, MAX_SPARKPLUG_BYTES + 1)
    except zlib.error:
        raise PayloadError("the compressed payload is neither DEFLATE nor GZIP, or is damaged") from None
    if len(payload) > MAX_SPARKPLUG_BYTES:
        raise PayloadError(f"the compressed payload unpacks to more than {MAX_SPARKPLUG_BYTES // 2**20} MiB")
    if not unpacker.eof:
        raise PayloadError("the compressed payload is cut short")
    return payload


def _parse_within_limits(payload: bytes) -> Any:
    if len(payload) > MAX_SPARKPLUG_BYTES:
        raise too_large(len(payload), MAX_SPARKPLUG_BYTES)
    if len(payload) > MAX_SPARKPLUG_ITEMS and payload.count(_ITEM) > MAX_SPARKPLUG_ITEMS:
        raise PayloadError(f"the payload has more than {MAX_SPARKPLUG_ITEMS:,} metrics and properties")
    try:
        return schema.Payload.FromString(payload)
    except DecodeError:
        raise PayloadError("the payload is not Sparkplug B, or is cut short") from None


def rebirth_request(group: str, node: str, now: int) -> tuple[str, bytes]:
    """The topic and payload that ask a node to send its births again. It goes at QoS 0, not retained."""
    message = schema.Payload(timestamp=now // 1000)
    message.metrics.add(name=REBIRTH, timestamp=now // 1000, datatype=schema.BOOLEAN, boolean_value=True)
    return f"{SPARKPLUG}{group}/NCMD/{node}", message.SerializeToString()


def properties(metric: Any) -> dict[str, object]:
    pairs = zip(metric.properties.keys, metric.properties.values, strict=False)
    return {key: _plain(value) for key, value in pairs}


def _collect(metrics: Iterable[Any], prefix: str, birth: _Birth, born: bool, tags: list[Tag]) -> bool:
    """Appends to `tags`, through templates. False if a metric could not be read without a birth."""
    complete = True
    for metric in metrics:
        name = metric.name
        if name:
            if type(name) is not str or len(prefix) + len(name) > _LONGEST_NAME:
                continue  # protobuf gives bytes for a name that is not UTF-8
            name = prefix + name
            if born:
                birth.types[name] = metric.datatype
                if metric.HasField("alias"):
                    birth.names[metric.alias] = name
        elif not metric.HasField("alias") or (name := birth.names.get(metric.alias)) is None:
            complete = False
            continue
        slot = metric.WhichOneof("value")
        if slot == "template_value":
            if not metric.template_value.is_definition:
                complete &= _collect(metric.template_value.metrics, name + "/", birth, born, tags)
            continue
        value = None if slot is None or metric.is_null else getattr(metric, slot)
        if type(value) is int:
            datatype = birth.types.get(name) or metric.datatype
            if width := _WIDTHS.get(datatype):  # senders fill the bits above the width in different ways
                value = (value + (1 << width - 1)) % (1 << width) - (1 << width - 1)
            elif not datatype and value >= 128:
                complete = False  # it could be negative
                continue
        if type(value) is bytes or (metric.HasField("properties") and _is_bad(metric)):
            value = None
        tags.append((name, value, metric))
    return complete


def _is_bad(metric: Any) -> bool:
    quality = properties(metric).get("Quality")
    return type(quality) is int and quality not in OPC_GOOD


def _session(message: Any) -> object:
    return next((_plain(metric) for metric in message.metrics if metric.name == "bdSeq"), None)


def _plain(holder: Any) -> object:
    slot = holder.WhichOneof("value")
    return getattr(holder, slot) if slot and slot != "template_value" else None
