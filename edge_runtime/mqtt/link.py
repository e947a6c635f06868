"""One broker connection, kept up for as long as the agent runs."""

import logging
import select
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import paho.mqtt.client as mqtt
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from edge_runtime.data.topic_names import ROOT
from edge_runtime.errors import KithError
from edge_runtime.mqtt.broker import (
    KEEPALIVE_S,
    PASSWORD_VARIABLE,
    BrokerSettings,
    in_brokers_words,
    why_refused,
    why_unreachable,
)
from edge_runtime.mqtt.buffered import BufferedClient
from edge_runtime.mqtt.connection import end_session
from edge_runtime.mqtt.session import SessionFile, connect_options
from edge_runtime.mqtt.subscriptions import Subscriptions
from edge_runtime.worker import Mailbox, Worker

log = logging.getLogger(__name__)
MAX_UNSENT_BYTES = 8 * 2**20
MAX_UNACKNOWLEDGED = 5000
_FIRST_RETRY_S = 0.125
_LONGEST_RETRY_S = 15.0
"""The wait doubles only while the broker is there, and refuses or drops the gateway. While it is away, each `tend`
tries again: readings at QoS 0 are lost until the gateway is back, and an attempt costs little."""
_STABLE_AFTER_S = 30.0
_DROPS_TO_TELL = 3
_LONGEST_CATCH_UP_S = 5.0
_BEHIND_OF_A_SECOND = 0.6
_BEHIND_TO_TELL_S = 5
_TAKEN_OVER = "Session taken over"


class Link:
    """Given a `state` folder, it keeps a session, in which the broker queues readings while the gateway is away.

    A connection goes from `catching_up`, while the broker sends that queue, to `connected`. `name` is the broker's
    in the gateway's config, and is empty for the main one.
    """

    def __init__(
        self, name: str, settings: BrokerSettings, client_id: str, mailbox: Mailbox, state: Path | None = None
    ) -> None:
        self.name = name
        self.settings = settings
        self.address = settings.address
        self.on_message: Callable[[Any, Any, mqtt.MQTTMessage], None] | None = None
        self.on_connect: Callable[[], object] = lambda: None
        """Called once `connected` is set. The retained messages come after it."""
        self.on_lost: Callable[[], object] = lambda: None
        """Called when a connection that the broker had accepted ends."""
        self.will: tuple[str, str] | None = None
        self.client: BufferedClient | None = None
        self.catching_up = False
        """A message that comes meanwhile was published at some time since the last connection ended."""
        self.connected = False
        self.resumed = False
        """The broker had kept the session. Even so, it need not have queued what was published at QoS 0."""
        self.lost_at: float | None = None
        """When the broker was last heard on the last connection that ended, in monotonic seconds."""
        self.connections = self.shed = self.seconds_behind = 0
        self._client_id = client_id
        self._password_env = password_variable(name)
        self._worker = Worker(f"connect {name}", mailbox, 1)
        self._session = SessionFile(state, client_id) if state and settings.qos else None
        self._subscriptions = Subscriptions(self._session)
        self._problem = ""
        self._retry_at: float | None = 0.0
        self._setbacks = 0
        """Refusals and short connections in a row."""
        self._accepted_at = 0.0
        self._drops = 0
        """Short connections in a row."""
        self._drop_reason = ""
        self._queue_is_flowing = False
        self._behind_for = 0
        self._new_client()  # a bad URL, password file or certificate is the user's to mend now

    @property
    def heard_at(self) -> float | None:
        """When the broker last sent anything, in monotonic seconds."""
        return self.client.heard_at if self.client and self.client.heard_at else self.lost_at

    @property
    def has_twin(self) -> bool:
        """A broker drops a client when another connects under its id. Only MQTT 5 lets it say so."""
        return self._drops >= _DROPS_TO_TELL and (not self._drop_reason or self._drop_reason.startswith(_TAKEN_OVER))

    @property
    def problems(self) -> list[str]:
        problems = [self._problem] if self._problem else []
        if self._subscriptions.refused:
            refused = ", ".join(sorted(self._subscriptions.refused)[:5])
            problems.append(f"the broker {self.address} refused the subscription to {refused}; check its ACL")
        if self.has_twin:
            problems.append(
                f"the broker {self.address} keeps dropping this gateway; "
                "another gateway with the same id, as from a cloned card, is the likely cause"
            )
        elif self._drops >= _DROPS_TO_TELL:
            problems.append(f"the broker {self.address} keeps dropping this gateway ({self._drop_reason})")
        if self._behind_for >= _BEHIND_TO_TELL_S:
            problems.append(
                f"messages come from the broker {self.address} faster than this gateway can read them, "
                "so the broker is delaying or dropping some; have the sensors report less often"
            )
        return problems

    def subscribe_to(self, filters: dict[str, int]) -> None:
        """Makes these, with their QoS, the subscriptions, now and after every reconnection."""
        self._subscriptions.want(filters)

    def ask_retained(self, topic: str) -> None:
        """Has the broker send its retained message on this topic again, if it has one."""
        self._subscriptions.ask_retained(topic)

    def ping(self) -> None:
        """Moves `heard_at` on within a round trip, if the connection still works."""
        if self.client and self.connected:
            self.client.ping()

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
            if self.catching_up and now - self._accepted_at > _LONGEST_CATCH_UP_S:  # live readings never pause
                self._caught_up(self.client)
            if self.connected and now - self._accepted_at > _STABLE_AFTER_S:
                self._drops = self._setbacks = 0
        self._subscriptions.tend()
        if self.client:
            self.client.loop_misc()
        elif self._retry_at is not None and now >= self._retry_at:
            self._start_dialling()

    def close(self) -> None:
        """The session stays on the broker."""
        if client := self.client:
            client.on_disconnect = None
            client.disconnect()
            self.client = None
            self.connected = self.catching_up = False

    def _new_client(self) -> BufferedClient:
        client = self.settings.client(BufferedClient, self._client_id, self._password_env, bool(self._session))
        client.max_queued_messages_set(MAX_UNACKNOWLEDGED)
        if self.will:
            client.will_set(*self.will, qos=1, retain=True)
        return client

    def _start_dialling(self, afresh: bool = False) -> None:
        self._retry_at = None
        self._worker.run(lambda: self._dial(afresh), self._adopt, self._unreachable)

    def _dial(self, afresh: bool) -> BufferedClient:
        """Name look-ups and handshakes block, so this runs on a worker. A new client each time carries nothing over."""
        if afresh:
            with suppress(KithError):  # the attempt that follows says what is wrong
                end_session(self.settings, self._client_id, self._password_env)
        client = self._new_client()
        session = connect_options(self.settings, keep_session=bool(self._session))
        client.connect(self.address.host, self.address.port, KEEPALIVE_S, **session)
        return client

    def _adopt(self, client: BufferedClient) -> None:
        client.on_connect = lambda _client, _data, *connack: self._answered(client, *connack)
        client.on_disconnect = lambda _client, _data, *disconnect: self._dropped(client, *disconnect)
        self.client = client

    def _answered(
        self, client: BufferedClient, flags: mqtt.ConnectFlags, reason: ReasonCode, properties: Properties | None
    ) -> None:
        if reason.is_failure:
            self._setbacks += 1
            self._retry(why_refused(self.address, reason, properties))
            return
        client.keep_to_receive_maximum(properties)
        self.resumed = flags.session_present
        self._accepted_at = time.monotonic()
        self._problem = ""
        if self.resumed:
            self.catching_up = self._queue_is_flowing = True
            client.on_message = self._take_queued
            self._watch_queue(client)
        else:
            self._caught_up(client)

    def _take_queued(self, client: Any, data: Any, message: mqtt.MQTTMessage) -> None:
        """An `ack` from hours ago was not meant for today's alerts, and some brokers queue even at QoS 0."""
        self._queue_is_flowing = True
        with suppress(UnicodeDecodeError):
            if self.on_message and not message.topic.startswith(ROOT):
                self.on_message(client, data, message)

    def _watch_queue(self, client: BufferedClient) -> None:
        """MQTT does not mark the queue's end. It has ended when a round trip brings no message."""
        if not self.catching_up:
            return
        if self._queue_is_flowing:
            self._queue_is_flowing = False
            client.ping(lambda: self._watch_queue(client))
        else:
            self._caught_up(client)

    def _caught_up(self, client: BufferedClient) -> None:
        self.catching_up = False
        if self.resumed and self._session and self._session.filters is None:
            log.info("the broker %s has a session that this state folder does not know; starting anew", self.address)
            self._session.save(frozenset())
            self.close()
            self._start_dialling(afresh=True)
            return
        self.connected = True
        self.connections += 1
        client.on_message = self.on_message
        self._subscriptions.start(client, self.resumed)
        log.info("connected to the broker %s%s", self.address, ", which kept the session" * self.resumed)
        self.on_connect()

    def _dropped(
        self, client: BufferedClient, flags: mqtt.DisconnectFlags, reason: ReasonCode, properties: Properties | None
    ) -> None:
        if client is not self.client:
            return
        if not (self.connected or self.catching_up):
            self._drops = 0
            self._retry(f"the broker {self.address} hung up at once; check its port, protocol and client certificate")
            return
        self.lost_at = client.heard_at
        self._subscriptions.stop()
        said = in_brokers_words(reason, properties) if flags.is_disconnect_packet_from_server else ""
        was_stable = time.monotonic() - self._accepted_at > _STABLE_AFTER_S
        if not was_stable:
            self._drop_reason = said
            self._drops += 1
            self._setbacks += 1
        self._retry(f"the broker {self.address} hung up ({said})" if said else f"lost the broker {self.address}")
        if was_stable:
            self._start_dialling()
        self.on_lost()

    def _unreachable(self, error: Exception) -> None:
        self._drops = self._setbacks = 0  # a broker that is away is not one that drops us
        self._retry(why_unreachable(self.address, error))

    def _retry(self, why: str) -> None:
        self.client = None
        self.connected = self.catching_up = False
        self._problem = why
        wait = _FIRST_RETRY_S * 2 ** min(self._setbacks, 10)
        self._retry_at = time.monotonic() + min(wait, _LONGEST_RETRY_S)


def client_id(gateway: str, broker: str) -> str:
    """A broker knows a session by this."""
    return f"kith-{gateway}" + (f"-{broker}" if broker else "")


def password_variable(broker: str) -> str:
    """The main broker's password goes to no other."""
    return "" if broker else PASSWORD_VARIABLE


def wait_for_traffic(links: Iterable[Link], mailbox: Mailbox, seconds: float) -> list[Any]:
    """Sends what is waiting. Gives those of the mailbox and the links' clients that have something to read."""
    clients = [link.client for link in links if link.client]
    stuck = [client for client in clients if not client.write_out()]
    sources: list[Any] = [mailbox, *clients]
    return select.select(sources, stuck, (), seconds)[0]
