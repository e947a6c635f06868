"""Says so when the broker is there and no reading comes."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING

from edge_runtime.agent.service import Service
from edge_runtime.results import Concern
from edge_runtime.times import spoken

if TYPE_CHECKING:
    from edge_runtime.agent.agent import Agent

_NEW_SITE_S = 600.0
"""A gateway that has never heard anything is most likely listening to the wrong topics."""


class NoData(Service):
    def __init__(self, agent: Agent) -> None:
        super().__init__(agent)
        self._is_new = agent.recording.span() is None
        self._count, self._quiet_since = 0, time.monotonic()
        self._message = ""

    def tick(self) -> None:
        agent, now = self.agent, time.monotonic()
        if agent.engine is None or not agent.links[""].connected:
            self._quiet_since = now
        elif agent.intake.readings > self._count:
            if self._message or not self._count:
                self._say("")
            self._count, self._quiet_since, self._is_new = agent.intake.readings, now, False
        elif not self._message:
            patience = min(agent.config.no_data_after, _NEW_SITE_S) if self._is_new else agent.config.no_data_after
            if now - self._quiet_since >= patience:
                self._say(f"The broker is connected but no reading came for {spoken(patience)}; check the topics.")

    def problems(self) -> list[str]:
        return [self._message] if self._message else []

    def _say(self, message: str) -> None:
        self._message, alerts = message, self.agent.alerts
        if not message or all(alert.source != "silent" for alert in alerts.policy.open_alerts):
            alerts.take([Concern(key="gateway/no_data", time=self.agent.now, active=bool(message), message=message)])


def start(agent: Agent) -> Service:
    return NoData(agent)
