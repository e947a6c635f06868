"""The console's hold on a site: every gateway on its broker."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from edge_runtime.commands.messages import CHALLENGE
from edge_runtime.errors import KithError
from edge_runtime.mqtt.broker import BrokerSettings
from edge_runtime.mqtt.connection import Connection
from edge_runtime.mqtt.topics import topic
from export.keys import Keys
from training.console.overheard import PROBE_ANSWER, TOPICS, Overheard
from training.console.presence import GatewayState
from training.console.remote import Remote
from training.remote.gateways import Gateway, Gateways
from training.remote.liveness import age_s


class LiveSite:
    """Every gateway on one broker: what it has published, whether it is there, and a way to command it."""

    def __init__(self, gateways: Gateways, overheard: Overheard, listening: Connection) -> None:
        self.gateways = gateways
        self.overheard = overheard
        self._listening = listening
        self._remotes: dict[str, Remote] = {}

    @property
    def connected(self) -> bool:
        return self._listening.connected and self.gateways.connection.connected

    def known(self, gateway: str) -> Gateway:
        if (found := self.gateways.statuses().get(gateway)) is None:
            raise KithError(f"the broker knows of no gateway {gateway[:64]!r}")
        return found

    def state(self, name: str, gateway: Gateway) -> GatewayState:
        if not self.connected:
            return "unknown"
        return self.overheard.presence(name).state(time.monotonic(), age_s(gateway.status.time))

    def probe(self, gateway: str) -> None:
        """Has a quiet gateway say something. Asking for a challenge changes nothing, and needs no key."""
        if self.connected and self.overheard.take_probe_turn(gateway):
            self._listening.publish_or_drop(topic(gateway, "command", CHALLENGE), b"{}")

    def reachable(self, gateway: str) -> Gateways:
        """The client to command it with. Refusing here keeps a command from being queued and applied much later."""
        state = self.state(gateway, self.known(gateway))
        if not self.connected:
            raise KithError(f"the broker {self._listening.address} is away")
        if state != "online":
            raise KithError(f"the gateway {gateway} is {'not back yet' if state == 'unknown' else state}")
        return self.gateways

    def is_open(self, gateway: str) -> bool:
        return not self.why_closed(self.known(gateway))

    def why_closed(self, gateway: Gateway) -> str:
        """Why its readings cannot be seen, or nothing."""
        status = gateway.status
        keys = self.gateways.keys
        if not status.bundle:
            return "This gateway has no bundle yet. Send it one with kith deploy."
        if keys is None:
            return "Readings, their history and teaching need the site's keys. Start the console with --keys."
        if status.update.site != keys.trust.keys.site:
            return "This gateway does not trust the console's keys, so only its published results are shown."
        return ""

    def can_ask(self, gateway: str) -> bool:
        return self.is_open(gateway) and self.state(gateway, self.known(gateway)) == "online"

    def remote(self, gateway: str) -> Remote:
        """For a gateway that can be asked now."""
        if why := self.why_closed(self.known(gateway)):
            raise KithError(why)
        self.reachable(gateway)
        return self.last_seen(gateway)

    def last_seen(self, gateway: str) -> Remote:
        """For what a gateway has answered before, whether or not it is there now."""
        return self._remotes.get(gateway) or self._remotes.setdefault(gateway, Remote(self.gateways, gateway))


@contextmanager
def following(broker: BrokerSettings, keys: Keys | None) -> Iterator[LiveSite]:
    overheard = Overheard()
    with Connection(broker, overheard.take) as listening, Gateways(broker, keys) as gateways:
        listening.on_connect = overheard.doubt_retained
        listening.subscribe(*TOPICS, *(topic("+", leaf) for leaf in ("alerts", PROBE_ANSWER, "status")))
        listening.wait_for_retained()
        yield LiveSite(gateways, overheard, listening)
