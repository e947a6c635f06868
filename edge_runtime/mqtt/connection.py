"""A blocking MQTT client, for commands, the console and `kith serve`. The agent has a `Link` instead."""

import logging
import queue
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from types import TracebackType
from typing import Any

import paho.mqtt.client as mqtt
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from edge_runtime.errors import KithError
from edge_runtime.mqtt.broker import (
    KEEPALIVE_S,
    PASSWORD_VARIABLE,
    BrokerSettings,
    in_brokers_words,
    why_refused,
    why_unanswered,
    why_unreachable,
)
from edge_runtime.mqtt.client import Client, in_packets
from edge_runtime.mqtt.message import Message
from edge_runtime.mqtt.session import connect_options

log = logging.getLogger(__name__)
_ANSWER_S = 20.0
_MAX_KEPT = 200_000
_QUIET_S = 0.2
"""Some brokers look their retained messages up after they have answered the subscription."""
_LONGEST_RETAINED_S = 60.0
_NEVER_DROPPED = 1000
"""mosquitto's default `max_queued_messages`. Of a longer burst it drops what the socket does not take at once."""
_REPEATS = 3


class Connection:
    """A context manager. Once in, it reconnects and subscribes again by itself.

    `on_message` is called on the network thread. It subscribes at QoS 0: with no session QoS 1 delivers nothing
    more, and at QoS 1 mosquitto drops the retained messages past the 1,020th. With `keep_session` it
    subscribes at QoS 1, and a message is acknowledged once `on_message` has returned.
    """

    def __init__(
        self,
        settings: BrokerSettings,
        on_message: Callable[[Message], object] | None = None,
        client_id: str = "",
        password_env: str = PASSWORD_VARIABLE,
        keep_session: bool = False,
    ) -> None:
        self.address = settings.address
        self._qos = int(keep_session)
        self._session = connect_options(settings, keep_session)
        self.on_connect: Callable[[], object] = lambda: None
        """Called on the network thread at each connection, before its retained messages come."""
        self._client = settings.client(Client, client_id, password_env, keep_session)
        self._client.reconnect_delay_set(1, 5)
        self._client.on_connect = lambda _client, _data, _flags, *connack: self._connected(*connack)
        self._client.on_disconnect = lambda _client, _data, *disconnect: self._disconnected(*disconnect)
        self._client.on_subscribe = lambda _client, _data, mid, reasons, _: self._granted.put((mid, reasons))
        self._client.on_message = self._arrived
        self._kept: list[Message] = []
        self._on_message = on_message or self._keep
        self._refusals: queue.Queue[str] = queue.Queue()
        """One for each attempt to connect, empty if it succeeded."""
        self._granted: queue.Queue[tuple[int, list[ReasonCode]]] = queue.Queue()
        self._filters: set[str] = set()
        self._newest: mqtt.MQTTMessageInfo | None = None
        self._farewell = ""
        """The reason that the broker last gave for hanging up."""
        self._settling = threading.Lock()
        self._is_settled = True
        self._retained_at = 0.0
        self._copies = Counter[str]()
        """How often each retained topic has come since the last `wait_for_retained`."""
        self._is_repeating = False

    def __enter__(self) -> "Connection":
        try:
            self._client.connect(self.address.host, self.address.port, KEEPALIVE_S, **self._session)
        except OSError as error:
            raise KithError(why_unreachable(self.address, error)) from None
        self._client.loop_start()
        try:
            if refusal := self._answer(self._refusals):
                raise KithError(refusal)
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
        """Returns once the broker has agreed. Its retained messages may still be on their way."""
        self._filters.update(filters)
        self._is_settled = False
        for number, packet in enumerate(in_packets(list(filters))):
            if number:
                self._wait_for_quiet()  # behind a long burst, mosquitto drops even its answer
            for name, reason in zip(packet, self._ask_for(packet), strict=False):
                if reason.is_failure:
                    raise KithError(f"the broker {self.address} refused the subscription to {name}; check its ACL")

    def wait_for_retained(self) -> None:
        """Returns once the retained messages of every subscription have come, which is at once if they had."""
        with self._settling:
            if self._is_settled or not self.connected:
                return
            self._wait_for_quiet()
            if len(self._copies) >= _NEVER_DROPPED:
                for name in sorted(self._filters):
                    self._fetch_dropped(name)
            self._is_settled = True
            self._copies = Counter()

    def retained(self, *filters: str) -> list[Message]:
        """What the broker retains under these. For a connection with no `on_message`."""
        self.subscribe(*filters)
        self.wait_for_retained()
        kept = self._kept
        self._kept = []
        return kept

    def ask_retained(self, *topics: str) -> None:
        """Has the broker send what it retains on exactly these, and keeps no subscription to them."""
        with self._settling:
            for packet in in_packets([topic for topic in topics if topic not in self._filters]):
                self._ask_for(packet)
                self._wait_for_quiet()
                self._client.unsubscribe(packet)

    def publish(self, topic: str, payload: bytes | str, qos: int = 1, retain: bool = False) -> None:
        self._newest = self._client.publish(topic, payload, qos, retain)

    def publish_or_drop(self, topic: str, payload: bytes) -> None:
        """At QoS 0, and `flush` does not wait for it."""
        self._client.publish(topic, payload)

    def flush(self) -> None:
        """Returns once the broker has all that was published."""
        if newest := self._newest:
            with suppress(RuntimeError, ValueError):
                newest.wait_for_publish(3 * _ANSWER_S)
                if newest.is_published():
                    return
            raise KithError(f"lost the broker {self.address}{self._farewell} before it had taken everything")

    def _ask_for(self, filters: list[str]) -> list[ReasonCode]:
        asked = self._client.subscribe([(name, self._qos) for name in filters])[1]
        while (answer := self._answer(self._granted))[0] != asked:
            pass
        self._retained_at = time.monotonic()
        return answer[1]

    def _wait_for_quiet(self) -> None:
        """MQTT does not mark the end of the retained messages. A pause and then a round trip with none is the end."""
        give_up = time.monotonic() + _LONGEST_RETAINED_S
        while time.monotonic() < give_up:
            newest = self._retained_at
            time.sleep(max(0, newest + _QUIET_S - time.monotonic()))
            if newest == self._retained_at:
                self._make_round_trip()
            if newest == self._retained_at:
                return

    def _make_round_trip(self) -> None:
        """It pings until it is answered: when a client is far behind, mosquitto drops even that."""
        answered = threading.Event()
        for _ in range(round(_ANSWER_S)):
            self._client.ping(answered.set)
            if answered.wait(1):
                return
        raise self._unanswered()

    def _fetch_dropped(self, name: str) -> None:
        """Asks again, for the filter and then for one topic that it matches. If that comes twice, nothing was dropped.

        A repeat can get further, because TCP's buffers have grown meanwhile.
        """
        known = next((topic for topic in self._copies.copy() if mqtt.topic_matches_sub(name, topic)), None)
        last = known or next(iter(self._copies.copy()))
        if last in self._filters:
            return
        self._is_repeating = True
        try:
            for _ in range(_REPEATS):
                expected = self._copies[last] + (2 if known else 1)
                self._ask_for([name, last])
                self._wait_for_quiet()
                self._client.unsubscribe(last)
                if self._copies[last] >= expected:
                    return
        finally:
            self._is_repeating = False
        log.warning(
            "the broker %s dropped some of its retained messages under %s, so what follows may be incomplete; "
            "in mosquitto.conf, raise max_queued_messages above their number",
            self.address,
            name,
        )

    def _answer(self, answers: queue.Queue) -> Any:
        try:
            return answers.get(timeout=_ANSWER_S)
        except queue.Empty:
            raise self._unanswered() from None

    def _unanswered(self) -> KithError:
        hung_up = f"the broker {self.address} hung up{self._farewell}"
        return KithError(hung_up if self._farewell else why_unanswered(self.address))

    def _connected(self, reason: ReasonCode, properties: Properties | None) -> None:
        if reason.is_failure:
            self._refusals.put(why_refused(self.address, reason, properties))
            return
        self._client.keep_to_receive_maximum(properties)
        self.on_connect()
        for packet in in_packets(sorted(self._filters)):
            self._is_settled = False
            self._retained_at = time.monotonic()
            self._client.subscribe([(name, self._qos) for name in packet])
        self._refusals.put("")

    def _disconnected(self, flags: mqtt.DisconnectFlags, reason: ReasonCode, properties: Properties | None) -> None:
        if flags.is_disconnect_packet_from_server:
            self._farewell = f" ({in_brokers_words(reason, properties)})"

    def _arrived(self, _client: object, _data: object, message: mqtt.MQTTMessage) -> None:
        topic = message.topic
        if message.retain:
            self._retained_at = time.monotonic()
            self._copies[topic] += 1
            if self._is_repeating and self._copies[topic] > 1:
                return
        self._on_message(Message(time.time_ns() // 1000, topic, bytes(message.payload), message.retain))

    def _keep(self, message: Message) -> None:
        if message.retained and len(self._kept) < _MAX_KEPT:
            self._kept.append(message)


def end_session(settings: BrokerSettings, client_id: str, password_env: str) -> None:
    """The broker forgets this client's subscriptions and queue, as it must when the client connects without them."""
    with Connection(settings, client_id=client_id, password_env=password_env):
        pass
