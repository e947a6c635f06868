"""The console's hold on a site: every gateway on its broker."""

from collections.abc import Iterator
from contextlib import contextmanager

from edge_runtime.errors import KithError
from edge_runtime.mqtt.broker import BrokerSettings
from edge_runtime.mqtt.connection import Connection
from edge_runtime.mqtt.topics import topic
from export.keys import Keys
from training.console.overheard import TOPICS, Overheard
from training.console.remote import Remote
from training.remote.gateways import Gateway, Gateways


class Fleet:
    def __init__(self, gateways: Gateways, overheard: Overheard, listening: Connection) -> None:
        self.gateways, self.overheard, self._listening = gateways, overheard, listening
        self._remotes: dict[str, Remote] = {}

    @property
    def connected(self) -> bool:
        return self._listening.connected and self.gateways.connection.connected

    def known(self, gateway: str) -> Gateway:
        if (found := self.gateways.statuses().get(gateway)) is None:
            raise KithError(f"the broker knows of no gateway {gateway[:64]!r}")
        return found

    def reachable(self, gateway: str) -> Gateways:
        """The client to command it with. Refusing here keeps a command from being queued and applied much later."""
        self.known(gateway)
        if not self.connected:
            raise KithError(f"the broker {self._listening.address} is away")
        if not self.overheard.of(gateway).online:
            raise KithError(f"the gateway {gateway} is offline")
        return self.gateways

    def is_open(self, gateway: str) -> bool:
        return not self.why_closed(self.known(gateway))

    def why_closed(self, gateway: Gateway) -> str:
        """Why its readings cannot be seen, or nothing."""
        status, keys = gateway.status, self.gateways.keys
        if not status.bundle:
            return "This gateway has no bundle yet. Send it one with kith deploy."
        if keys is None:
            return "Readings, their history and teaching need the site's keys. Start the console with --keys."
        if status.update.site != keys.trust.keys.site:
            return "This gateway does not trust the console's keys, so only its published results are shown."
        return ""

    def remote(self, gateway: str) -> Remote:
        if why := self.why_closed(self.known(gateway)):
            raise KithError(why)
        return self._remotes.setdefault(gateway, Remote(self.reachable(gateway), gateway))


@contextmanager
def fleet_on(broker: BrokerSettings, keys: Keys | None) -> Iterator[Fleet]:
    overheard = Overheard()
    with Connection(broker, overheard.take) as listening, Gateways(broker, keys) as gateways:
        listening.on_connect = overheard.forget_retained
        listening.subscribe(*TOPICS, topic("+", "alerts"))
        listening.wait_for_retained()
        yield Fleet(gateways, overheard, listening)
