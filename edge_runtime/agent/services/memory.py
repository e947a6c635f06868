"""Hands freed memory back to the system. glibc would keep what a burst, warming or an old engine once took."""

from __future__ import annotations

import gc
import time
from typing import TYPE_CHECKING

from edge_runtime.agent.service import Service
from edge_runtime.memory import trim

if TYPE_CHECKING:
    from edge_runtime.agent.agent import Agent

_EVERY_S = 10.0


class Memory(Service):
    _due, _has_old_engine = 0.0, False

    def on_switch(self) -> None:
        self._due, self._has_old_engine = 0.0, True

    def tick(self) -> None:
        if time.monotonic() >= self._due:
            if self._has_old_engine:
                gc.collect()
            self._due, self._has_old_engine = time.monotonic() + _EVERY_S, False
            trim()


def start(agent: Agent) -> Service:
    return Memory(agent)
