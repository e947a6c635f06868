"""Publishes the tasks' results: each one, or on change and as a heartbeat."""

import time
from collections.abc import Hashable
from functools import lru_cache

import msgspec

from edge_runtime.agent.parts.brokers import Brokers
from edge_runtime.agent.parts.service import Service
from edge_runtime.data.readings import Readings
from edge_runtime.data.sensors import MAX_SENSORS
from edge_runtime.data.topic_names import escaped
from edge_runtime.engine.engine import Engine
from edge_runtime.tasks.results import Result

_encode = msgspec.json.Encoder().encode


class EveryResult(Service):
    """Sends every result, unretained."""

    def __init__(self, brokers: Brokers) -> None:
        self._brokers = brokers
        self._topic = lru_cache(2 * MAX_SENSORS)(lambda task, subject: brokers.topic(task, escaped(subject)))

    def on_readings(self, readings: Readings, results: list[Result]) -> None:
        publish, topic = self._brokers.publish, self._topic
        for result in results:
            publish(topic(result.task, result.subject()), _encode(result))


class ChangedResults(EveryResult):
    """A result that states something lasting, such as a label, is retained and repeated. Others go out once."""

    def __init__(self, brokers: Brokers, heartbeat_s: float) -> None:
        super().__init__(brokers)
        self._heartbeat_s = heartbeat_s
        self._standing: dict[str, tuple[Hashable, Result]] = {}
        self._beat_at = time.monotonic()

    def on_readings(self, readings: Readings, results: list[Result]) -> None:
        for result in results:
            topic, gist = self._topic(result.task, result.subject()), result.gist()
            if gist == result.time:
                self._brokers.publish(topic, _encode(result))
                continue
            before, self._standing[topic] = self._standing.get(topic), (gist, result)
            if before is None or before[0] != gist:
                self._brokers.publish(topic, _encode(result), retain=True)

    def on_switch(self, engine: Engine) -> None:
        """Withdraws what the new bundle will never say again."""
        manifest = engine.bundle.manifest
        subjects = {"", *(sensor.name for sensor in manifest.sensors)}
        for topic, (_, result) in list(self._standing.items()):
            if result.task not in manifest.tasks or result.subject() not in subjects:
                del self._standing[topic]
                self._brokers.publish(topic, b"", retain=True)

    def on_connect(self) -> None:
        self._beat_at = time.monotonic()
        for topic, (_, result) in self._standing.items():
            self._brokers.publish(topic, _encode(result), retain=True)

    def tick(self) -> None:
        if time.monotonic() - self._beat_at >= self._heartbeat_s:
            self.on_connect()
