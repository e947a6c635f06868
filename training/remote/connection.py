"""The workstation as one more MQTT client."""

import queue
import socket
import time
from collections.abc import Callable, Iterator
from types import TracebackType
from typing import Any

import paho.mqtt.client as mqtt
from paho.mqtt.reasoncodes import ReasonCode

from edge_runtime.errors import KithError
from edge_runtime.mqtt.broker import KEEPALIVE_S, BrokerSettings, why_refused, why_unreachable
from edge_runtime.mqtt.message import Message

_ANSWER_S = 20.0
_MAX_WAITING = 200_000


class Connection:
    """A context manager. Once in, it reconnects and subscribes again by itself.

    Messages wait for `receive`, unless `on_message` is given: that is called on the network thread.
    """

    def __init__(self, settings: BrokerSettings, on_message: Callable[[Message], object] | None = None) -> None:
        self.address = settings.address
        self._client = settings.client(mqtt.Client)
        self._client.reconnect_delay_set(1, 5)
        self._client.on_socket_open = _send_at_once
        self._client.on_connect = self._connected
        self._client.on_subscribe = lambda _client, _data, mid, reasons, _: self._granted.put((mid, reasons))
        self._client.on_message = self._arrived
        self._messages: queue.Queue[Message] = queue.Queue()
        self._on_message = on_message or self._keep
        self._answers: queue.Queue[ReasonCode] = queue.Queue()
        self._granted: queue.Queue[tuple[int, list[ReasonCode]]] = queue.Queue()
        self._filters: set[str] = set()
        self._newest: mqtt.MQTTMessageInfo | None = None
        self.on_connect: Callable[[], object] = lambda: None
        """Called on the network thread at each connection, before its retained messages come."""

    def __enter__(self) -> "Connection":
        try:
            self._client.connect(self.address.host, self.address.port, KEEPALIVE_S)
        except OSError as error:
            raise KithError(why_unreachable(self.address, error)) from None
        self._client.loop_start()
        try:
            if (reason := self._answer(self._answers)).is_failure:
                raise KithError(why_refused(self.address, reason))
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        try:
            if kind is None:
                self.flush()
        finally:
            self.close()

    @property
    def connected(self) -> bool:
        return self._client.is_connected()

    def close(self) -> None:
        self._client.disconnect()
        self._client.loop_stop()

    def subscribe(self, *filters: str) -> None:
        """Returns once the broker has agreed."""
        self._filters.update(filters)
        asked = self._client.subscribe([(name, 1) for name in filters])[1]
        while (answer := self._answer(self._granted))[0] != asked:
            pass
        for name, reason in zip(filters, answer[1], strict=False):
            if reason.is_failure:
                raise KithError(f"the broker {self.address} refused the subscription to {name}; check its ACL")

    def unsubscribe(self, *filters: str) -> None:
        self._filters.difference_update(filters)
        self._client.unsubscribe(list(filters))

    def publish(self, topic: str, payload: bytes | str, qos: int = 1, retain: bool = False) -> None:
        self._newest = self._client.publish(topic, payload, qos, retain)

    def flush(self) -> None:
        """Returns once the broker has all that was published."""
        if newest := self._newest:
            try:
                newest.wait_for_publish(3 * _ANSWER_S)
                if newest.is_published():
                    return
            except (RuntimeError, ValueError):
                pass
            raise KithError(f"lost the broker {self.address} before it had taken everything")

    def receive(self, seconds: float) -> Iterator[Message]:
        """Messages as they come, for this long."""
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            try:
                yield self._messages.get(timeout=left)
            except queue.Empty:
                return

    def _answer(self, answers: queue.Queue) -> Any:
        try:
            return answers.get(timeout=_ANSWER_S)
        except queue.Empty:
            raise KithError(
                f"the broker {self.address} does not answer; check its port, and mqtts:// for TLS"
            ) from None

    def _connected(self, client: mqtt.Client, _data: object, _flags: object, reason: ReasonCode, _: object) -> None:
        if not reason.is_failure:
            self.on_connect()
        if self._filters and not reason.is_failure:
            client.subscribe([(name, 1) for name in self._filters.copy()])
        self._answers.put(reason)

    def _arrived(self, _client: object, _data: object, message: mqtt.MQTTMessage) -> None:
        self._on_message(Message(time.time_ns() // 1000, message.topic, bytes(message.payload), message.retain))

    def _keep(self, message: Message) -> None:
        if self._messages.qsize() < _MAX_WAITING:
            self._messages.put(message)


def _send_at_once(_client: object, _data: object, opened: Any) -> None:
    """Otherwise a command that follows an acknowledgement waits 40 ms for the broker's own."""
    opened.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
