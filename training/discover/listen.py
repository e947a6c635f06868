"""Listens to brokers for a while, for `kith init`."""

import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress

from edge_runtime.data.source import SPARKPLUG
from edge_runtime.data.topic_names import ROOT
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


class _Ear:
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
        if message.topic.startswith(SPARKPLUG) and (address := Address.of(message.topic)):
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


def listen(
    brokers: Mapping[str, BrokerSettings], filters: Sequence[str], seconds: float, rebirth: bool
) -> dict[str, list[Message]]:
    """The messages by the broker's name. Ctrl-C ends it early. It publishes nothing unless `rebirth` is set."""
    ears = {name: _Ear() for name in brokers}
    with ExitStack() as stack:
        connections = {name: stack.enter_context(Connection(brokers[name], ears[name])) for name in brokers}
        for connection in connections.values():
            connection.subscribe(*filters)
        addresses = ", ".join(str(connection.address) for connection in connections.values())
        note(f"listening to {addresses} for {spoken(seconds)}; Ctrl-C drafts from what was heard so far")
        started = time.monotonic()
        with suppress(KeyboardInterrupt), progress("listening", 100) as report:
            for connection in connections.values():
                connection.wait_for_retained()
            while (passed := time.monotonic() - started) < seconds and not any(ear.is_full for ear in ears.values()):
                report(int(100 * passed / seconds), f"{sum(len(ear.topics) for ear in ears.values())} topics")
                for name, ear in ears.items():
                    for group, node in ear.take_unborn() if rebirth else ():
                        note(printable(f"asking the Sparkplug node {group}/{node} for its birth"))
                        connections[name].publish(*rebirth_request(group, node, time.time_ns() // 1000), qos=0)
                time.sleep(_TURN_S)
    if any(ear.is_full for ear in ears.values()):
        note(f"stopped early at {MOST_TOPICS:,} topics or {MOST_BYTES // 2**20} MiB; narrow it down with --topic")
    return {name: ear.messages for name, ear in ears.items()}
