"""paho's client, with what paho leaves to its users.

This and `buffered` are the only modules that touch paho's private names. tests/edge_runtime/test_private_names.py
fails if a new paho changes one.
"""

import socket
from collections.abc import Callable

import paho.mqtt.client as mqtt
from paho.mqtt.enums import MQTTErrorCode
from paho.mqtt.properties import Properties

FILTERS_A_PACKET = 8
"""The most that AWS IoT Core takes in one SUBSCRIBE."""


class Client(mqtt.Client):
    """Sends small packets at once, can ping on demand, and can keep to a broker's Receive Maximum."""

    _on_pong: Callable[[], object] | None = None

    def ping(self, on_pong: Callable[[], object] | None = None) -> None:
        """Makes a round trip to the broker. It sets no deadline: the keep-alive has its own."""
        self._on_pong = on_pong
        self._send_simple_command(mqtt.PINGREQ)

    def keep_to_receive_maximum(self, connack: Properties | None) -> None:
        """An MQTT 5 broker drops a client that has more unacknowledged messages. paho never reads the number."""
        allowed = getattr(connack, "ReceiveMaximum", self.max_inflight_messages)
        self._max_inflight_messages = min(allowed, self.max_inflight_messages)

    def _handle_pingresp(self) -> MQTTErrorCode:
        outcome = super()._handle_pingresp()
        on_pong = self._on_pong
        self._on_pong = None
        if on_pong:
            on_pong()
        return outcome

    def _create_socket_connection(self) -> socket.socket:
        opened = super()._create_socket_connection()
        # Otherwise a message that follows an acknowledgement waits 40 ms for the broker's own.
        opened.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return opened


def in_packets(filters: list[str]) -> list[list[str]]:
    return [filters[start : start + FILTERS_A_PACKET] for start in range(0, len(filters), FILTERS_A_PACKET)]
