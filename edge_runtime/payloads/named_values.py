"""Formats that name their own values: a sensor's `field` is one of those names."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from edge_runtime.payloads.channel import Channel
from edge_runtime.payloads.inbox import Inbox


class NamedValue(NamedTuple):
    """One value of a payload, with its time and unit if it has them."""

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
    """The sensors of one topic in a format that `parse` reads."""

    def __init__(
        self, parse: Callable[[bytes, int], Iterable[NamedValue]], channels: list[Channel], inbox: Inbox
    ) -> None:
        self._parse = parse
        self._channels = by_field(channels)
        self._add = inbox.add

    def __call__(self, payload: bytes, origin: int, arrival: int) -> None:
        for name, value, sent, unit in self._parse(payload, arrival) if payload else ():
            for channel in self._channels.get(name, ()):
                if channel.source.unit and unit != channel.stated_unit:
                    channel.state_unit(unit)
                self._add(channel, value, sent, origin, arrival)
