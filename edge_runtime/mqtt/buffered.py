"""A paho client that reads and writes its socket in blocks.

Left alone, paho makes three system calls to read a message and one to send it, which is most of its cost.
"""

import io
import socket
import ssl
import time
from contextlib import suppress
from typing import Any

import paho.mqtt.client as mqtt

from edge_runtime.payloads.errors import MAX_SPARKPLUG_BYTES

MAX_PACKET_BYTES = MAX_SPARKPLUG_BYTES + 2**17
"""The largest payload, and room for its topic."""
_BLOCK = 2**14
_WOULD_BLOCK = (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError)


class BufferedSocket:
    """The methods that paho asks of a socket, as its own WebSocket wrapper has them."""

    def __init__(self, inner: socket.socket) -> None:
        inner.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._inner = inner
        self.received = io.BytesIO()
        self.unsent = bytearray()
        self._ended = False
        self.fileno, self.setblocking = inner.fileno, inner.setblocking

    def fill(self) -> int:
        """Reads one block. TLS gives whole records, of a block at most, so it keeps nothing back from `select`."""
        try:
            block = self._inner.recv(_BLOCK)
        except _WOULD_BLOCK:
            return 0
        except OSError:
            block = b""
        self.received, self._ended = io.BytesIO(block), not block
        return len(block)

    def recv(self, size: int) -> bytes:
        if (data := self.received.read(size)) or self._ended:
            return data
        raise BlockingIOError

    def send(self, data: bytes) -> int:
        self.unsent += data
        return len(data)

    def flush(self) -> None:
        try:
            while self.unsent:
                del self.unsent[: self._inner.send(self.unsent)]
        except _WOULD_BLOCK:
            pass
        except OSError:
            self.unsent.clear()  # the next read finds the connection gone

    def close(self) -> None:
        with suppress(OSError):
            self._inner.settimeout(1)
            self._inner.sendall(self.unsent)  # paho closes straight after its DISCONNECT
        self._inner.close()


class BufferedClient(mqtt.Client):
    buffered: BufferedSocket
    backlog_s = 0.0
    """The time spent on full blocks, each of which left more waiting. Its reader resets it."""
    _full_at = 0.0

    def _create_socket(self) -> Any:
        self.buffered = BufferedSocket(super()._create_socket())  # type: ignore[arg-type]
        return self.buffered

    def fileno(self) -> int:
        return self.buffered.fileno()

    def write_out(self) -> bool:
        """Sends all that the socket will take now, and says whether that was everything."""
        if self.want_write():
            self.loop_write()
        self.buffered.flush()
        return not self.buffered.unsent

    def read_block(self) -> None:
        """Handles every packet in one block from the socket."""
        size = self.buffered.fill()
        if self._full_at or size == _BLOCK:
            now = time.monotonic()
            self.backlog_s += now - (self._full_at or now)
            self._full_at = now if size == _BLOCK else 0.0
        position = self.buffered.received.tell
        while not self.loop_read() and position() < size:
            pass
        # paho would gather a packet of up to 256 MB. Cut short, it is still too long for any handler to accept.
        del self._in_packet["packet"][MAX_PACKET_BYTES:]
