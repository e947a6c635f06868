"""The commands `glance` and `summary`: live values and charts for the web console."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING

from edge_runtime.agent.service import Command, Service
from edge_runtime.agent.viewing.messages import AskGlance, AskSummary

if TYPE_CHECKING:
    from edge_runtime.agent.agent import Agent
    from edge_runtime.agent.viewing.viewer import Viewer

_KEPT_S = 120


class Viewing(Service):
    def __init__(self, agent: Agent) -> None:
        super().__init__(agent)
        self._viewer: Viewer | None = None
        self._asked_at = 0.0

    def commands(self) -> dict[str, Command]:
        return {
            "glance": Command(AskGlance, lambda asked: self._open().glance(asked), polled=True),
            "summary": Command(AskSummary, lambda asked: self._open().summary(asked), polled=True),
        }

    def on_switch(self) -> None:
        self._viewer = None

    def tick(self) -> None:
        if self._viewer and time.monotonic() - self._asked_at > _KEPT_S:
            self._viewer = None

    def _open(self) -> Viewer:
        from edge_runtime.agent.viewing.viewer import Viewer

        self._viewer = self._viewer or Viewer(self.agent, self.agent.required_engine())
        self._asked_at = time.monotonic()
        return self._viewer


def start(agent: Agent) -> Service | None:
    return Viewing(agent) if agent.config.trust else None
