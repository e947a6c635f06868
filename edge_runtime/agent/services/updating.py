"""Joins the updater, on its own thread, to the broker and the live engine."""

import logging
import time
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial

from edge_runtime.agent.config import GatewayConfig
from edge_runtime.agent.parts.brokers import Brokers
from edge_runtime.agent.parts.failures import Failures
from edge_runtime.agent.parts.recorder import Recorder
from edge_runtime.agent.parts.running import Running
from edge_runtime.agent.parts.service import Command, Service
from edge_runtime.agent.parts.status import StatusBoard
from edge_runtime.agent.parts.switching import Switcher
from edge_runtime.alerts.alert import Change
from edge_runtime.bundle.bundle import Bundle
from edge_runtime.commands.limits import MAX_MESSAGE_BYTES
from edge_runtime.commands.messages import Sealed, brief
from edge_runtime.data.history import History
from edge_runtime.engine.engine import Engine
from edge_runtime.errors import KithError
from edge_runtime.settings import Section
from edge_runtime.updates.checks import Checker, recent_readings
from edge_runtime.updates.gateway_key import own_gateway_key
from edge_runtime.updates.messages import CHUNKS, Approve, UpdateStatus, release_topic, trust_topic
from edge_runtime.updates.slots import Slots
from edge_runtime.updates.stick import take_handed_over
from edge_runtime.updates.trust import Envelope
from edge_runtime.updates.trust_store import TrustStore
from edge_runtime.updates.updater import Host, Updater
from edge_runtime.worker import Mailbox, Worker

log = logging.getLogger(__name__)
_CHUNKS_AT_ONCE = 4
"""Few, so that readings do not queue behind a bundle on a slow link."""
_SHORTEST_WAIT_S = 1.0
_LONGEST_WAIT_S = 60.0
_BACKLOG = 64


class Updating(Service):
    """Fetches a release's chunks, switches to its bundle, and watches that through its trial."""

    _updater: Updater

    def __init__(
        self,
        config: GatewayConfig,
        trust: TrustStore,
        running: Running,
        brokers: Brokers,
        recorder: Recorder,
        switcher: Switcher,
        status: StatusBoard,
        failures: Failures,
        mailbox: Mailbox,
    ) -> None:
        self._config = config
        self._trust = trust
        self._running = running
        self._brokers = brokers
        self._recorder = recorder
        self._switcher = switcher
        self._status = status
        self._failures = failures
        self._mailbox = mailbox
        self._slots = Slots(config.folder)
        self._thread = Worker("updater", self._mailbox, _BACKLOG)
        self._check = Checker(self._config.updates, self._recent)
        self._shown = UpdateStatus()
        self._asked: list[str] = []
        """The chunks subscribed to. The broker sends a retained one when a subscription to it starts."""
        self._postponed: dict[str, bytes] = {}
        self._asked_at = 0.0
        self._wait_s = _SHORTEST_WAIT_S
        self._jobs = self._engine_errors = self._alerts_opened = 0

    def starting_bundle(self, named: Bundle | None) -> Bundle | None:
        config = self._config
        bundle = self._slots.start(named)
        key = own_gateway_key(config.folder)
        changed = partial(self._mailbox.post, self._refresh)
        host = Host(config.gateway, self._bundle, self._check, self._switch, time.monotonic, changed, key)
        self._updater = Updater(self._slots, self._trust, config.updates, host)
        self._shown = self._updater.status
        return bundle

    def topics(self) -> list[str]:
        gateway = self._config.gateway
        return [release_topic(gateway), trust_topic(gateway), *(CHUNKS + name for name in self._asked)]

    def on_message(self, topic: str, payload: bytes, retained: bool) -> None:
        payload = payload[: MAX_MESSAGE_BYTES + 1]  # enough to be refused as oversized
        self._postponed.pop(topic, None)
        if not payload:
            return
        if self._jobs >= _BACKLOG // 2:  # a flood. The newest on a topic is what the broker would have kept
            self._postponed[topic] = payload
        elif topic.startswith(CHUNKS):
            self._run(partial(self._updater.add_chunk, topic.removeprefix(CHUNKS), payload))
        elif topic == release_topic(self._config.gateway):
            self._run(partial(self._updater.offer, payload))
        else:
            self._run(partial(self._learn, payload))

    def on_switch(self, engine: Engine) -> None:
        self._engine_errors = self._failures.count["engine"]
        self._alerts_opened = 0
        bundle = engine.bundle
        if self._slots.path(bundle.digest).exists():  # otherwise the next update must first write it, to go back to
            bundle.shed()

    def on_alert(self, change: Change) -> None:
        if self._slots.record.trial and change.is_news and change.alert.state == "open":
            self._alerts_opened += 1

    def tick(self) -> None:
        running = self._bundle()
        if self._asked and time.monotonic() - self._asked_at > self._wait_s and self._brokers.main.connected:
            self._wait_s = min(2 * self._wait_s, _LONGEST_WAIT_S)
            self._asked = []
            self._brokers.resubscribe()
        self._refresh()
        if self._jobs:
            return
        if running and self._slots.record.trial and self._failures.count["engine"] > self._engine_errors:
            self._engine_errors = self._failures.count["engine"]
            self._run(partial(self._updater.fail, running.digest, f"crashed: {self._failures.problem}"))
        elif self._alerts_opened > self._config.updates.max_extra_alerts:
            self._alerts_opened = 0
            self._run(self._updater.review)
        else:
            self._run(self._tend)

    def commands(self) -> dict[str, Command]:
        return {"approve": Command(Approve, self._approve), "bundle": Command(Section, self._send_bundle)}

    def status(self) -> dict[str, object]:
        return {"update": self._shown}

    def close(self) -> None:
        self._check.stop()
        self._slots.stop()

    def _approve(self, asked: Approve) -> dict[str, str]:
        verdict = self._updater.status.verdict
        if verdict is None or verdict.state != "waiting":
            raise KithError("no update is waiting for approval")
        if not verdict.bundle.startswith(asked.bundle):
            raise KithError(f"the bundle that waits is {verdict.bundle[:12]}, not {asked.bundle[:12]}")
        self._run(partial(self._updater.approve, verdict.release))
        return {"bundle": verdict.bundle, "release": verdict.release}

    def _send_bundle(self, _: Section) -> Sealed:
        """For a workstation that no longer has the file."""
        if (bundle := self._bundle()) is None:
            raise KithError("the gateway runs no bundle")
        path = self._slots.path(bundle.digest)
        return Sealed(path.read_bytes if path.exists() else bundle.to_bytes)

    def _run(self, job: Callable[[], object]) -> None:
        self._jobs += 1
        self._thread.run(job, self._done, self._done)

    def _done(self, outcome: object) -> None:
        self._jobs -= 1
        if isinstance(outcome, Exception):
            self._failures.note("the updater", outcome)
        for topic in [] if self._jobs else list(self._postponed):
            self.on_message(topic, self._postponed[topic], False)
        self._refresh()

    def _refresh(self) -> None:
        missing = self._updater.missing
        status = self._updater.status
        if (wanted := missing[:_CHUNKS_AT_ONCE]) != self._asked:
            if self._asked or not wanted:  # not a repeat: something has come
                self._wait_s = max(0.75 * self._wait_s, _SHORTEST_WAIT_S)
            self._asked = wanted
            self._asked_at = time.monotonic()
            self._brokers.resubscribe()
        if status != self._shown:
            stages = {each.verdict and (each.verdict.release, each.verdict.state) for each in (status, self._shown)}
            self._shown = status
            self._status.is_stale = True
            if len(stages) > 1:  # progress, and a stranger's refused messages, wait for the tick
                self._status.publish()

    # The rest runs on the updater's thread.

    def _bundle(self) -> Bundle | None:
        return engine.bundle if (engine := self._running.engine) else None

    def _tend(self) -> None:
        take_handed_over(self._config.folder, self._updater)
        self._updater.tick()

    def _learn(self, trust_file: bytes) -> None:
        try:
            self._trust.learn(Envelope.from_bytes(trust_file).chain)
        except KithError as error:
            log.debug("new keys are refused: %s", brief(error))

    def _recent(self) -> History | None:
        running = self._bundle()
        flushed = Future[None]()
        self._mailbox.post(self._recorder.flush)
        self._mailbox.post(partial(flushed.set_result, None))
        flushed.result()
        self._recorder.wait()
        return recent_readings(self._recorder.recording, running, self._running.now) if running else None

    def _switch(self, bundle: Bundle) -> None:
        switched = Future[None]()
        done = partial(switched.set_result, None)
        self._mailbox.post(partial(self._switcher.switch, bundle, done, switched.set_exception))
        switched.result()
