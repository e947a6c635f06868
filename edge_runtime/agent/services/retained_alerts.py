"""Keeps `kith/<gateway>/alerts/<id>` retained for each open alert, and for no other of this gateway's."""

import time

import msgspec
from msgspec.structs import replace

from edge_runtime.agent.parts.alert_desk import AlertDesk
from edge_runtime.agent.parts.brokers import Brokers
from edge_runtime.agent.parts.running import Running
from edge_runtime.agent.parts.service import Service
from edge_runtime.alerts.alert import Alert, Change
from edge_runtime.alerts.condition import Condition
from edge_runtime.alerts.state import Incident
from edge_runtime.tasks.results import Concern
from edge_runtime.times import MINUTE, to_instant

_ALONE_AFTER_S = 60.0
"""Two gateways with one id throw each other off the broker well within this."""


class RetainedAlerts(Service):
    """A retained alert that this gateway does not know stays until no twin has shown itself, as it may be a twin's.

    A crossed limit that its own disk failed to keep is taken up again.
    """

    def __init__(self, running: Running, brokers: Brokers, alerts: AlertDesk) -> None:
        self._running = running
        self._started = running.now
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
        if not (retained and payload) or alert_id in self._alerts.policy.state.incidents:
            return
        try:
            alert = msgspec.json.decode(payload, type=Alert)
        except (ValueError, RecursionError):
            self._brokers.publish(topic, b"", 1, True)
            return
        if alert.id != alert_id or not self._take_up(alert):
            self._unknown.add(alert_id)

    def tick(self) -> None:
        if self._unknown and self._brokers.main.connected and time.monotonic() - self._connected_at > _ALONE_AFTER_S:
            for alert_id in self._unknown - self._alerts.policy.state.incidents.keys():
                self._retain(alert_id, b"")
            self._unknown.clear()

    def _take_up(self, alert: Alert) -> bool:
        """Only while no reading has come from its sensor, since that would be the better word."""
        engine = self._running.engine
        state = self._alerts.policy.state
        if not (engine and alert.source == "limit" and engine.watches(alert.key)) or alert.key in state.conditions:
            return False
        if alert.state != "open" or alert.time.tzinfo is None or alert.start.tzinfo is None:
            return False
        about = [index for index, each in enumerate(engine.bundle.manifest.sensors) if each.name in alert.sensors]
        if not about or engine.stream.heard[about].max() >= self._started:
            return False
        if to_instant(alert.time) <= self._alerts.remembers_until:
            return False
        concern = Concern(
            key=alert.key,
            time=to_instant(alert.time),
            active=True,
            message=alert.message,
            severity=alert.severity,
            sensors=alert.sensors,
            clear_after=MINUTE,
        )
        alert = replace(alert, snoozed_until=None)
        state.conditions[alert.key] = Condition(concern, to_instant(alert.start), alert=alert.id)
        state.incidents[alert.id] = Incident(alert, [alert.key])
        self._alerts.announce([Change(alert, is_news=False)])
        return True

    def _retain(self, alert_id: str, payload: bytes) -> None:
        self._brokers.publish(self._brokers.topic("alerts", alert_id), payload, 1, True)
