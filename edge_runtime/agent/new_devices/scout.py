"""Listens to whole bridges for a short while, on a connection and a thread of its own.

A wildcard on the agent's own connection would bring each message twice, or all of a bridge's chatter for ever.
"""

import threading
from collections.abc import Callable, Collection, Sequence
from functools import partial

from edge_runtime.agent.new_devices.bridges import DEVICE_LIST, listed_devices, may_be_a_device
from edge_runtime.errors import KithError
from edge_runtime.mqtt.broker import BrokerSettings
from edge_runtime.mqtt.connection import Connection
from edge_runtime.mqtt.link import client_id, password_variable
from edge_runtime.mqtt.message import Message
from edge_runtime.worker import Mailbox

LISTEN_S = 360.0
"""Long enough for a device that reports every five minutes."""
MOST_MESSAGES = 10_000
"""At a busy site it stops after this many, so its cost does not grow with the traffic."""
_MOST_TOLD = 200


class Scout:
    """One spell of listening to one broker. The callbacks run on the agent's thread."""

    def __init__(self, gateway: str, broker: str, settings: BrokerSettings, mailbox: Mailbox) -> None:
        self.on_live: Callable[[str, bytes], object] = lambda *_: None
        """Given the first message that is published on an unknown topic."""
        self.on_list: Callable[[dict[str, str]], object] = lambda _: None
        self.on_retained: Callable[[list[str]], object] = lambda _: None
        """Given the unknown topics that have a retained message, once they have all come."""
        self.problem = ""
        self._connect = partial(
            Connection, settings, self._heard, f"{client_id(gateway, broker)}--scout", password_variable(broker)
        )
        self._mailbox = mailbox
        self._known: Collection[str] = ()
        self._told: set[str] = set()
        self._retained: set[str] = set()
        self._count = 0
        self._stopping = threading.Event()

    @property
    def has_ended(self) -> bool:
        return self._stopping.is_set()

    def start(self, filters: Sequence[str], known: frozenset[str]) -> None:
        self._known = known
        threading.Thread(target=self._listen, args=[filters], name="scout", daemon=True).start()

    def stop(self) -> None:
        self._stopping.set()

    def _listen(self, filters: Sequence[str]) -> None:
        try:
            with self._connect() as connection:
                connection.subscribe(*filters)
                connection.wait_for_retained()
                if not self.has_ended:  # otherwise some are missing, and would look new the next time
                    self._mailbox.post(partial(self.on_retained, list(self._retained.copy())))
                self._stopping.wait(LISTEN_S)
        except KithError as error:
            self.problem = str(error)
        finally:
            self.stop()

    def _heard(self, message: Message) -> None:
        """On the connection's thread."""
        self._count += 1
        topic = message.topic
        if self._count > MOST_MESSAGES:
            self.stop()
        elif topic.endswith(DEVICE_LIST):
            self._mailbox.post(partial(self.on_list, listed_devices(topic, message.payload)))
        elif not message.payload or topic in self._told or not may_be_a_device(topic, self._known):
            return
        elif message.retained:
            self._retained.add(topic)
        elif len(self._told) < _MOST_TOLD:
            self._told.add(topic)
            self._mailbox.post(partial(self.on_live, topic, message.payload))
