"""Publishes the tasks' results: each one, or on change and as a heartbeat."""

import sqlite3
import time
from collections.abc import Hashable
from contextlib import suppress
from functools import lru_cache

import msgspec

from edge_runtime.agent.parts.brokers import Brokers
from edge_runtime.agent.parts.service import Service
from edge_runtime.data.readings import Readings
from edge_runtime.data.sensors import MAX_SENSORS
from edge_runtime.data.topic_names import escaped
from edge_runtime.engine.engine import Engine
from edge_runtime.storage.store import Store
from edge_runtime.tasks.results import Result

_RECORD = "result_topics"
_encode = msgspec.json.Encoder().encode


class EveryResult(Service):
    """Sends every result, unretained."""

    def __init__(self, brokers: Brokers) -> None:
        self._brokers = brokers
        self._topic = lru_cache(2 * MAX_SENSORS)(lambda task, subject: brokers.topic(task, escaped(subject)))

    def on_readings(self, readings: Readings, results: list[Result]) -> None:
        publish = self._brokers.publish
        topic = self._topic
        for result in results:
            publish(topic(result.task, result.subject()), _encode(result))


class ChangedResults(EveryResult):
    """A result that states something lasting, such as a label, is retained and repeated. Others go out once."""

    def __init__(self, brokers: Brokers, store: Store, heartbeat_s: float) -> None:
        super().__init__(brokers)
        self._heartbeat_s = heartbeat_s
        self._standing: dict[str, tuple[Hashable, Result]] = {}
        self._beat_at = time.monotonic()
        self._store = store
        self._maybe_retained = store.get(_RECORD, set[str]) or set()
        """Every topic on which this gateway may have left a result, also in an earlier run."""
        self._in_use: set[str] | None = None

    def on_readings(self, readings: Readings, results: list[Result]) -> None:
        for result in results:
            topic = self._topic(result.task, result.subject())
            gist = result.gist()
            if gist == result.time:
                self._brokers.publish(topic, _encode(result))
                continue
            before = self._standing.get(topic)
            self._standing[topic] = gist, result
            if before is None or before[0] != gist:
                self._brokers.publish(topic, _encode(result), retain=True)

    def on_switch(self, engine: Engine) -> None:
        self._in_use = {self._topic(name, subject) for name, task in engine.tasks.items() for subject in task.subjects}
        self._standing = {topic: each for topic, each in self._standing.items() if topic in self._in_use}
        self._withdraw_unused()

    def on_connect(self) -> None:
        self._withdraw_unused()
        self._beat()

    def tick(self) -> None:
        if time.monotonic() - self._beat_at >= self._heartbeat_s:
            self._beat()

    def _beat(self) -> None:
        self._beat_at = time.monotonic()
        for topic, (_, result) in self._standing.items():
            self._brokers.publish(topic, _encode(result), retain=True)

    def _withdraw_unused(self) -> None:
        """What the running bundle will never say again must not stand on the broker as if it were current."""
        if self._in_use is None:
            return
        unused = sorted(self._maybe_retained - self._in_use)
        left = self._in_use | {topic for topic in unused if not self._brokers.publish(topic, b"", retain=True)}
        if left != self._maybe_retained:
            self._maybe_retained = left
            with suppress(sqlite3.Error):  # the alert desk reports a failing disk
                self._store.put(_RECORD, left)
