"""The announcements of alerts, in order, from the moment that they are made until the broker surely has them."""

import sqlite3
import time
from collections import deque
from dataclasses import dataclass
from itertools import islice

import msgspec
from paho.mqtt.client import MQTTMessageInfo

from edge_runtime.agent.parts.brokers import Brokers
from edge_runtime.alerts.alert import Alert

MAX_OUTBOX = 10_000
"""Past this the oldest are dropped, and counted."""
_SENT_AT_ONCE = 1000
_SETTLED_AFTER_S = 3.0
"""A broker acknowledges before it forwards. What it took just before a link broke may be lost, and is sent again."""


@dataclass
class _Delivery:
    receipt: MQTTMessageInfo
    sent_at: float


class AlertOutbox:
    """Mirrors the table `outbox` of state.db. Delivery is at least once."""

    def __init__(self, brokers: Brokers, database: sqlite3.Connection) -> None:
        self.dropped = 0
        self._brokers = brokers
        self._waiting: deque[tuple[int, bytes]] = deque(database.execute("SELECT * FROM outbox ORDER BY number"))
        self._number = self._waiting[-1][0] if self._waiting else 0
        self._saved_number = self._number
        self._deliveries: dict[int, _Delivery] = {}
        self._online_on = 0
        """The connection on which the gateway has said `online`. Nothing goes out on another."""

    @property
    def unsent(self) -> int:
        return len(self._waiting) - len(self._deliveries)

    def add(self, alert: Alert) -> None:
        self._number += 1
        self._waiting.append((self._number, msgspec.json.encode(alert)))
        if len(self._waiting) > MAX_OUTBOX:
            self._deliveries.pop(self._waiting.popleft()[0], None)
            self.dropped += 1

    def ids(self, state: str) -> set[str]:
        """Of the alerts that are announced in here as `open`, or as `cleared`."""
        found = set()
        for _, payload in self._waiting:
            try:
                alert = msgspec.json.decode(payload, type=Alert)
            except (ValueError, TypeError):  # a damaged row
                continue
            if alert.state == state:
                found.add(alert.id)
        return found

    def start_over(self) -> None:
        """The gateway is online on a new connection."""
        self._online_on = self._brokers.main.connections
        self._deliveries.clear()
        self.deliver()

    def deliver(self) -> None:
        if self._online_on != self._brokers.main.connections:
            return
        for number, payload in islice(self._waiting, len(self._deliveries), _SENT_AT_ONCE):
            if not (receipt := self._brokers.publish(self._brokers.topic("alerts"), payload, 1)):
                return
            self._deliveries[number] = _Delivery(receipt, time.monotonic())

    def drop_delivered(self, settled_after_s: float = _SETTLED_AFTER_S) -> bool:
        """Says whether there were any."""
        before = len(self._waiting)
        while self._waiting and self._brokers.main.connected:
            delivery = self._deliveries.get(self._waiting[0][0])
            if not (delivery and delivery.receipt.is_published()):
                break
            if time.monotonic() - delivery.sent_at < settled_after_s:
                break
            del self._deliveries[self._waiting.popleft()[0]]
        return len(self._waiting) < before

    def write(self, database: sqlite3.Connection) -> None:
        """Within the caller's transaction. Call `written` once that is committed."""
        oldest = self._waiting[0][0] if self._waiting else self._number + 1
        unsaved = islice(reversed(self._waiting), self._number - self._saved_number)
        database.execute("DELETE FROM outbox WHERE number < ?", (oldest,))
        database.executemany("REPLACE INTO outbox VALUES (?, ?)", unsaved)

    def written(self) -> None:
        self._saved_number = self._number
