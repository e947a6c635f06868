"""Topics on which a device or a bridge says whether it is there."""

from collections.abc import Sequence
from math import isnan

from edge_runtime.payloads.channel import Channel, as_text
from edge_runtime.payloads.errors import PayloadError
from edge_runtime.payloads.inbox import Inbox
from edge_runtime.payloads.json_records import parse_json, parse_text

PRESENCE = dict.fromkeys(("online", "true", "1", "on", "connected", "available", "alive", "awake", "asleep"), True)
PRESENCE |= dict.fromkeys(("offline", "false", "0", "off", "disconnected", "unavailable", "dead", "lost"), False)
_KEYS = ("status", "state", "online", "value")


def parse_presence(payload: bytes) -> bool:
    said: list[object] = [parse_text(payload)]
    if payload.lstrip().startswith(b"{"):
        record = parse_json(payload)
        said = [record[key] for key in _KEYS if isinstance(record.get(key), str | int)]
    for word in said:
        if (present := PRESENCE.get(as_text(word).lower())) is not None:
            return present
    raise PayloadError("expected online or offline on an availability topic")


class Availability:
    """One availability topic, and the sensors that are missing while it says offline."""

    def __init__(self, channels: list[Channel], inbox: Inbox) -> None:
        self._channels = channels
        self._inbox = inbox
        self.present = True
        self._unsure: list[Channel] = []

    def __call__(self, payload: bytes, origin: int, arrival: int) -> None:
        present = parse_presence(payload) if payload else True  # a cleared topic says nothing against the device
        channels = self._unsure if present == self.present else self._channels
        self._unsure = []
        self.mark(present)
        for channel in channels:
            if not present:
                self._inbox.lose(channel, arrival)
            elif not channel.outages:
                self._inbox.restore(channel, arrival)

    def doubt(self, values: Sequence[float]) -> None:
        """A button or a door that was missing before a restart will not say by itself that its device is back."""
        on_change = [each for each in self._channels if each.sensor.kind == "event" or not each.sensor.max_age]
        self._unsure = [each for each in on_change if isnan(values[each.index])]

    def mark(self, present: bool) -> None:
        if present != self.present:
            self.present = present
            for channel in self._channels:
                channel.outages += -1 if present else 1
