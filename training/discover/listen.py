"""Listens to brokers for a while, for `kith init`."""

import re
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress

from paho.mqtt.client import topic_matches_sub

from edge_runtime.data.source import CERTIFICATES, SPARKPLUG
from edge_runtime.data.topic_names import ROOT
from edge_runtime.errors import KithError
from edge_runtime.mqtt.broker import BrokerSettings
from edge_runtime.mqtt.connection import Connection
from edge_runtime.mqtt.message import Message
from edge_runtime.payloads.sparkplug_node import Address, rebirth_request
from edge_runtime.times import spoken
from training.describe import printable
from training.terminal import note, progress

MOST_TOPICS = 200_000
MOST_BYTES = 512 * 2**20
_MOST_OF_A_TOPIC = 2000
_TURN_S = 0.2
_FILTER = re.compile(r"((\+|[^+#/\x00-\x1f]*)/)*(\+|#|[^+#/\x00-\x1f]*)")


class _MessageCollector:
    """Keeps the first messages of each topic. It is called on the connection's thread."""

    def __init__(self) -> None:
        self.messages: list[Message] = []
        self.topics: dict[str, int] = {}
        self.is_full = False
        self._bytes = 0
        self._lock = threading.Lock()
        self._unborn: dict[tuple[str, str], bool] = {}

    def __call__(self, message: Message) -> None:
        count = self.topics.get(message.topic, 0)
        if self.is_full or count >= _MOST_OF_A_TOPIC or message.topic.startswith(ROOT):
            return
        self.topics[message.topic] = count + 1
        self.messages.append(message)
        self._bytes += len(message.payload) + len(message.topic) + 200
        self.is_full = self._bytes > MOST_BYTES or len(self.topics) >= MOST_TOPICS
        own_topic = message.topic.removeprefix(CERTIFICATES)
        if own_topic.startswith(SPARKPLUG) and (address := Address.of(own_topic)):
            with self._lock:
                if address.verb == "NBIRTH":
                    self._unborn[address.group, address.node] = False
                elif address.verb != "NDEATH":
                    self._unborn.setdefault((address.group, address.node), True)

    def take_unborn(self) -> list[tuple[str, str]]:
        """The Sparkplug nodes heard with no birth, each only once."""
        with self._lock:
            nodes = [node for node, unborn in self._unborn.items() if unborn]
            self._unborn |= dict.fromkeys(nodes, False)
        return nodes


def check_filters(filters: Sequence[str], given_as: str) -> None:
    for name in filters:
        if not name or not _FILTER.fullmatch(name):
            raise KithError(f"{given_as} {name}: + stands for a whole level, and # for the rest, as in plant/+/pumps/#")


def listen(
    brokers: Mapping[str, BrokerSettings], filters: Sequence[str], seconds: float, rebirth: bool
) -> dict[str, list[Message]]:
    """The messages by the broker's name. Ctrl-C ends it early. It publishes nothing unless `rebirth` is set."""
    collectors = {name: _MessageCollector() for name in brokers}
    for name, settings in brokers.items():
        for birth in _kept_births(settings, filters):
            collectors[name](birth)
    with ExitStack() as stack:
        connections = {name: stack.enter_context(Connection(brokers[name], collectors[name])) for name in brokers}
        for connection in connections.values():
            connection.subscribe(*filters)
        addresses = ", ".join(str(connection.address) for connection in connections.values())
        note(f"listening to {addresses} for {spoken(seconds)}; Ctrl-C drafts from what was heard so far")
        started = time.monotonic()
        with suppress(KeyboardInterrupt), progress("listening", 100) as report:
            for connection in connections.values():
                connection.wait_for_retained()
            while (passed := time.monotonic() - started) < seconds and not _any_full(collectors):
                topics = sum(len(collector.topics) for collector in collectors.values())
                report(int(100 * passed / seconds), f"{topics} topics")
                for name, collector in collectors.items():
                    for group, node in collector.take_unborn() if rebirth else ():
                        note(printable(f"asking the Sparkplug node {group}/{node} for its birth"))
                        connections[name].publish(*rebirth_request(group, node, time.time_ns() // 1000), qos=0)
                time.sleep(_TURN_S)
    if _any_full(collectors):
        note(f"stopped early at {MOST_TOPICS:,} topics or {MOST_BYTES // 2**20} MiB; narrow it down with --topic")
    return {name: collector.messages for name, collector in collectors.items()}


def _any_full(collectors: Mapping[str, _MessageCollector]) -> bool:
    return any(collector.is_full for collector in collectors.values())


def _kept_births(settings: BrokerSettings, filters: Sequence[str]) -> list[Message]:
    """A Sparkplug Aware broker's copies of the births, which `#` does not match.

    They get a connection of their own, as another broker may refuse the subscription, or hang up on it.
    """
    births = []
    with Connection(settings) as connection, suppress(KithError):
        births = connection.retained(CERTIFICATES + "#")
    return [birth for birth in births if any(_is_chosen(birth, name) for name in filters)]


def _is_chosen(birth: Message, topic_filter: str) -> bool:
    """A filter for a node's data chooses its birth too."""
    topic = birth.topic.removeprefix(CERTIFICATES)
    return any(topic_matches_sub(topic_filter, each) for each in (topic, topic.replace("BIRTH/", "DATA/", 1)))
