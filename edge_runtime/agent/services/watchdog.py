"""Tells systemd that the agent is ready, and from its own loop that it is still alive. See sd_notify(3)."""

from __future__ import annotations

import faulthandler
import os
import socket
import threading
from contextlib import suppress
from typing import TYPE_CHECKING

from edge_runtime.agent.service import Service
from edge_runtime.engine.engine import Engine
from edge_runtime.times import MINUTE

if TYPE_CHECKING:
    from edge_runtime.agent.agent import Agent

WARMING_AT_MOST = 30 * MINUTE


class Watchdog(Service):
    def __init__(self, agent: Agent, address: str, timeout: int) -> None:
        super().__init__(agent)
        self._address = "\0" + address[1:] if address.startswith("@") else address
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self._socket.setblocking(False)
        self._timeout, self._thread = timeout, threading.current_thread()
        self._ready = False
        self._news = "READY=1\n"
        """Goes out with the next sign of life."""

    def prepare(self, engine: Engine) -> None:
        """After a jump of the clock, as at a Pi's every boot, the loop itself warms an engine."""
        if self._ready and self._timeout and threading.current_thread() is self._thread:
            self._send(f"WATCHDOG_USEC={max(self._timeout, WARMING_AT_MOST)}")
            self._news = f"WATCHDOG_USEC={self._timeout}\n"

    def tick(self) -> None:
        if self._send(self._news + "WATCHDOG=1"):
            self._ready, self._news = True, ""

    def close(self) -> None:
        self._send("STOPPING=1")

    def _send(self, text: str) -> bool:
        with suppress(OSError):  # systemd is busy or reloading; the next tick tries again
            return bool(self._socket.sendto(text.encode(), self._address))
        return False


def start(agent: Agent) -> Service | None:
    if not (address := os.environ.pop("NOTIFY_SOCKET", "")):
        return None
    faulthandler.enable()  # the watchdog's signal then leaves in the journal where the agent hung
    return Watchdog(agent, address, int(os.environ.get("WATCHDOG_USEC") or 0))
