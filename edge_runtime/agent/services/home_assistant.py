"""Announces the gateway to Home Assistant, and keeps the retained list of problems that its entities read."""

import logging
import sqlite3
import time
from contextlib import suppress
from math import inf

import msgspec

from edge_runtime.agent.config import GatewayConfig
from edge_runtime.agent.home_assistant.entities import PROBLEMS, Entities, activities, discovery_message
from edge_runtime.agent.parts.alert_desk import AlertDesk
from edge_runtime.agent.parts.brokers import Brokers
from edge_runtime.agent.parts.running import Running
from edge_runtime.agent.parts.service import Service
from edge_runtime.alerts.alert import Change
from edge_runtime.engine.engine import Engine
from edge_runtime.storage.store import Store

log = logging.getLogger(__name__)
_RECORD = "home_assistant"
_MESSAGES_LISTED = 10
_SLOWER_BY_S = 300.0
"""After a broker's restart, Home Assistant may be back this much later than the gateway."""
_AFTER_BIRTH_S = 2.0
"""Many births in a row get one answer."""


class _Announced(msgspec.Struct):
    topic: str = ""
    platforms: dict[str, str] = {}


class HomeAssistant(Service):
    """The gateway's device in Home Assistant."""

    def __init__(
        self, config: GatewayConfig, running: Running, brokers: Brokers, store: Store, alerts: AlertDesk
    ) -> None:
        self._config = config
        self._running = running
        self._brokers = brokers
        self._store = store
        self._alerts = alerts
        self._settings = self._config.home_assistant
        self._announced = self._store.get(_RECORD, _Announced) or _Announced()
        self._activities: tuple[str, ...] = ()
        self._announce_at: float | None = None
        self._problems_changed = False
        self._strangers: list[str] = []
        self._may_be_away_until = 0.0
        self._missed: set[str] = set()
        """The alerts that were announced while Home Assistant may have been away. It keeps no event for later."""

    def topics(self) -> list[str]:
        return [f"{self._settings.prefix}/status"] if self._settings.enabled else []

    def on_connect(self) -> None:
        self._may_be_away_until = max(self._may_be_away_until, time.monotonic() + _SLOWER_BY_S)
        self._missed |= self._alerts.outbox.ids("open")
        self._announce()
        self._list_problems()

    def on_switch(self, engine: Engine) -> None:
        if self._brokers.main.connected:
            self._announce()

    def on_message(self, topic: str, payload: bytes, retained: bool) -> None:
        """Its birth may follow a broker's restart that lost what was retained."""
        if payload == b"online" and not retained and self._announce_at is None:
            self._announce_at = time.monotonic() + _AFTER_BIRTH_S
        elif payload == b"offline":
            if time.monotonic() > self._may_be_away_until:
                self._missed.clear()
            self._may_be_away_until = inf

    def on_alert(self, change: Change) -> None:
        self._problems_changed = True
        if change.alert.state == "cleared":
            self._missed.discard(change.alert.id)
        elif change.is_news and time.monotonic() <= self._may_be_away_until:
            self._missed.add(change.alert.id)

    def tick(self) -> None:
        is_due = self._announce_at is not None and time.monotonic() >= self._announce_at
        if is_due:
            self._announce_at = None
        if is_due or activities(self._running.engine) != self._activities:
            self._announce()
        if is_due:
            self._repeat_missed()
        if self._problems_changed:
            self._list_problems()

    def problems(self) -> list[str]:
        return [f"home_assistant.sensors names {name!r}, which is not in the bundle" for name in self._strangers]

    def _announce(self) -> None:
        old = self._announced
        new = _Announced()
        gateway = self._config.gateway
        self._activities = activities(self._running.engine)
        if self._settings.enabled:
            entities = Entities(self._config, self._running.engine)
            platforms = {key: entity["platform"] for key, entity in entities.components.items()}
            new = _Announced(self._settings.config_topic(gateway), platforms)
            # An entity is removed by sending its platform alone, and only then leaving it out.
            if gone := {key: {"platform": old.platforms[key]} for key in old.platforms.keys() - platforms.keys()}:
                self._brokers.publish(new.topic, discovery_message(gateway, entities.components | gone), 1, True)
            if not self._brokers.publish(new.topic, discovery_message(gateway, entities.components), 1, True):
                return
            if entities.left_out and new != old:
                log.info("%d sensors get no entities; choose with home_assistant.sensors", entities.left_out)
            names = (
                {sensor.name for sensor in self._running.engine.bundle.manifest.sensors}
                if self._running.engine
                else None
            )
            self._strangers = sorted(set(self._settings.sensors or ()) - names) if names else []
        if old.topic not in ("", new.topic) and not self._brokers.publish(old.topic, b"", 1, True):
            return
        if new != old:
            self._announced = new
            with suppress(sqlite3.Error):  # the alert desk reports a failing disk
                self._store.put(_RECORD, new)

    def _repeat_missed(self) -> None:
        """To other subscribers each is a repeat, with the same id, state and time."""
        if time.monotonic() <= self._may_be_away_until:
            for alert in self._alerts.policy.open_alerts:
                if alert.id in self._missed and not (alert.acknowledged or alert.snoozed_until or alert.settled):
                    self._alerts.outbox.add(alert)
        self._missed.clear()
        self._may_be_away_until = 0.0

    def _list_problems(self) -> None:
        self._problems_changed = False
        alerts = self._alerts.policy.open_alerts[::-1]
        problems = [alert for alert in alerts if not alert.settled]
        listed = {
            source: [alert.message for alert in problems if source in ("any", *alert.sources)][:_MESSAGES_LISTED]
            for source in PROBLEMS
        }
        listed["settled"] = [alert.message for alert in alerts if alert.settled][:_MESSAGES_LISTED]
        self._brokers.publish(self._brokers.topic("problems"), msgspec.json.encode(listed), 1, True)
