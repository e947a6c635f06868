"""Says so when the broker is there and no reading comes."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING

from edge_runtime.agent.service import Service
from edge_runtime.engine.silence import SILENT
from edge_runtime.tasks.results import Concern
from edge_runtime.times import MINUTE, NEVER, spoken

if TYPE_CHECKING:
    from edge_runtime.agent.agent import Agent

_KEY = "gateway/no_data"
_NEW_SITE_S = 600.0
"""A gateway that has never heard anything is most likely listening to the wrong topics."""


class NoData(Service):
    """It adds up the connected time, and counts no retained value: a broker that restarts each night hides nothing."""

    def __init__(self, agent: Agent) -> None:
        super().__init__(agent)
        recorded = agent.recording.span()
        self._is_new, self._quiet_since = recorded is None, recorded[1] if recorded else -NEVER
        self._quiet_s, self._ticked_at = 0.0, time.monotonic()
        self._message = ""

    def tick(self) -> None:
        agent, before = self.agent, self._ticked_at
        self._ticked_at = time.monotonic()
        if agent.intake.heard_live:
            agent.intake.heard_live, self._quiet_s, self._message = False, 0.0, ""
            self._quiet_since = agent.now
            if _KEY in agent.alerts.policy.state.conditions:
                agent.alerts.take([Concern(key=_KEY, time=agent.now, active=False)])
        elif agent.engine and agent.links[""].connected and not self._message:
            self._quiet_s += self._ticked_at - before
            is_new = self._is_new and not agent.intake.readings
            patience = min(agent.config.no_data_after, _NEW_SITE_S) if is_new else agent.config.no_data_after
            if self._quiet_s >= patience:
                self._message = f"The broker is connected but no reading came for {spoken(patience)}; check the topics."
                if not self._is_told_as_silence():
                    agent.alerts.take([Concern(key=_KEY, time=agent.now, active=True, message=self._message)])

    def problems(self) -> list[str]:
        return [self._message] if self._message else []

    def _is_told_as_silence(self) -> bool:
        """One sensor's battery that died last month says nothing about the others."""
        conditions = self.agent.alerts.policy.state.conditions
        silences = (each for key, each in conditions.items() if key.startswith(SILENT) and each.alert)
        return any(each.since >= self._quiet_since - MINUTE for each in silences)


def start(agent: Agent) -> Service:
    return NoData(agent)
