"""Keeps the alert policy on disk, and delivers its alerts in order through a bounded outbox."""

import logging
import sqlite3
from collections import deque
from itertools import islice

import msgspec
from paho.mqtt.client import MQTTMessageInfo

from edge_runtime.agent.parts.brokers import Brokers
from edge_runtime.agent.parts.running import Running
from edge_runtime.agent.parts.service import Command, Service, Services
from edge_runtime.agent.parts.status import StatusBoard
from edge_runtime.alerts.alert import Alert, Change
from edge_runtime.alerts.commands import Acknowledge, Maintenance, Snooze
from edge_runtime.alerts.policy import AlertPolicy, PolicyState
from edge_runtime.engine.engine import Engine
from edge_runtime.storage.store import Store
from edge_runtime.tasks.results import Concern
from edge_runtime.times import iso, micros

log = logging.getLogger(__name__)
MAX_OUTBOX = 10_000
"""Past this the oldest are dropped, and counted."""
_SENT_AT_ONCE = 1000
_RECORD = "alerts"


class AlertDesk(Service):
    """Takes every concern, and answers `ack`, `snooze` and `maintenance`."""

    def __init__(
        self, running: Running, brokers: Brokers, store: Store, status: StatusBoard, services: Services
    ) -> None:
        self._running = running
        self._brokers = brokers
        self._store = store
        self._status = status
        self._services = services
        self.policy = AlertPolicy("", self._store.get(_RECORD, PolicyState))
        self._outbox: deque[tuple[int, bytes]] = deque(self._store.db.execute("SELECT * FROM outbox ORDER BY number"))
        self._number = self._saved_number = self._outbox[-1][0] if self._outbox else 0
        self._sending: dict[int, MQTTMessageInfo] = {}
        self._dropped = 0
        self._problem = ""

    def take(self, concerns: list[Concern]) -> None:
        if changes := self.policy.feed(concerns, self._running.now):
            self._announce(changes)

    def on_switch(self, engine: Engine) -> None:
        self.policy.model = engine.bundle.digest
        names = {sensor.name for sensor in engine.bundle.manifest.sensors}

        def is_gone(concern: Concern) -> bool:
            if concern.sensors and names.isdisjoint(concern.sensors):
                return True
            return not (concern.key.startswith("gateway/") or engine.watches(concern.key))

        if changes := self.policy.retire(is_gone, self._running.now):
            self._announce(changes)

    def topics(self) -> list[str]:
        return [self._brokers.topic("alerts", "+")]

    def on_message(self, topic: str, payload: bytes, retained: bool) -> None:
        """Removes the retained topic of an alert that cleared while the broker or this gateway was away."""
        if retained and payload and topic.rpartition("/")[2] not in self.policy.state.episodes:
            self._brokers.publish(topic, b"", 1, True)

    def on_connect(self) -> None:
        self._sending.clear()
        self._deliver()
        for alert in self.policy.open_alerts:
            self._retain(alert)

    def tick(self) -> None:
        waiting = len(self._outbox)
        while self._outbox and (sent := self._sending.get(self._outbox[0][0])) and sent.is_published():
            del self._sending[self._outbox.popleft()[0]]
        if len(self._outbox) < waiting or self._problem:
            self._save()
        self._deliver()

    def commands(self) -> dict[str, Command]:
        return {
            "ack": Command(Acknowledge, self._acknowledge),
            "snooze": Command(Snooze, self._snooze),
            "maintenance": Command(Maintenance, self._maintain),
        }

    def status(self) -> dict[str, object]:
        until = self.policy.state.maintenance_until
        return {
            "open_alerts": len(self.policy.state.episodes),
            "maintenance_until": iso(until) if until > self._running.now else None,
            "alerts_waiting": len(self._outbox) - len(self._sending),
            "alerts_dropped": self._dropped,
        }

    def problems(self) -> list[str]:
        return [self._problem] if self._problem else []

    def close(self) -> None:
        self.tick()
        self._save()

    def _acknowledge(self, command: Acknowledge) -> dict[str, object]:
        chosen = self._chosen(command.alert)
        self._announce([change for alert_id in chosen for change in self.policy.acknowledge(alert_id)])
        return {"alerts": chosen}

    def _snooze(self, command: Snooze) -> dict[str, object]:
        chosen, until = self._chosen(command.alert), self._running.now + micros(command.seconds)
        self._announce([change for alert_id in chosen for change in self.policy.snooze(alert_id, until)])
        return {"alerts": chosen, "until": iso(until)}

    def _maintain(self, command: Maintenance) -> dict[str, object]:
        until = self._running.now + micros(command.seconds)
        self.policy.maintain(until)
        self._announce([])
        return {"until": iso(until) if command.seconds else None}

    def _chosen(self, alert_id: str) -> list[str]:
        return list(self.policy.state.episodes) if alert_id == "all" else [alert_id]

    def _announce(self, changes: list[Change]) -> None:
        """Nothing is told before it is on disk, unless the disk fails: then alerting matters more."""
        for change in changes:
            if change.is_news:
                self._number += 1
                self._outbox.append((self._number, msgspec.json.encode(change.alert)))
        while len(self._outbox) > MAX_OUTBOX:
            self._sending.pop(self._outbox.popleft()[0], None)
            self._dropped += 1
        self._save()
        self._deliver()
        for change in changes:
            if change.is_news:
                log.info("alert %s %s: %s", change.alert.id, change.alert.state, change.alert.message)
            self._retain(change.alert)
            self._tell_services(change)
        self._status.is_stale = True

    def _tell_services(self, change: Change) -> None:
        self._services.each(lambda service: service.on_alert(change))

    def _retain(self, alert: Alert) -> None:
        payload = msgspec.json.encode(alert) if alert.state == "open" else b""
        self._brokers.publish(self._brokers.topic("alerts", alert.id), payload, 1, True)

    def _deliver(self) -> None:
        for number, payload in islice(self._outbox, len(self._sending), _SENT_AT_ONCE):
            if not (sent := self._brokers.publish(self._brokers.topic("alerts"), payload, 1)):
                return
            self._sending[number] = sent

    def _save(self) -> None:
        store, oldest = self._store, self._outbox[0][0] if self._outbox else self._number + 1
        unsaved = islice(reversed(self._outbox), self._number - self._saved_number)
        try:
            with store.db:
                store.db.execute("DELETE FROM outbox WHERE number < ?", (oldest,))
                store.db.executemany("REPLACE INTO outbox VALUES (?, ?)", unsaved)
                store.put(_RECORD, self.policy.state)
        except sqlite3.Error as error:
            self._problem = f"alerts cannot be saved ({error}) and would not survive a restart; check the disk"
        else:
            self._saved_number, self._problem = self._number, ""
