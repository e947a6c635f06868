"""Keeps `kith/<gateway>/alerts/<id>` retained for each open alert, and for no other of this gateway's."""

import time

import msgspec

from edge_runtime.agent.parts.alert_desk import AlertDesk
from edge_runtime.agent.parts.brokers import Brokers
from edge_runtime.agent.parts.service import Service
from edge_runtime.alerts.alert import Alert, Change

_ALONE_AFTER_S = 60.0
"""Two gateways with one id throw each other off the broker well within this."""


class RetainedAlerts(Service):
    """An alert that this gateway does not know may be a twin's, so it stays until no twin has shown itself."""

    def __init__(self, brokers: Brokers, alerts: AlertDesk) -> None:
        self._brokers = brokers
        self._alerts = alerts
        self._unknown: set[str] = set()
        self._connected_at = 0.0

    def topics(self) -> list[str]:
        return [self._brokers.topic("alerts", "+")]

    def on_connect(self) -> None:
        self._connected_at = time.monotonic()
        self._unknown.clear()
        for alert_id in self._alerts.outbox.ids("cleared"):
            self._retain(alert_id, b"")
        for alert in self._alerts.policy.open_alerts:
            self._retain(alert.id, msgspec.json.encode(alert))

    def on_alert(self, change: Change) -> None:
        alert = change.alert
        self._retain(alert.id, msgspec.json.encode(alert) if alert.state == "open" else b"")

    def on_message(self, topic: str, payload: bytes, retained: bool) -> None:
        alert_id = topic.rpartition("/")[2]
        if not (retained and payload) or alert_id in self._alerts.policy.state.episodes:
            return
        try:
            msgspec.json.decode(payload, type=Alert)
        except (ValueError, RecursionError):
            self._brokers.publish(topic, b"", 1, True)
        else:
            self._unknown.add(alert_id)

    def tick(self) -> None:
        if self._unknown and self._brokers.main.connected and time.monotonic() - self._connected_at > _ALONE_AFTER_S:
            for alert_id in self._unknown - self._alerts.policy.state.episodes.keys():
                self._retain(alert_id, b"")
            self._unknown.clear()

    def _retain(self, alert_id: str, payload: bytes) -> None:
        self._brokers.publish(self._brokers.topic("alerts", alert_id), payload, 1, True)
