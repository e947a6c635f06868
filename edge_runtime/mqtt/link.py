"""One broker connection, kept up for as long as the agent runs."""

import logging
import select
import time
from collections.abc import Callable, Iterable
from typing import Any

import paho.mqtt.client as mqtt
from paho.mqtt.reasoncodes import ReasonCode

from edge_runtime.data.source import CERTIFICATES
from edge_runtime.mqtt.broker import KEEPALIVE_S, BrokerSettings, why_refused, why_unreachable
from edge_runtime.mqtt.buffered import BufferedClient
from edge_runtime.worker import Mailbox, Worker

log = logging.getLogger(__name__)
MAX_UNSENT_BYTES = 8 * 2**20
MAX_UNACKNOWLEDGED = 5000
_FIRST_RETRY_S, _LONGEST_RETRY_S = 0.25, 15.0
_STABLE_AFTER_S = 30.0
_SHORT_LIVES_TO_SUSPECT = 3
_BEHIND_OF_A_SECOND, _BEHIND_TO_TELL_S = 0.6, 5


class Link:
    def __init__(self, name: str, settings: BrokerSettings, client_id: str, mailbox: Mailbox) -> None:
        self.name, self.settings, self.address = name, settings, settings.address
        self.on_message: Callable[[Any, Any, mqtt.MQTTMessage], None] | None = None
        self.on_connect: Callable[[], None] = lambda: None
        self.will: tuple[str, str] | None = None
        self.client: BufferedClient | None = None
        self.connected = False
        self.connections = self.shed = self.seconds_behind = 0
        self._client_id = client_id
        self._worker = Worker(f"connect {name}", mailbox, 1)
        self._filters: dict[str, int] = {}
        self._asked: dict[int | None, list[str]] = {}
        self._refused: set[str] = set()
        self._hung_up_on_optional = False
        """A broker that has no CERTIFICATES may refuse their subscription, or even hang up."""
        self._problem = ""
        self._retry_at: float | None = 0.0
        self._retry_s = _FIRST_RETRY_S
        self._connected_at = 0.0
        self._short_lives = self._behind_for = 0
        self._new_client()  # a bad URL, password file or certificate is the user's to mend now

    @property
    def problems(self) -> list[str]:
        problems = [self._problem] if self._problem else []
        if self._refused:
            refused = ", ".join(sorted(self._refused)[:5])
            problems.append(f"the broker {self.address} refused the subscription to {refused}; check its ACL")
        if self._short_lives >= _SHORT_LIVES_TO_SUSPECT:
            problems.append(
                f"the broker {self.address} keeps dropping this gateway; "
                "another gateway with the same id, as from a cloned card, is the likely cause"
            )
        if self._behind_for >= _BEHIND_TO_TELL_S:
            problems.append(
                f"messages come from the broker {self.address} faster than this gateway can read them, "
                "so the broker is delaying or dropping some; have the sensors report less often"
            )
        return problems

    def subscribe_to(self, filters: dict[str, int]) -> None:
        """Makes these, with their QoS, the subscriptions, now and after every reconnection."""
        old, self._filters = self._filters, filters
        self._refused &= filters.keys()
        if self.client and self.connected:
            self._subscribe(filters.keys() - old.keys())
            if dropped := sorted(old.keys() - filters.keys()):
                self.client.unsubscribe(dropped)

    def publish(
        self, topic: str, payload: bytes | str, qos: int = 0, retain: bool = False
    ) -> mqtt.MQTTMessageInfo | None:
        """None if the broker is away or too far behind. Nothing is queued for a later connection."""
        client = self.client
        if client is None or not self.connected:
            return None
        if len(client.buffered.unsent) < MAX_UNSENT_BYTES:
            sent = client.publish(topic, payload, qos, retain)
            if not sent.rc:
                return sent
        self.shed += 1
        return None

    def tend(self) -> None:
        """Call about once a second: keeps the connection alive, or starts the next attempt."""
        now = time.monotonic()
        # TCP delivers in spurts, so even in a flood some blocks are short.
        self._behind_for = self._behind_for + 1 if self.client and self.client.backlog_s > _BEHIND_OF_A_SECOND else 0
        self.seconds_behind += self._behind_for > 0
        if self.client:
            self.client.backlog_s = 0.0
            self.client.loop_misc()
            if self.connected and now - self._connected_at > _STABLE_AFTER_S:
                self._short_lives, self._retry_s = 0, _FIRST_RETRY_S
        elif self._retry_at is not None and now >= self._retry_at:
            self._retry_at = None
            self._worker.run(self._dial, self._adopt, lambda error: self._lost(why_unreachable(self.address, error)))

    def close(self) -> None:
        if client := self.client:
            client.on_disconnect = None
            client.disconnect()
            self.client, self.connected = None, False

    def _new_client(self) -> BufferedClient:
        password_env = "" if self.name else "KITH_BROKER_PASSWORD"  # the main broker's password goes to no other
        client = self.settings.client(BufferedClient, self._client_id, password_env)
        client.max_queued_messages_set(MAX_UNACKNOWLEDGED)
        if self.will:
            client.will_set(*self.will, qos=1, retain=True)
        return client

    def _dial(self) -> BufferedClient:
        """Name look-ups and handshakes block, so this runs on a worker. A new client each time carries nothing over."""
        client = self._new_client()
        client.connect(self.address.host, self.address.port, KEEPALIVE_S)
        return client

    def _adopt(self, client: BufferedClient) -> None:
        client.on_connect = lambda _client, _data, _flags, reason, _properties: self._answered(reason)
        client.on_disconnect = lambda *_: self._dropped()
        client.on_subscribe = lambda _client, _data, mid, reasons, _properties: self._subscribed(mid, reasons)
        client.on_message = self.on_message
        self.client = client

    def _answered(self, reason: ReasonCode) -> None:
        if reason.is_failure:
            self._lost(why_refused(self.address, reason))
            return
        log.info("connected to the broker %s", self.address)
        self.connected, self._connected_at, self._problem = True, time.monotonic(), ""
        self.connections += 1
        self._asked.clear()
        self._subscribe(self._filters)
        self.on_connect()

    def _subscribe(self, filters: Iterable[str]) -> None:
        names = sorted(name for name in filters if not (self._hung_up_on_optional and name.startswith(CERTIFICATES)))
        for start in range(0, len(names), 100):  # brokers cap the size of a packet
            some = names[start : start + 100]
            if self.client:
                self._asked[self.client.subscribe([(name, self._filters[name]) for name in some])[1]] = some

    def _subscribed(self, mid: int, reasons: list[ReasonCode]) -> None:
        for name, reason in zip(self._asked.pop(mid, []), reasons, strict=False):
            (self._refused.add if reason.is_failure and not name.startswith(CERTIFICATES) else self._refused.discard)(
                name
            )

    def _dropped(self) -> None:
        if self.connected:
            self._hung_up_on_optional = any(
                name.startswith(CERTIFICATES) for some in self._asked.values() for name in some
            )
            self._short_lives += time.monotonic() - self._connected_at < _STABLE_AFTER_S
            self._lost(f"lost the broker {self.address}")
        elif self.client:
            self._lost(f"the broker {self.address} hung up at once; check its port, protocol and client certificate")

    def _lost(self, why: str) -> None:
        if not self.client and not self.connected:
            self._short_lives = 0  # a broker that is away is not one that drops us
        self.client, self.connected, self._problem = None, False, why
        self._retry_at = time.monotonic() + self._retry_s
        self._retry_s = min(2 * self._retry_s, _LONGEST_RETRY_S)


def wait_for_traffic(links: Iterable[Link], mailbox: Mailbox, seconds: float) -> list[Any]:
    """Sends what is waiting. Gives those of the mailbox and the links' clients that have something to read."""
    clients = [link.client for link in links if link.client]
    stuck = [client for client in clients if not client.write_out()]
    sources: list[Any] = [mailbox, *clients]
    return select.select(sources, stuck, (), seconds)[0]
