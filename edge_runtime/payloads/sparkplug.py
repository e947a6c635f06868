"""Sparkplug B for the gateway: the tags of the nodes that its sensors name. A sensor's `field` is a metric's name."""

from collections import defaultdict
from math import isnan

from edge_runtime.data.readings import BACKLOG, LATE, REPORTED, RETAINED
from edge_runtime.data.source import CERTIFICATES, SPARKPLUG
from edge_runtime.payloads.channel import Channel
from edge_runtime.payloads.errors import AwaitingBirth
from edge_runtime.payloads.inbox import Inbox
from edge_runtime.payloads.named_values import by_field
from edge_runtime.payloads.source_time import source_time
from edge_runtime.payloads.sparkplug_node import Address, Node, Tag, parse, properties

NodeId = tuple[str, str]


class Sparkplug:
    """Reads births, data and deaths into the readings of the sensors that name those nodes."""

    def __init__(self, channels: list[Channel], inbox: Inbox) -> None:
        self._inbox = inbox
        devices: dict[NodeId, dict[str, list[Channel]]] = defaultdict(lambda: defaultdict(list))
        for channel in channels:
            if address := Address.of(channel.source.topic):
                devices[address.group, address.node][address.device].append(channel)
        self._channels = {
            node: {device: by_field(found) for device, found in of_node.items()} for node, of_node in devices.items()
        }
        self.nodes = {node: Node() for node in devices}
        self._born: set[NodeId] = set()

    def subscriptions(self) -> list[str]:
        """Whole nodes, since one sequence number runs through all of a node's devices."""
        return [f"{kept}{SPARKPLUG}{group}/+/{node}/#" for kept in ("", CERTIFICATES) for group, node in self.nodes]

    def decode(self, topic: str, payload: bytes, retained: bool, arrival: int) -> None:
        address = Address.of(topic.removeprefix(CERTIFICATES))
        if address is None or (node := self.nodes.get(key := (address.group, address.node))) is None:
            return
        if not payload and not address.verb.endswith("DEATH"):
            return  # how a retained topic is cleared
        if topic.startswith(CERTIFICATES):
            if retained and address.verb.endswith("BIRTH"):  # a live copy comes beside the birth itself
                _take_units(node.recall(address, parse(payload)), self._channels[key].get(address.device, {}))
                self._born.add(key)
            return
        message = parse(payload)
        devices = self._channels[key]
        if self._inbox.trust_times and address.verb != "NDEATH":  # a will was timed when its node connected
            arrival = source_time(message.timestamp) or arrival
        if address.verb == "NDEATH":
            if node.dies(message, retained):
                for channels in devices.values():
                    self._lose(channels, arrival)
            return
        was_waiting = address.device in node.unborn
        tags = node.read(address, message, retained)
        channels = devices.get(address.device, {})
        born = address.verb.endswith("BIRTH")
        if address.verb == "NBIRTH":
            self._born.add(key)
        elif address.verb == "DDEATH" and not retained:
            self._lose(channels, arrival)
        if born:
            _take_units(tags, channels)
            self._lose({name: channels[name] for name in channels.keys() - {tag[0] for tag in tags}}, arrival)
        for name, value, metric in tags:
            for channel in channels.get(name, ()):
                origin = BACKLOG if metric.is_historical else RETAINED if retained else LATE if born else REPORTED
                # A birth's value is current, and its time is only when it last changed.
                sent = None if born and origin != BACKLOG else source_time(metric.timestamp or message.timestamp)
                self._inbox.add(channel, value, sent, origin, arrival)
        if channels and address.device in node.unborn:
            if not was_waiting:  # any of them may have changed, so a held value would pass for a steady one
                unread = channels.keys() - {tag[0] for tag in tags}
                self._lose({name: [c for c in channels[name] if not isnan(c.held)] for name in unread}, arrival)
            raise AwaitingBirth(f"waiting for birth of the Sparkplug node {address.group}/{address.node}")

    def unreadable(self) -> dict[NodeId, list[str]]:
        """For each node that sent data which needs a birth, the sensors that wait for it."""
        waiting = {
            key: [
                channel.sensor.name
                for device in sorted(node.unborn & self._channels[key].keys())
                for channels in self._channels[key][device].values()
                for channel in channels
            ]
            for key, node in self.nodes.items()
        }
        return {key: names for key, names in waiting.items() if names}

    def unborn(self) -> list[NodeId]:
        """Nodes whose birth has not been heard, or whose data needs a newer one."""
        unreadable = self.unreadable()
        return [key for key in self.nodes if key not in self._born or key in unreadable]

    def doubt_births(self) -> None:
        """For a new connection: while there was none, a node may have been born again with other aliases."""
        self._born.clear()
        for node in self.nodes.values():
            node.doubt()

    def inherit(self, previous: "Sparkplug") -> None:
        self.nodes.update({key: node for key, node in previous.nodes.items() if key in self.nodes})
        self._born = previous._born & self.nodes.keys()

    def _lose(self, channels: dict[str, list[Channel]], arrival: int) -> None:
        for name in sorted(channels):
            for channel in channels[name]:
                self._inbox.lose(channel, arrival)


def _take_units(birth: list[Tag], channels: dict[str, list[Channel]]) -> None:
    for name, _, metric in birth:
        for channel in channels.get(name, ()):
            if channel.source.unit:
                channel.state_unit(properties(metric).get(channel.source.unit))
