"""The agent's loop: one thread drains the sockets, runs the engine on what came, and lets the services act."""

import logging
import time

from edge_runtime.agent.config import GatewayConfig
from edge_runtime.agent.parts.service import Service
from edge_runtime.agent.wiring import Parts
from edge_runtime.bundle.bundle import Bundle
from edge_runtime.mqtt.link import wait_for_traffic
from edge_runtime.times import SECOND

log = logging.getLogger(__name__)
_TICK_S = 1.0
_STALL = 5 * SECOND
"""The loop turns every second. After this long without a turn, the process was frozen or busy."""


class Agent:
    """One gateway's process. The state folder must exist, and be this process's alone."""

    def __init__(self, config: GatewayConfig, named: Bundle | None) -> None:
        self.parts = parts = Parts(config)
        self._guarded = parts.failures.guarded
        self._stopping = False
        services = parts.services.listed
        parts.feeder.per_batch = [each for each in services if type(each).on_readings is not Service.on_readings]
        parts.brokers.on_connect = self._connected
        parts.brokers.on_lost = parts.reception.lose
        for service in services:
            named = service.starting_bundle(named)
        parts.switcher.start(named)
        parts.brokers.resubscribe()

    def stop(self) -> None:
        """Safe in a signal handler."""
        self._stopping = True
        self.parts.mailbox.post(lambda: None)

    def run(self) -> None:
        tick_at = 0.0
        while not self._stopping:
            if (wait := tick_at - time.monotonic()) > 0:
                self._serve(wait)
            else:
                tick_at = time.monotonic() + _TICK_S
                self._tick()
        self._close()

    def _connected(self, broker: str) -> None:
        parts = self.parts
        self._guarded(parts.reception.regain, broker)
        if broker:
            return
        parts.services.each(lambda service: service.on_connect())
        parts.status.publish()
        parts.brokers.publish(parts.brokers.topic("availability"), "online", 1, True)
        parts.services.each(lambda service: service.on_online())

    def _serve(self, wait: float) -> None:
        """Under load a block holds hundreds of messages, which become one batch. When idle, nothing waits."""
        parts = self.parts
        intake = parts.intake
        mailbox = parts.mailbox
        readable = wait_for_traffic(parts.brokers.links.values(), mailbox, wait)
        self._read_clock()
        for client in readable:
            if client is not mailbox:
                self._guarded(client.read_block)
        if len(readings := intake.take()):
            parts.feeder.feed(readings)
        if intake.for_services:
            self._dispatch()
        if mailbox in readable:
            for call in mailbox.take():
                self._guarded(call)

    def _read_clock(self) -> None:
        parts = self.parts
        before = parts.clock.now
        if (jump := parts.clock.update()) and not parts.running.on_data_time:
            log.warning("the clock jumped by %+.0f s", jump / 1e6)
            self._guarded(parts.switcher.follow_clock, jump)
        elif parts.clock.now - before > _STALL:
            self._guarded(parts.reception.stalled, before)

    def _dispatch(self) -> None:
        intake = self.parts.intake
        messages = intake.for_services
        intake.for_services = []
        for topic, payload, retained in messages:
            for service in self.parts.brokers.subscribers(topic):
                self._guarded(service.on_message, topic, payload, retained)

    def _tick(self) -> None:
        parts = self.parts
        self._read_clock()
        for link in parts.brokers.links.values():
            self._guarded(link.tend)
        parts.feeder.feed(parts.intake.take(), parts.reception.sure_until())
        parts.recorder.tick()
        parts.services.each(lambda service: service.tick())
        self._guarded(parts.status.tick)
        self._serve(0)  # however long a tick takes, the sockets get their turn

    def _close(self) -> None:
        log.info("stopping")
        parts = self.parts
        self._guarded(parts.reception.close)
        parts.recorder.write()
        parts.services.each(lambda service: service.close())
        parts.status.publish()
        # A clean disconnect cancels the will. QoS 0 does not queue behind unacknowledged messages.
        parts.brokers.publish(parts.brokers.topic("availability"), "offline", 0, True)
        for link in parts.brokers.links.values():
            link.close()
        parts.recorder.wait()
        parts.recording.close()
        parts.store.close()
