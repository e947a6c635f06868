"""The parts of `kith serve`, and the turn that it takes every second."""

import logging
import threading
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from edge_runtime.errors import KithError
from edge_runtime.mqtt.broker import BrokerSettings
from export.keys import Keys
from training.console.live_site import LiveSite
from training.serve.broker_link import BrokerLink
from training.serve.folder import ServeFolder
from training.serve.local_gateway import LocalGateway
from training.serve.notifications.absence import Now
from training.serve.notifications.delivery import Courier
from training.serve.notifications.destination import Destination
from training.serve.notifications.notifier import Notifier
from training.serve.notifications.sighting import GatewaySighting, sightings
from training.serve.retraining.retrainer import Retrainer
from training.serve.settings import DestinationSettings, ServeSettings

log = logging.getLogger(__name__)
_FIRST_TRY_S = 30.0


def destinations_of(settings: ServeSettings, urls: Sequence[str]) -> list[Destination]:
    """Those of serve.toml, and then those of the command line."""
    unique: dict[str, Destination] = {}
    for number, each in enumerate([*settings.notifications.to, *(DestinationSettings(url=url) for url in urls)], 1):
        destination = Destination(each, number)
        unique.setdefault(destination.id, destination)
    return list(unique.values())


class SiteServer:
    """`broker` and `urls` are the command line's. They go before serve.toml's broker, and beside its URLs."""

    def __init__(
        self, folder: ServeFolder, broker: BrokerSettings | None, keys: Keys | None, urls: Sequence[str]
    ) -> None:
        self.folder = folder
        self.keys = keys
        self.settings = ServeSettings()
        self.notifier = Notifier(folder.ledger)
        self.couriers: list[Courier] = []
        self.local_gateway: LocalGateway | None = None
        self._given_broker = broker
        self._urls = urls
        self._link: BrokerLink | None = None
        self._applying = threading.Lock()
        self.apply_settings()
        self.restart_local_gateway()
        self.retrainer = Retrainer(folder, self.notifier, lambda: self.settings.retraining, lambda: self.site)

    @property
    def broker(self) -> BrokerSettings | None:
        return self._given_broker or self.settings.broker

    @property
    def site(self) -> LiveSite | None:
        link = self._link
        return link.site if link else None

    def apply_settings(self) -> None:
        """Reads serve.toml again."""
        with self._applying:
            settings = self.folder.settings()
            destinations = destinations_of(settings, self._urls)
            self.settings = settings
            self._stop_couriers()
            self.notifier.configure(settings.notifications, destinations, datetime.now(UTC))
            self.couriers = [Courier(self.notifier, destination) for destination in destinations]
            if self._link is None or self._link.broker != self.broker:
                self.reconnect()

    def reconnect(self) -> None:
        if self._link:
            self._link.close()
        self._link = BrokerLink(self.broker, self.keys, self.notifier) if self.broker else None
        if self._link:
            self._link.wait_for_first_try(_FIRST_TRY_S)

    def restart_local_gateway(self) -> None:
        """Or stops it, if serve.toml no longer has one."""
        with self._applying:
            if self.local_gateway:
                self.local_gateway.close()
            broker = self.broker
            table = self.settings.local_gateway
            self.local_gateway = LocalGateway(self.folder, broker, table) if broker and table is not None else None

    def take_turn(self) -> None:
        if self.broker:
            self.notifier.look(self._sightings(), Now(datetime.now(UTC), time.monotonic()), self.retrainer.remarks())

    def overview(self) -> dict[str, Any]:
        """What the console shows of `kith serve` on every page."""
        link = self._link
        site = self.site
        problems = [courier.problem for courier in self.couriers if courier.problem]
        problems += self.notifier.problems(listed=list(site.gateways.statuses()) if site else [])
        if (local := self.local_gateway) and local.problem:
            problems.append(local.problem)
        problems += self.retrainer.problems()
        if link and link.problem:
            problems.append(f"{link.problem[0].upper()}{link.problem[1:]}.")
        return {"broker": str(self.broker.address) if self.broker else "", "serve": {"problems": problems}}

    def close(self) -> None:
        self.retrainer.close()
        if self._link:
            self._link.close()
        self._stop_couriers()
        self.notifier.close()
        if self.local_gateway:
            self.local_gateway.close()

    def _sightings(self) -> dict[str, GatewaySighting | None] | None:
        site = self.site
        try:
            return sightings(site, self.notifier.gateways()) if site and site.connected else None
        except KithError:  # the broker stopped answering just now
            return None

    def _stop_couriers(self) -> None:
        for courier in self.couriers:
            courier.stop()
        for courier in self.couriers:
            courier.wait_until_stopped()
