"""What a survey is given, and what it finds."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from typing import Any

import msgspec

from edge_runtime.data.sensors import Kind, Sensor
from edge_runtime.data.source import Source
from edge_runtime.payloads.errors import MAX_TEXT_BYTES, PayloadError
from edge_runtime.payloads.json_records import parse_json

Traffic = dict[str, list[bytes]]
"""Payloads by topic, oldest first. Each reader of a convention takes out the topics that are its own."""


@dataclass
class Found:
    """A sensor, as far as it is known."""

    device: str
    key: str
    """The device's own word for it."""
    source: Source
    sender: str = ""
    """The kind of system that it comes from."""
    kind: Kind | None = None
    unit: str = ""
    place: str = ""
    quantity: str = ""
    categories: tuple[str, ...] = ()
    max_age: float | None = None
    entity: str = ""
    """Its likely id in Home Assistant, whose exports use that name."""
    heard: list[object] = field(default_factory=list)
    """Values as they were on the wire."""
    diagnostic: bool = False
    on_battery: bool = False
    second_best: bool = False
    """Dropped if the same device sends the same key another way too."""
    doubts: list[str] = field(default_factory=list)
    name: str = ""

    @property
    def address(self) -> Hashable:
        return address(self.source)

    def change_source(self, **changes: Any) -> None:
        self.source = msgspec.structs.replace(self.source, **changes)

    def also_needs(self, *availability: str) -> None:
        self.change_source(availability=tuple(dict.fromkeys([*self.source.availability, *availability])))

    def sensor(self) -> Sensor:
        return Sensor(
            name=self.name,
            kind=self.kind or "measurement",
            unit=self.unit,
            place=self.place,
            quantity=self.quantity,
            categories=self.categories,
            max_age=self.max_age,
            source=self.source,
        )


@dataclass
class Survey:
    """The sensors in a broker's traffic, and what was left out or needs a look."""

    found: list[Found] = field(default_factory=list)
    left_out: dict[str, list[str]] = field(default_factory=dict)
    """Names by reason."""
    notes: list[str] = field(default_factory=list)

    def leave_out(self, name: str, reason: str) -> None:
        self.left_out.setdefault(reason, []).append(name)


class FoundIndex:
    """Finds the sensors that a source from elsewhere, such as a config, would read."""

    def __init__(self, sensors: Iterable[Found]) -> None:
        self._by_field: dict[Hashable, dict[Hashable, Found]] = defaultdict(dict)
        for found in sensors:
            self._by_field[_field_of(found.source)][_match_of(found.source)] = found

    def read_by(self, source: Source) -> list[Found]:
        """More than one means that the source does not tell its topic's senders apart."""
        by_match = self._by_field.get(_field_of(source), {})
        wanted = _match_of(source)
        if wanted in by_match:
            return [by_match[wanted]]
        return [found for found in by_match.values() if wanted < _match_of(found.source)]


def address(source: Source) -> Hashable:
    """Equal for two sources that read the same value."""
    return _field_of(source), _match_of(source)


def _field_of(source: Source) -> Hashable:
    return source.topic, source.each, source.field or "value"


def _match_of(source: Source) -> frozenset[tuple[str, str]]:
    return frozenset((path, str(value)) for path, value in source.match.items())


def as_json(payload: bytes) -> Any:
    """None for what is not a JSON object or list."""
    if payload.lstrip()[:1] not in (b"{", b"[") or len(payload) > 16 * MAX_TEXT_BYTES:
        return None
    try:
        return parse_json(payload)
    except PayloadError:
        return None


def take(traffic: Traffic, prefix: str) -> Traffic:
    """Takes the topics under `prefix` out of `traffic`."""
    return {topic: traffic.pop(topic) for topic in list(traffic) if topic.startswith(prefix)}


def newest(traffic: Traffic, topic: str, kind: Any) -> Any:
    """The topic's last payload as a `kind`, or None."""
    return shaped(as_json(traffic[topic][-1]), kind) if topic in traffic else None


def shaped(given: object, kind: Any) -> Any:
    try:
        return msgspec.convert(given, kind, strict=False)
    except (msgspec.ValidationError, RecursionError, UnicodeError):
        return None
