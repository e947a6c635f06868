"""The agent: one thread drains the sockets, runs the engine on what came, and lets the services act."""

import logging
import pkgutil
import time
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

from paho.mqtt.client import MQTTMessageInfo, topic_matches_sub

from edge_runtime.agent import services
from edge_runtime.agent.alert_desk import AlertDesk
from edge_runtime.agent.clock import WallClock
from edge_runtime.agent.config import GatewayConfig
from edge_runtime.agent.failures import Failures
from edge_runtime.agent.intake import Intake
from edge_runtime.agent.recorder import Recorder
from edge_runtime.agent.service import Service
from edge_runtime.agent.status import StatusBoard
from edge_runtime.agent.switching import Switcher
from edge_runtime.bundle.bundle import Bundle
from edge_runtime.data.readings import Readings
from edge_runtime.data.topic_names import ROOT
from edge_runtime.engine.engine import Engine
from edge_runtime.errors import KithError
from edge_runtime.mqtt import topics
from edge_runtime.mqtt.link import Link, wait_for_traffic
from edge_runtime.storage.recording import Recording
from edge_runtime.storage.store import Store
from edge_runtime.times import NEVER
from edge_runtime.worker import Mailbox, Worker

log = logging.getLogger(__name__)
_TICK_S = 1.0
_WORKER_BACKLOG = 16


class Agent:
    def __init__(self, config: GatewayConfig, named: Bundle | None) -> None:
        """The state folder must exist, and be this process's alone."""
        self.config, self.clock, self.failures, self.mailbox = config, WallClock(), Failures(), Mailbox()
        self.engine: Engine | None = None
        """None until the gateway has a bundle."""
        self.status_is_stale = self._stopping = False
        self.intake = Intake(config, self.clock)
        self.links = {name: self._link(name) for name in self.intake.decoders}
        """By the broker's name; the main one's is empty."""
        self.publish: Callable[..., MQTTMessageInfo | None] = self.links[""].publish
        self.store, self.recording = Store(config.folder), Recording(config.folder, config.recording)
        self.recorder = Recorder(self.recording, config.recording.flush, self.mailbox)
        self.worker = Worker("worker", self.mailbox, _WORKER_BACKLOG)
        self.status, self.switcher, self.alerts = StatusBoard(self), Switcher(self), AlertDesk(self)
        self.services: list[Service] = [self.alerts]
        for module in pkgutil.iter_modules(services.__path__):
            if service := import_module(f"{services.__name__}.{module.name}").start(self):
                self.services.append(service)
        self._per_batch = [each for each in self.services if type(each).on_readings is not Service.on_readings]
        self._service_topics: list[tuple[str, Service]] = []
        for service in self.services:
            named = service.starting_bundle(named)
        self.switcher.start(named)
        self.resubscribe()

    @property
    def now(self) -> int:
        """The engine's time, which with `clock=data` is the newest reading's."""
        data_time = self.engine.stream.now if self.engine and self.config.clock == "data" else -NEVER
        return self.clock.now if data_time == -NEVER else data_time

    def required_engine(self) -> Engine:
        """For a command that has no answer without one."""
        if self.engine is None:
            raise KithError("the gateway has no bundle yet; deploy one first")
        return self.engine

    def topic(self, *levels: str) -> str:
        return topics.topic(self.config.gateway, *levels)

    def each_service(self, method: str, *arguments: object) -> list[Any]:
        """What each gave. One that fails is counted, and the others are still called."""
        answers = (self._guarded(getattr(service, method), *arguments) for service in self.services)
        return [answer for answer in answers if answer is not None]

    def resubscribe(self) -> None:
        """Call when a service's `topics` have changed."""
        self._service_topics = [(name, service) for service in self.services for name in service.topics()]
        wanted = {name: 1 for name, _ in self._service_topics}
        self.intake.foreign_topics = {name for name in wanted if not name.startswith(ROOT)}
        for name, link in self.links.items():
            sensor_topics = dict.fromkeys(self.intake.decoders[name].subscriptions(), link.settings.qos)
            link.subscribe_to(sensor_topics | ({} if name else wanted))

    def stop(self) -> None:
        """Safe in a signal handler."""
        self._stopping = True
        self.mailbox.post(lambda: None)

    def run(self) -> None:
        tick_at = 0.0
        while not self._stopping:
            if (wait := tick_at - time.monotonic()) > 0:
                self._serve(wait)
            else:
                tick_at = time.monotonic() + _TICK_S
                self._tick()
        self._close()

    def _link(self, name: str) -> Link:
        client_id = f"kith-{self.config.gateway}" + (f"-{name}" if name else "")
        link = Link(name, self.config.brokers[name] if name else self.config.broker, client_id, self.mailbox)
        link.on_message, link.on_connect = self.intake.handler(name), partial(self._connected, name)
        if not name:
            link.will = self.topic("availability"), "offline"
        return link

    def _connected(self, broker: str) -> None:
        if sparkplug := self.intake.decoders[broker].sparkplug:
            sparkplug.doubt_births()
        if not broker:
            self._greet()

    def _greet(self) -> None:
        self.each_service("on_connect")
        self.status.publish()
        self.publish(self.topic("availability"), "online", 1, True)

    def _serve(self, wait: float) -> None:
        """Under load a block holds hundreds of messages, which become one batch. When idle, nothing waits."""
        readable = wait_for_traffic(self.links.values(), self.mailbox, wait)
        self._read_clock()
        for client in readable:
            if client is not self.mailbox:
                self._guarded(client.read_block)
        if len(readings := self.intake.take()):
            self._run_engine(readings)
        if self.intake.for_services:
            self._dispatch()
        if self.mailbox in readable:
            for call in self.mailbox.take():
                self._guarded(call)

    def _read_clock(self) -> None:
        if (jump := self.clock.update()) and self.config.clock == "wall":
            log.warning("the clock jumped by %+.0f s", jump / 1e6)
            self._guarded(self.switcher.follow_clock, jump)

    def _run_engine(self, readings: Readings) -> None:
        if self.engine is None:
            return
        if len(readings):
            self.recorder.add(self.engine.bundle.manifest.sensors, readings)
            self.switcher.keep_for_next_engine(readings)
        try:
            out = self.engine.feed(readings, self.clock.now if self.config.clock == "wall" else -NEVER)
        except Exception as error:
            self.failures.note("engine", error)
            return
        for service in self._per_batch:
            self._guarded(service.on_readings, readings, out.results)
        if self.engine.stream.now > -NEVER:
            self._guarded(self.alerts.take, out.concerns)

    def _dispatch(self) -> None:
        messages, self.intake.for_services = self.intake.for_services, []
        for topic, payload, retained in messages:
            for service in {service: None for name, service in self._service_topics if topic_matches_sub(name, topic)}:
                self._guarded(service.on_message, topic, payload, retained)

    def _tick(self) -> None:
        self._read_clock()
        for link in self.links.values():
            self._guarded(link.tend)
        self._run_engine(self.intake.take())
        self.recorder.tick()
        self.each_service("tick")
        self._guarded(self.status.tick)
        self._serve(0)  # however long a tick takes, the sockets get their turn

    def _guarded(self, call: Callable[..., Any], *arguments: object) -> Any:
        try:
            return call(*arguments)
        except Exception as error:
            inner = call.func if isinstance(call, partial) else call
            self.failures.note(getattr(inner, "__qualname__", "the agent"), error)
            return None

    def _close(self) -> None:
        log.info("stopping")
        self.recorder.flush()
        self.each_service("close")
        self.status.publish()
        # A clean disconnect cancels the will. QoS 0 does not queue behind unacknowledged messages.
        self.publish(self.topic("availability"), "offline", 0, True)
        for link in self.links.values():
            link.close()
        self.recorder.wait()
        self.recording.close()
        self.store.close()
