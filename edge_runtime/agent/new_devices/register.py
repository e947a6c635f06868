"""The new devices, and what is remembered to tell them from old ones. It has no clock and does no I/O."""

import zlib
from collections.abc import Iterable, Sequence
from typing import Any

import msgspec
from numpy.typing import NDArray

from edge_runtime.agent.new_devices.bridges import configured_topics, may_be_a_device, read_topics, source_of
from edge_runtime.agent.new_devices.messages import MAX_DEVICES, MAX_PAYLOAD_BYTES, NewDevice
from edge_runtime.agent.new_devices.renames import likely_predecessor, moved_sources, stopped_topics
from edge_runtime.data.sensors import Sensor
from edge_runtime.errors import KithError
from edge_runtime.times import DAY

_FORGOTTEN_AFTER = 30 * DAY
_MOST_DECLINED = 2000
_MOST_LISTED = 2000


class SavedRegister(msgspec.Struct):
    """The record `new_devices` of state.db."""

    devices: dict[str, NewDevice] = {}
    """By topic."""
    declined: list[str] = []
    addresses: dict[str, str] = {}
    """The topic of each Zigbee device that the bundle reads, by its radio address."""
    retained: dict[str, set[int]] = {}
    """By wildcard, checksums of the topics that had a retained message when it was first listened to."""


class Register:
    """`has_changed` is set whenever `saved` or what the status shows has changed."""

    def __init__(self, saved: SavedRegister) -> None:
        self.saved = saved
        self.has_changed = False
        self.known: frozenset[str] = frozenset(saved.declined)
        self._sensors: Sequence[Sensor] = ()
        self._read: set[str] = set()
        self._payloads: dict[str, bytes] = {}

    @property
    def waiting(self) -> list[NewDevice]:
        """Those that the owner has yet to decide on."""
        return [device for device in self.saved.devices.values() if not device.is_followed]

    def follow(self, sensors: Sequence[Sensor], config: dict[str, Any]) -> None:
        """Takes the sensors and settings of a new bundle."""
        self._sensors = sensors
        self._read = read_topics(sensors)
        ignored = (source_of(sensor).topic for sensor in sensors if sensor.ignored)
        self.known = frozenset({*self._read, *ignored, *configured_topics(config), *self.saved.declined})
        for device in self.saved.devices.values():
            device.is_followed = device.topic in self.known
        self.has_changed |= bool(self.saved.devices)

    def notice(self, broker: str, topic: str, now: int) -> NewDevice | None:
        """The device on this topic, if it is a new one and there is room for it."""
        if device := self.saved.devices.get(topic):
            return None if device.is_followed else device
        if not may_be_a_device(topic, self.known) or not self._make_room():
            return None
        device = self.saved.devices[topic] = NewDevice(topic=topic, broker=broker, first_seen=now, last_seen=now)
        self.has_changed = True
        return device

    def count(self, device: NewDevice, payload: bytes, now: int) -> None:
        device.messages += 1
        device.last_seen = now
        self._payloads[device.topic] = payload if len(payload) <= MAX_PAYLOAD_BYTES else b""

    def take_list(self, broker: str, listed: dict[str, str], now: int) -> None:
        """A Zigbee bridge's topics by address. A known address under a new topic is a rename for certain."""
        devices = {topic.rpartition("/")[0] for topic in self._read}  # where each value has a topic of its own
        for address, topic in list(listed.items())[:_MOST_LISTED]:
            before = self.saved.addresses.get(address, "")
            if topic in self._read or topic in devices:
                self.has_changed |= before != topic
                self.saved.addresses[address] = topic
            elif device := self.notice(broker, topic, now):
                device.last_seen = now
                if before in self._read:
                    device.is_renamed = True
                    self._take_for(device, before)

    def take_retained(self, broker: str, filters: Iterable[str], topics: Sequence[str], now: int) -> None:
        """What a bridge retained at the first look is old: the owner left it out of site.toml."""
        for name in filters:
            under = {topic: zlib.crc32(topic.encode()) for topic in topics if topic.startswith(name[:-1])}
            if name not in self.saved.retained:
                self.saved.retained[name] = set(under.values())
                self.has_changed = True
            for topic in sorted(under):
                if under[topic] not in self.saved.retained[name]:
                    self.notice(broker, topic, now)

    def look_for_renames(self, value: NDArray) -> None:
        """`value` is the stream's. A guess is taken back when the old topic speaks again."""
        explained = {device.replaces for device in self.waiting if device.is_renamed}
        stopped = [topic for topic in stopped_topics(self._sensors, value) if topic not in explained]
        for device in self.waiting:
            if not device.is_renamed and (payload := self._payloads.get(device.topic)):
                self._take_for(device, likely_predecessor(device, payload, self._sensors, stopped))

    def decline(self, topics: Sequence[str]) -> None:
        if strangers := set(topics) - {device.topic for device in self.waiting}:
            raise KithError(f"there is no new device {min(strangers)!r}; `kith devices` lists them")
        self.saved.declined = [*self.saved.declined, *topics][-_MOST_DECLINED:]
        self.known |= set(topics)
        self._forget(topics)

    def forget_quiet(self, now: int) -> None:
        """One message that was never followed by another was no device, and must not keep a real one out."""
        is_full = len(self.waiting) >= MAX_DEVICES
        for device in list(self.saved.devices.values()):
            if now - device.last_seen > (DAY if is_full and device.messages <= 1 else _FORGOTTEN_AFTER):
                self._forget([device.topic])

    def _take_for(self, device: NewDevice, old: str) -> None:
        if old != device.replaces:
            device.replaces = old
            device.sources = moved_sources(self._sensors, old, device.topic)
            self.has_changed = True

    def _make_room(self) -> bool:
        if len(self.saved.devices) >= MAX_DEVICES:
            self._forget([topic for topic, device in self.saved.devices.items() if device.is_followed][:1])
        return len(self.saved.devices) < MAX_DEVICES

    def _forget(self, topics: Iterable[str]) -> None:
        for topic in topics:
            self.saved.devices.pop(topic, None)
            self._payloads.pop(topic, None)
            self.has_changed = True
