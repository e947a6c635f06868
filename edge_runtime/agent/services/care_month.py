"""Keeps the last month of the care task's days retained, for the console and for dashboards."""

from __future__ import annotations

import datetime
from typing import TYPE_CHECKING, cast

import msgspec

from edge_runtime.agent.parts.brokers import Brokers
from edge_runtime.agent.parts.running import Running
from edge_runtime.agent.parts.service import Service
from edge_runtime.engine.engine import Engine

if TYPE_CHECKING:
    from edge_runtime.tasks.care.task import CareTask

_DAYS = 30


class CareMonth(Service):
    """Publishes `care/month` on each connection and each new day. Today itself is in the task's result."""

    def __init__(self, running: Running, brokers: Brokers) -> None:
        self._running = running
        self._brokers = brokers
        self._sent_on: datetime.date | None = None

    def on_connect(self) -> None:
        self._sent_on = None

    def on_switch(self, engine: Engine) -> None:
        if self._sent_on and "care" not in engine.tasks:
            self._publish(b"")
        self._sent_on = None

    def tick(self) -> None:
        engine = self._running.engine
        task = cast("CareTask | None", engine.tasks.get("care") if engine else None)
        if task and task.date != self._sent_on and self._publish(msgspec.json.encode({"days": task.past_days(_DAYS)})):
            self._sent_on = task.date

    def _publish(self, payload: bytes) -> bool:
        return bool(self._brokers.publish(self._brokers.topic("care", "month"), payload, 1, True))
