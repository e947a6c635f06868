"""Finds the devices that no sensor is read from, records them, and lists them for the owner to accept or decline."""

import sqlite3
import time
from contextlib import suppress
from functools import partial

import msgspec

from edge_runtime.agent.config import GatewayConfig
from edge_runtime.agent.new_devices.bridges import bridge_filters
from edge_runtime.agent.new_devices.message_log import MessageLog
from edge_runtime.agent.new_devices.messages import AskDevices, AskMessages, Decline, DeviceList
from edge_runtime.agent.new_devices.register import Register, SavedRegister
from edge_runtime.agent.new_devices.scout import Scout
from edge_runtime.agent.parts.brokers import Brokers
from edge_runtime.agent.parts.intake import Intake
from edge_runtime.agent.parts.running import Running
from edge_runtime.agent.parts.service import Command, Service
from edge_runtime.agent.parts.status import StatusBoard
from edge_runtime.commands.messages import Sealed
from edge_runtime.engine.engine import Engine
from edge_runtime.storage.store import Store
from edge_runtime.worker import Mailbox

_RECORD = "new_devices"
_FIRST_LOOK_S = 60.0
"""A gateway that has just started has enough to do."""
_LOOK_EVERY_S = 3 * 3600.0
_WRITE_EVERY_S = 300.0
_MOST_BETWEEN_WRITES = 3000
"""Messages of one device. The gateway does not spend its time on a faster one that nobody has asked for."""


class NewDevices(Service):
    """A scout finds a device's topic. From then on the agent's own connection brings that topic's messages."""

    def __init__(
        self,
        config: GatewayConfig,
        running: Running,
        brokers: Brokers,
        intake: Intake,
        store: Store,
        status: StatusBoard,
        mailbox: Mailbox,
    ) -> None:
        self._config = config
        self._running = running
        self._brokers = brokers
        self._intake = intake
        self._store = store
        self._status = status
        self._mailbox = mailbox
        self._register = Register(store.get(_RECORD, SavedRegister) or SavedRegister())
        self._log = MessageLog(config.folder)
        self._filters: dict[str, list[str]] = {}
        self._scouts: dict[str, Scout] = {}
        self._look_at = time.monotonic() + _FIRST_LOOK_S
        self._write_at = time.monotonic() + _WRITE_EVERY_S
        self._counts = {topic: device.messages for topic, device in self._register.saved.devices.items()}
        """Each device's messages at the last write."""

    def on_switch(self, engine: Engine) -> None:
        manifest = engine.bundle.manifest
        sensors = self._config.wired(manifest.sensors)
        self._register.follow(sensors, manifest.config)
        sources = [sensor.source for sensor in sensors if sensor.source and not sensor.ignored]
        for broker, decoder in self._intake.decoders.items():
            decoder.on_unclaimed = partial(self._heard, broker)
            filters = bridge_filters(source for source in sources if source.broker == broker)
            self._filters[broker] = [name for name in filters if not decoder.hears_all_under(name)]
        self._choose_topics()

    def tick(self) -> None:
        now = time.monotonic()
        if now >= self._look_at and self._brokers.main.connected:
            self._look()
        if now >= self._write_at:
            self._review()
            self._write()
        if self._register.has_changed:
            self._register.has_changed = False
            self._save()
            self._choose_topics()
            self._brokers.resubscribe()
            self._status.is_stale = True

    def commands(self) -> dict[str, Command]:
        return {
            "devices": Command(AskDevices, self._list, polled=True),
            "device_messages": Command(AskMessages, self._messages),
            "decline": Command(Decline, self._decline),
        }

    def status(self) -> dict[str, object]:
        return {"new_devices": [{"topic": each.topic, "replaces": each.replaces} for each in self._register.waiting]}

    def close(self) -> None:
        for scout in self._scouts.values():
            scout.stop()
        self._write()

    def _heard(self, broker: str, topic: str, payload: bytes, retained: bool = False) -> None:
        now = self._running.now
        device = self._register.notice(broker, topic, now) if payload else None
        # Each new connection brings the retained message again.
        if device and not device.is_too_busy and not (retained and device.messages):
            self._register.count(device, payload, now)
            self._log.add(topic, now, payload, retained)

    def _found(self, broker: str, topic: str, payload: bytes) -> None:
        if topic not in self._register.saved.devices:  # otherwise the agent's own connection has brought it too
            self._heard(broker, topic, payload)

    def _look(self) -> None:
        self._look_at = time.monotonic() + _LOOK_EVERY_S
        for broker, filters in self._filters.items():
            if filters and (broker not in self._scouts or self._scouts[broker].has_ended):
                self._scouts[broker] = self._start_scout(broker, filters)

    def _start_scout(self, broker: str, filters: list[str]) -> Scout:
        register = self._register
        scout = Scout(self._config.gateway, broker, self._brokers.links[broker].settings, self._mailbox)
        scout.on_live = partial(self._found, broker)
        scout.on_list = lambda listed: register.take_list(broker, listed, self._running.now)
        scout.on_retained = lambda topics: register.take_retained(broker, filters, topics, self._running.now)
        scout.start(filters, register.known)
        return scout

    def _choose_topics(self) -> None:
        wanted = [device for device in self._register.waiting if not device.is_too_busy]
        self._brokers.further_topics = {
            broker: [each.topic for each in wanted if each.broker == broker and not decoder.hears_all_under(each.topic)]
            for broker, decoder in self._intake.decoders.items()
        }

    def _review(self) -> None:
        engine = self._running.engine
        if engine and self._register.saved.devices:
            self._register.forget_quiet(self._running.now)
            self._register.look_for_renames(engine.stream.value)

    def _write(self) -> None:
        self._write_at = time.monotonic() + _WRITE_EVERY_S
        devices = self._register.saved.devices
        for device in devices.values():
            if device.messages - self._counts.get(device.topic, 0) > _MOST_BETWEEN_WRITES:
                device.is_too_busy = self._register.has_changed = True
        counts = {topic: device.messages for topic, device in devices.items()}
        if counts != self._counts:
            self._counts = counts
            self._log.write(devices.keys())
            self._save()

    def _save(self) -> None:
        with suppress(sqlite3.Error):  # the alert desk reports a failing disk
            self._store.put(_RECORD, self._register.saved)

    def _list(self, asked: AskDevices) -> Sealed:
        if asked.listen:
            self._look()
        self._review()
        problem = "; ".join(scout.problem for scout in self._scouts.values() if scout.problem)
        packed = msgspec.msgpack.encode(DeviceList(list(self._register.saved.devices.values()), problem))
        return Sealed(lambda: packed)

    def _messages(self, asked: AskMessages) -> Sealed:
        return Sealed(partial(msgspec.msgpack.encode, self._log.read(asked.topic)))

    def _decline(self, asked: Decline) -> dict[str, object]:
        self._register.decline(asked.topics)
        self._log.write(self._register.saved.devices.keys())
        self.tick()
        return {"declined": asked.topics}
