"""Hands freed memory back to the system. glibc would keep what a burst, warming or an old engine once took."""

import gc
import time

from edge_runtime.agent.parts.service import Service
from edge_runtime.engine.engine import Engine
from edge_runtime.memory import trim

_EVERY_S = 10.0


class MemoryTrimming(Service):
    """Trims the heap every few seconds, and collects an old engine's garbage after a switch."""

    def __init__(self) -> None:
        self._due = 0.0
        self._has_old_engine = False

    def on_switch(self, engine: Engine) -> None:
        self._due = 0.0
        self._has_old_engine = True

    def tick(self) -> None:
        if time.monotonic() >= self._due:
            if self._has_old_engine:
                gc.collect()
            self._due = time.monotonic() + _EVERY_S
            self._has_old_engine = False
            trim()
