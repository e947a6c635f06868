"""Joins the updater, on its own thread, to the broker and the live engine."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import TYPE_CHECKING

from edge_runtime.agent.service import Command, Service
from edge_runtime.alerts.alert import Change
from edge_runtime.bundle.bundle import Bundle
from edge_runtime.commands.limits import MAX_MESSAGE_BYTES
from edge_runtime.commands.messages import brief
from edge_runtime.data.history import History
from edge_runtime.errors import KithError
from edge_runtime.updates.checks import Checker, recent_readings
from edge_runtime.updates.messages import CHUNKS, Approve, UpdateStatus, release_topic, trust_topic
from edge_runtime.updates.slots import Slots
from edge_runtime.updates.stick import take_handed_over
from edge_runtime.updates.trust import Envelope
from edge_runtime.updates.trust_store import TrustStore
from edge_runtime.updates.updater import Host, Updater
from edge_runtime.worker import Worker

if TYPE_CHECKING:
    from edge_runtime.agent.agent import Agent

log = logging.getLogger(__name__)
_CHUNKS_AT_ONCE = 4
"""Few, so that readings do not queue behind a bundle on a slow link."""
_SHORTEST_WAIT_S, _LONGEST_WAIT_S = 1.0, 60.0
_BACKLOG = 64


class Updating(Service):
    _updater: Updater

    def __init__(self, agent: Agent, trust: TrustStore) -> None:
        super().__init__(agent)
        self._trust, self._slots = trust, Slots(agent.config.folder)
        self._thread = Worker("updater", agent.mailbox, _BACKLOG)
        self._check = Checker(agent.config.updates, self._recent)
        self._shown = UpdateStatus()
        self._asked: list[str] = []
        """The chunks subscribed to. The broker sends a retained one when a subscription to it starts."""
        self._postponed: dict[str, bytes] = {}
        self._asked_at, self._wait_s = 0.0, _SHORTEST_WAIT_S
        self._jobs = self._engine_errors = self._alerts_opened = 0

    def starting_bundle(self, named: Bundle | None) -> Bundle | None:
        bundle, config = self._slots.start(named), self.agent.config
        changed = partial(self.agent.mailbox.post, self._refresh)
        host = Host(config.gateway, self._running, self._check, self._switch, time.monotonic, changed)
        self._updater = Updater(self._slots, self._trust, config.updates, host)
        self._shown = self._updater.status
        return bundle

    def topics(self) -> list[str]:
        gateway = self.agent.config.gateway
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
        elif topic == release_topic(self.agent.config.gateway):
            self._run(partial(self._updater.offer, payload))
        else:
            self._run(partial(self._learn, payload))

    def on_switch(self) -> None:
        self._engine_errors, self._alerts_opened = self.agent.failures.count["engine"], 0
        bundle = self.agent.required_engine().bundle
        if self._slots.path(bundle.digest).exists():  # otherwise the next update must first write it, to go back to
            bundle.shed()

    def on_alert(self, change: Change) -> None:
        if self._slots.record.trial and change.is_news and change.alert.state == "open":
            self._alerts_opened += 1

    def tick(self) -> None:
        agent, running = self.agent, self._running()
        if self._asked and time.monotonic() - self._asked_at > self._wait_s and agent.links[""].connected:
            self._wait_s, self._asked = min(2 * self._wait_s, _LONGEST_WAIT_S), []
            agent.resubscribe()
        self._refresh()
        if self._jobs:
            return
        if running and self._slots.record.trial and agent.failures.count["engine"] > self._engine_errors:
            self._engine_errors = agent.failures.count["engine"]
            self._run(partial(self._updater.fail, running.digest, f"crashed: {agent.failures.problem}"))
        elif self._alerts_opened > agent.config.updates.max_extra_alerts:
            self._alerts_opened = 0
            self._run(self._updater.review)
        else:
            self._run(self._tend)

    def commands(self) -> dict[str, Command]:
        return {"approve": Command(Approve, self._approve)}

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

    def _run(self, job: Callable[[], object]) -> None:
        self._jobs += 1
        self._thread.run(job, self._done, self._done)

    def _done(self, outcome: object) -> None:
        self._jobs -= 1
        if isinstance(outcome, Exception):
            self.agent.failures.note("the updater", outcome)
        for topic in [] if self._jobs else list(self._postponed):
            self.on_message(topic, self._postponed[topic], False)
        self._refresh()

    def _refresh(self) -> None:
        missing, status = self._updater.missing, self._updater.status
        if (wanted := missing[:_CHUNKS_AT_ONCE]) != self._asked:
            if self._asked or not wanted:  # not a repeat: something has come
                self._wait_s = max(0.75 * self._wait_s, _SHORTEST_WAIT_S)
            self._asked, self._asked_at = wanted, time.monotonic()
            self.agent.resubscribe()
        if status != self._shown:
            stages = {each.verdict and (each.verdict.release, each.verdict.state) for each in (status, self._shown)}
            self._shown, self.agent.status_is_stale = status, True
            if len(stages) > 1:  # progress, and a stranger's refused messages, wait for the tick
                self.agent.status.publish()

    # The rest runs on the updater's thread.

    def _running(self) -> Bundle | None:
        return engine.bundle if (engine := self.agent.engine) else None

    def _tend(self) -> None:
        take_handed_over(self.agent.config.folder, self._updater)
        self._updater.tick()

    def _learn(self, trust_file: bytes) -> None:
        try:
            self._trust.learn(Envelope.from_bytes(trust_file).chain)
        except KithError as error:
            log.debug("new keys are refused: %s", brief(error))

    def _recent(self) -> History | None:
        agent, running, flushed = self.agent, self._running(), Future[None]()
        agent.mailbox.post(agent.recorder.flush)
        agent.mailbox.post(partial(flushed.set_result, None))
        flushed.result()
        agent.recorder.wait()
        return recent_readings(agent.recording, running, agent.now) if running else None

    def _switch(self, bundle: Bundle) -> None:
        switched = Future[None]()
        done = partial(switched.set_result, None)
        self.agent.mailbox.post(partial(self.agent.switcher.switch, bundle, done, switched.set_exception))
        switched.result()
