"""A paho client that reads and writes its socket in blocks.

Left alone, paho makes three system calls to read a message and one to send it, which is most of its cost.
"""

import io
import select
import ssl
import time
from typing import Any

from edge_runtime.mqtt.client import Client
from edge_runtime.payloads.errors import MAX_SPARKPLUG_BYTES

MAX_PACKET_BYTES = MAX_SPARKPLUG_BYTES + 2**17
"""The largest payload, and room for its topic."""
_BLOCK = 2**14
_LONGEST_WRITE = 2**16
"""A write is one WebSocket frame, and brokers cap those too."""
_LAST_WRITE_S = 1.0
_WOULD_BLOCK = (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError)


class BufferedSocket:
    """The methods that paho asks of a socket, as its own WebSocket wrapper has them."""

    def __init__(self, inner: Any, is_websocket: bool) -> None:
        """`inner` is a socket, with or without TLS, or paho's WebSocket around one."""
        self._inner = inner
        self._read = self._read_frames if is_websocket else inner.recv
        self.received = io.BytesIO()
        self.unsent = bytearray()
        self._ended = False
        self.fileno = inner.fileno
        self.setblocking = inner.setblocking

    def fill(self) -> int:
        """Reads one block. TLS gives whole records, of a block at most, so it keeps nothing back from `select`."""
        try:
            block = self._read(_BLOCK)
        except _WOULD_BLOCK:
            return 0
        except OSError:
            block = b""
        self.received = io.BytesIO(block)
        self._ended = not block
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
                del self.unsent[: self._inner.send(self.unsent[:_LONGEST_WRITE])]
        except _WOULD_BLOCK:
            pass
        except OSError:
            self.unsent.clear()  # the next read finds the connection gone

    def close(self) -> None:
        """paho closes straight after its DISCONNECT, which is still to be sent."""
        give_up = time.monotonic() + _LAST_WRITE_S
        self.flush()
        while self.unsent and (left := give_up - time.monotonic()) > 0:
            select.select((), [self], (), left)
            self.flush()
        self._inner.close()

    def _read_frames(self, size: int) -> bytes:
        """paho's WebSocket gives a frame at a time, and leaves the rest of a TLS record where `select` cannot see."""
        block = bytearray()
        while len(block) < size or self._inner.pending():
            try:
                frame = self._inner.recv(size)
            except _WOULD_BLOCK:
                if self._inner.pending():
                    continue
                if block:
                    break
                raise
            if not frame:
                break
            block += frame
        return bytes(block)


class BufferedClient(Client):
    """A client for a loop of one's own: `select` on it, then `read_block` and `write_out`."""

    buffered: BufferedSocket
    backlog_s = 0.0
    """The time spent on full blocks, each of which left more waiting. Its reader resets it."""
    heard_at = 0.0
    """When the broker last sent anything, in monotonic seconds."""
    _full_at = 0.0

    def _create_socket(self) -> Any:
        self.buffered = BufferedSocket(super()._create_socket(), self.transport == "websockets")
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
        now = time.monotonic()
        if size:
            self.heard_at = now
        if self._full_at:
            self.backlog_s += now - self._full_at
        self._full_at = now if size >= _BLOCK else 0.0
        position = self.buffered.received.tell
        while not self.loop_read() and position() < size:
            pass
        # paho would gather a packet of up to 256 MB. Cut short, it is still too long for any handler to accept.
        del self._in_packet["packet"][MAX_PACKET_BYTES:]
