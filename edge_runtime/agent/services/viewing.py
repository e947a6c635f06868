"""The commands `glance` and `summary`: live values and charts for the web console."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING

from edge_runtime.agent.parts.recorder import Recorder
from edge_runtime.agent.parts.running import Running
from edge_runtime.agent.parts.service import Command, Service
from edge_runtime.agent.viewing.messages import AskGlance, AskSummary
from edge_runtime.engine.engine import Engine

if TYPE_CHECKING:
    from edge_runtime.agent.viewing.viewer import Viewer

_KEPT_S = 120


class Viewing(Service):
    """Keeps a `Viewer` for as long as a console keeps asking."""

    def __init__(self, running: Running, recorder: Recorder) -> None:
        self._running = running
        self._recorder = recorder
        self._viewer: Viewer | None = None
        self._asked_at = 0.0

    def commands(self) -> dict[str, Command]:
        return {
            "glance": Command(AskGlance, lambda asked: self._open().glance(asked), polled=True),
            "summary": Command(AskSummary, lambda asked: self._open().summary(asked), polled=True),
        }

    def on_switch(self, engine: Engine) -> None:
        self._viewer = None

    def tick(self) -> None:
        if self._viewer and time.monotonic() - self._asked_at > _KEPT_S:
            self._viewer = None

    def _open(self) -> Viewer:
        from edge_runtime.agent.viewing.viewer import Viewer

        self._viewer = self._viewer or Viewer(self._running, self._recorder, self._running.required_engine())
        self._asked_at = time.monotonic()
        return self._viewer
