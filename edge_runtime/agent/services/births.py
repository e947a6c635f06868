"""Says which Sparkplug nodes cannot be read for want of a birth, and asks for one where that is allowed."""

from __future__ import annotations

import logging
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

from edge_runtime.agent.parts.alert_desk import AlertDesk
from edge_runtime.agent.parts.brokers import Brokers
from edge_runtime.agent.parts.intake import Intake
from edge_runtime.agent.parts.running import Running
from edge_runtime.agent.parts.service import Service
from edge_runtime.agent.parts.status import StatusBoard
from edge_runtime.payloads.settings import SparkplugSettings
from edge_runtime.tasks.results import Concern
from edge_runtime.times import MINUTE

if TYPE_CHECKING:
    from edge_runtime.payloads.sparkplug import Sparkplug

log = logging.getLogger(__name__)
_KEY = "gateway/birth/"
_REQUESTS_PER_TICK = 5
"""Births are large, and a whole plant should not send them in the same second."""


class Births(Service):
    """Watches the Sparkplug decoders for nodes that have not been born."""

    def __init__(
        self,
        settings: SparkplugSettings,
        running: Running,
        brokers: Brokers,
        intake: Intake,
        alerts: AlertDesk,
        status: StatusBoard,
    ) -> None:
        self._settings = settings
        self._running = running
        self._brokers = brokers
        self._intake = intake
        self._alerts = alerts
        self._board = status
        self._asked_at: dict[tuple[str, str, str], float] = {}
        self._status: dict[str, list[str]] = {}
        self._waiting: dict[str, list[str]] = {}

    def tick(self) -> None:
        unborn: list[str] = []
        skipped: list[str] = []
        self._waiting = {}
        for broker, sparkplug in self._decoders():
            gaps = [key for key, node in sparkplug.nodes.items() if node.skipped]
            unborn += map("/".join, sparkplug.unborn())
            skipped += map("/".join, gaps)
            self._waiting |= {"/".join(key): names for key, names in sparkplug.unreadable().items()}
            if self._settings.rebirth:
                self._ask(broker, [*sparkplug.unborn(), *gaps])
        status = {"waiting_for_birth": unborn, "lost_messages": skipped} if any(self._decoders()) else {}
        if status != self._status:
            self._status = status
            self._board.is_stale = True
        self._raise_concerns(unborn)

    def status(self) -> dict[str, object]:
        return {"sparkplug": self._status} if self._status else {}

    def problems(self) -> list[str]:
        return [self._sentence(node) for node in self._waiting]

    def _decoders(self) -> Iterator[tuple[str, Sparkplug]]:
        return ((name, each.sparkplug) for name, each in self._intake.decoders.items() if each.sparkplug)

    def _ask(self, broker: str, nodes: list[tuple[str, str]]) -> None:
        from edge_runtime.payloads.sparkplug_node import rebirth_request

        now = time.monotonic()
        interval = self._settings.rebirth_interval
        due = [
            node for node in dict.fromkeys(nodes) if now >= self._asked_at.get((broker, *node), -interval) + interval
        ]
        for node in due[:_REQUESTS_PER_TICK]:
            if self._brokers.links[broker].publish(*rebirth_request(*node, self._running.clock.now)):
                log.info("asked the Sparkplug node %s/%s for its birth", *node)
                self._asked_at[broker, *node] = now

    def _raise_concerns(self, unborn: list[str]) -> None:
        now = self._running.now
        alerts = self._alerts
        raised = {key.removeprefix(_KEY) for key in alerts.policy.state.conditions if key.startswith(_KEY)}
        concerns = [Concern(key=_KEY + node, time=now, active=False) for node in sorted(raised - set(unborn))]
        for node in sorted(self._waiting.keys() - raised):
            message = self._sentence(node)
            sensors = tuple(self._waiting[node])
            concerns.append(
                Concern(key=_KEY + node, time=now, active=True, message=message, sensors=sensors, open_after=MINUTE)
            )
        if concerns:
            alerts.take(concerns)

    def _sentence(self, node: str) -> str:
        remedy = (
            "have your SCADA host request a rebirth, or restart the node. That is needed each time the gateway "
            "connects, unless `sparkplug.rebirth = true` lets it ask"
        )
        if self._settings.rebirth:
            remedy = "check that the broker lets the gateway publish NCMD"
        return f"The Sparkplug node {node} cannot be read: waiting for birth; {remedy}."
