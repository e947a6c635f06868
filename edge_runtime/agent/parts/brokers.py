"""The gateway's links to its brokers, and which service wants which of its own topics."""

from collections.abc import Callable
from functools import partial

from paho.mqtt.client import topic_matches_sub

from edge_runtime.agent.config import GatewayConfig
from edge_runtime.agent.parts.intake import Intake
from edge_runtime.agent.parts.service import Service, Services
from edge_runtime.data.topic_names import ROOT
from edge_runtime.mqtt import topics
from edge_runtime.mqtt.link import Link, client_id
from edge_runtime.worker import Mailbox


class Brokers:
    """Sensors are read from every broker. The gateway publishes, and takes commands, on the main one."""

    def __init__(self, config: GatewayConfig, intake: Intake, services: Services, mailbox: Mailbox) -> None:
        self._config = config
        self._intake = intake
        self._services = services
        self._service_topics: list[tuple[str, Service]] = []
        self.further_topics: dict[str, list[str]] = {}
        """By broker, those that no sensor is read from and that its decoder should get all the same."""
        self.links = {name: self._link(name, mailbox) for name in intake.decoders}
        """By the broker's name; the main one's is empty."""
        self.main = self.links[""]
        self.publish = self.main.publish
        self.on_connect: Callable[[str], None] = lambda _: None
        self.on_lost: Callable[[str], None] = lambda _: None
        """Both are given the broker's name."""

    def topic(self, *levels: str) -> str:
        return topics.topic(self._config.gateway, *levels)

    def resubscribe(self) -> None:
        """Call when a service's `topics` have changed."""
        self._service_topics = [(name, service) for service in self._services.listed for name in service.topics()]
        wanted = {name: 1 for name, _ in self._service_topics}
        self._intake.foreign_topics = {name for name in wanted if not name.startswith(ROOT)}
        for name, link in self.links.items():
            sensor_topics = dict.fromkeys(self._intake.decoders[name].subscriptions(), link.settings.qos)
            further = dict.fromkeys(self.further_topics.get(name, ()), 0)  # with no place in the session's queue
            link.subscribe_to(further | sensor_topics | ({} if name else wanted))

    def subscribers(self, topic: str) -> list[Service]:
        """The services that asked for this topic, each once."""
        matching = (service for name, service in self._service_topics if topic_matches_sub(name, topic))
        return list(dict.fromkeys(matching))

    def _link(self, name: str, mailbox: Mailbox) -> Link:
        config = self._config
        settings = config.brokers[name] if name else config.broker
        link = Link(name, settings, client_id(config.gateway, name), mailbox, config.folder)
        link.on_message = self._intake.handler(name)
        link.on_connect = lambda: self.on_connect(name)
        link.on_lost = partial(self._lost, name)
        if not name:
            link.will = self.topic("availability"), "offline"
        return link

    def _lost(self, broker: str) -> None:
        if sparkplug := self._intake.decoders[broker].sparkplug:
            sparkplug.doubt_births()
        self.on_lost(broker)
