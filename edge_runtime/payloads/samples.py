"""Formats that name their own values: each is parsed to samples, and a sensor's `field` is a sample's name."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from edge_runtime.payloads.channel import Channel
from edge_runtime.payloads.inbox import Inbox


class Sample(NamedTuple):
    name: str
    value: object
    time: int | None = None
    unit: str = ""


def by_field(channels: Iterable[Channel]) -> dict[str, list[Channel]]:
    found: dict[str, list[Channel]] = {}
    for channel in channels:
        found.setdefault(channel.source.field, []).append(channel)
    return found


class NamedValues:
    def __init__(self, parse: Callable[[bytes, int], Iterable[Sample]], channels: list[Channel], inbox: Inbox) -> None:
        self._parse, self._channels, self._add = parse, by_field(channels), inbox.add

    def __call__(self, payload: bytes, origin: int, arrival: int) -> None:
        for name, value, sent, _ in self._parse(payload, arrival) if payload else ():
            for channel in self._channels.get(name, ()):
                self._add(channel, value, sent, origin, arrival)
