"""Tells systemd that the agent is ready, and from its own loop that it is still alive. See sd_notify(3)."""

import faulthandler
import socket
import threading
from collections.abc import MutableMapping
from contextlib import suppress

from edge_runtime.agent.parts.service import Service
from edge_runtime.engine.engine import Engine
from edge_runtime.times import MINUTE

WARMING_AT_MOST = 30 * MINUTE


class Watchdog(Service):
    """Speaks to the socket that systemd names in NOTIFY_SOCKET."""

    def __init__(self, address: str, timeout: int) -> None:
        self._timeout = timeout
        self._address = "\0" + address[1:] if address.startswith("@") else address
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self._socket.setblocking(False)
        self._thread = threading.current_thread()
        self._ready = False
        self._news = "READY=1\n"
        """Goes out with the next sign of life."""

    @classmethod
    def asked_for(cls, environment: MutableMapping[str, str]) -> "Watchdog | None":
        """None where systemd is not listening. The address is taken out, so that no child process speaks for us."""
        if not (address := environment.pop("NOTIFY_SOCKET", "")):
            return None
        faulthandler.enable()  # the watchdog's signal then leaves in the journal where the agent hung
        return cls(address, int(environment.get("WATCHDOG_USEC") or 0))

    def prepare(self, engine: Engine, shift: int) -> None:
        """After a jump of the clock, as at a Pi's every boot, the loop itself warms an engine."""
        if self._ready and self._timeout and threading.current_thread() is self._thread:
            self._send(f"WATCHDOG_USEC={max(self._timeout, WARMING_AT_MOST)}")
            self._news = f"WATCHDOG_USEC={self._timeout}\n"

    def tick(self) -> None:
        if self._send(self._news + "WATCHDOG=1"):
            self._ready = True
            self._news = ""

    def close(self) -> None:
        self._send("STOPPING=1")

    def _send(self, text: str) -> bool:
        with suppress(OSError):  # systemd is busy or reloading; the next tick tries again
            return bool(self._socket.sendto(text.encode(), self._address))
        return False
