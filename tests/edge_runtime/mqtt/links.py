"""A link with a loop around it, and a scripted broker with the rules of those that cannot be run here."""

import socket
import struct
import threading
import time
from contextlib import suppress

from edge_runtime.mqtt.broker import BrokerSettings
from edge_runtime.mqtt.connection import Connection
from edge_runtime.mqtt.link import Link, wait_for_traffic
from edge_runtime.worker import Mailbox
from tests.support.live import wait_for

CONNECT, PUBLISH, SUBSCRIBE, UNSUBSCRIBE, PINGREQ = 1, 3, 8, 10, 12


class Served:
    """A link as the agent runs it."""

    def __init__(self, url, filters, state=None, **settings):
        self.mailbox = Mailbox()
        self.link = Link("", BrokerSettings(url=url, **settings), "kith-gw", self.mailbox, state)
        self.heard = []
        self.queued = []
        self.link.on_message = self._hear
        self.link.subscribe_to(dict.fromkeys(filters, 1))

    def serve(self, seconds):
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            self.link.tend()
            for ready in wait_for_traffic([self.link], self.mailbox, 0.005):
                for call in self.mailbox.take() if ready is self.mailbox else [ready.read_block]:
                    call()

    def until(self, found):
        return wait_for(lambda: self.serve(0.01) or found(), seconds=30)

    def cut(self):
        """With no goodbye, and with its last acknowledgements unsent."""
        if client := self.link.client:
            client.buffered.unsent.clear()
            client.buffered.close()

    def settle(self):
        """Returns once the broker has answered all that the link asked, and what those answers led it to ask."""
        self.until(lambda: self.link.connected)
        subscriptions = self.link._subscriptions
        self.until(lambda: not (subscriptions._subscribing or subscriptions._unsubscribing))
        pongs = []
        self.link.client.ping(lambda: pongs.append(1))
        self.until(lambda: pongs)
        return self

    def _hear(self, _client, _data, message):
        self.heard.append((message.topic, message.payload.decode()))
        if self.link.catching_up:
            self.queued.append(self.heard[-1])


def publish(url, *messages, retain=False, qos=1, **settings):
    with Connection(BrokerSettings(url=url, **settings)) as connection:
        for topic, payload in messages:
            connection.publish(topic, payload, qos, retain)


class ScriptedBroker:
    """Grants everything, over short packets. A test overrides the part that its broker does differently."""

    connack_properties = b""

    def __init__(self):
        self._server = socket.create_server(("127.0.0.1", 0))
        self.url = f"mqtt://127.0.0.1:{self._server.getsockname()[1]}"
        self.filters = set()
        self.is_mqtt5 = False
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._server.shutdown(socket.SHUT_RDWR)
        self._server.close()

    def send(self, first_byte, body=b""):
        self._peer.sendall(bytes([first_byte, len(body)]) + body)

    def hang_up(self):
        raise ConnectionAbortedError

    def on_subscribe(self, filters):
        """Gives a code for each."""
        self.filters.update(filters)
        return [0] * len(filters)

    def on_publish(self, packet_id):
        self.send(0x40, packet_id)

    def _accept(self):
        with suppress(OSError):
            while True:
                self._peer = self._server.accept()[0]
                self.filters = set()
                with self._peer, self._peer.makefile("rb") as stream, suppress(OSError, IndexError):
                    while True:
                        self._handle(stream.read(1)[0] >> 4, stream.read(_remaining_length(stream)))

    def _handle(self, kind, body):
        no_properties = b"\0" * self.is_mqtt5
        if kind == CONNECT:
            self.is_mqtt5 = body[6] == 5
            properties = bytes([len(self.connack_properties)]) + self.connack_properties
            self.send(0x20, b"\0\0" + properties * self.is_mqtt5)
        elif kind == SUBSCRIBE:
            codes = self.on_subscribe(_strings(body[2 + self.is_mqtt5 :], gap=1))
            self.send(0x90, body[:2] + no_properties + bytes(codes))
        elif kind == UNSUBSCRIBE:
            filters = _strings(body[2 + self.is_mqtt5 :], gap=0)
            self.filters.difference_update(filters)
            self.send(0xB0, body[:2] + no_properties * (1 + len(filters)))
        elif kind == PUBLISH:
            self.on_publish(body[2 + body[1] :][:2])
        elif kind == PINGREQ:
            self.send(0xD0)


def _remaining_length(stream):
    byte = stream.read(1)[0]
    return byte if byte < 128 else byte - 128 + 128 * _remaining_length(stream)


def _strings(body, gap):
    found = []
    while body:
        (size,) = struct.unpack_from("!H", body)
        found.append(body[2 : 2 + size].decode())
        body = body[2 + size + gap :]
    return found
