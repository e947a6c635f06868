"""Connects and subscribes as the agent does, under another client id and publishing nothing."""

import os
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import msgspec
import numpy as np
from paho.mqtt.client import MQTTMessage

from edge_runtime.agent.config import GatewayConfig
from edge_runtime.agent.doctor.finding import Finding
from edge_runtime.agent.parts.clock import WallClock
from edge_runtime.agent.parts.intake import Intake
from edge_runtime.data.readings import NO_READINGS, RETAINED, Readings
from edge_runtime.data.sensors import Sensor
from edge_runtime.data.topic_names import ROOT
from edge_runtime.errors import KithError
from edge_runtime.mqtt.broker import why_unanswered
from edge_runtime.mqtt.link import Link, wait_for_traffic
from edge_runtime.mqtt.topics import topic
from edge_runtime.payloads.errors import AwaitingBirth
from edge_runtime.updates.messages import release_topic
from edge_runtime.worker import Mailbox

_ANSWER_S = 15.0
_MOST_TOPICS = 10_000
_MOST_LISTED = 20
_MOST_LEVELS = 50


class _Status(msgspec.Struct):
    problems: list[str] = []


class Listening:
    """The doctor's links to the brokers, and what it heard on them."""

    def __init__(self, config: GatewayConfig, sensors: Sequence[Sensor]) -> None:
        self.newest: Readings = NO_READINGS
        """At most one reading of each sensor."""
        self.samples: dict[str, bytes] = {}
        """The start of the last payload on each topic."""
        self.links: dict[str, Link] = {}
        self._config = config
        self._clock = WallClock()
        self._mailbox = Mailbox()
        self._intake = Intake(config, self._clock)
        self._intake.listen_for(sensors)
        self._own: dict[str, bytes] = {}
        self._bad = Counter[str]()
        self._why_bad = dict[str, str]()
        self._unusable: list[str] = []
        self._scouts: list[Link] = []
        for name in self._intake.decoders:
            try:
                self._subscribe(name)
            except KithError as error:
                self._unusable.append(str(error))

    def listen(self, seconds: float) -> None:
        """The time counts from when every broker has answered, and is not waited if none took the login."""
        links = self.links.values()
        give_up = time.monotonic() + _ANSWER_S
        for link in links:
            link.tend()
        while not all(link.connected or link.problems for link in links) and time.monotonic() < give_up:
            self._serve()
        end = time.monotonic() + seconds
        while time.monotonic() < end and any(link.connected for link in links):
            for link in (*links, *self._scouts):
                if link.connected or (link in self._scouts and self.links[link.name].connected and not link.problems):
                    link.tend()
            self._serve()

    def close(self) -> None:
        for link in (*self.links.values(), *self._scouts):
            link.close()

    def findings(self) -> Iterator[Finding]:
        yield from (Finding("FAIL", "broker", problem) for problem in (*self._unusable, *self._intake.problems))
        for name, link in self.links.items():
            decoder = self._intake.decoders[name]
            if link.problems:
                yield from (Finding("FAIL", "broker", problem) for problem in link.problems)
            elif link.connected:
                yield Finding("ok", "broker", f"{link.address} took the login and every subscription")
            else:
                yield Finding("FAIL", "broker", why_unanswered(link.address))
            yield from (Finding("warn", "device", f"{each} says offline") for each in decoder.offline())
            for node in decoder.sparkplug.unborn() if decoder.sparkplug and link.connected else ():
                text = f"no birth of {'/'.join(node)} came meanwhile, so the doctor cannot read its aliases"
                yield Finding("warn", "device", f"{text}; a running agent that lacks it too says so under `agent`")
        if "" in self.links and self.links[""].connected:
            yield from self._agent()
        for name, count in self._bad.most_common(_MOST_LISTED):
            text = f"{name}: {count} not read: {self._why_bad[name]}; the last was {self.samples[name]!r}"
            yield Finding("FAIL", "payload", text)
        if len(self._bad) > _MOST_LISTED:
            yield Finding("FAIL", "payload", f"and on {len(self._bad) - _MOST_LISTED} more topics")

    def _agent(self) -> Iterator[Finding]:
        gateway = self._config.gateway
        availability = self._own.get(topic(gateway, "availability"))
        if availability != b"online":
            why = "is offline" if availability else f"has not been seen; if it runs, let it write {topic(gateway, '#')}"
            yield Finding("warn", "agent", f"{gateway} {why}")
            return
        try:
            problems = msgspec.json.decode(self._own.get(topic(gateway, "status"), b""), type=_Status).problems
        except ValueError:
            problems = [f"its status is not on the broker; let it write and read {topic(gateway, '#')}"]
        yield Finding("ok", "agent", f"{gateway} is online")
        yield from (Finding("FAIL", "agent", problem) for problem in problems)

    def _subscribe(self, name: str) -> None:
        config = self._config
        wanted = self._intake.decoders[name].subscriptions()
        settings = config.brokers[name] if name else config.broker
        client_id = f"kith-doctor-{os.urandom(4).hex()}"
        own = [topic(config.gateway, "availability"), topic(config.gateway, "status")]
        own += [topic(config.gateway, "command", "+"), release_topic(config.gateway)]
        link = self.links[name] = Link(name, settings, client_id, self._mailbox)
        link.on_message = partial(self._decode, name)
        link.subscribe_to(dict.fromkeys(wanted + ([] if name else own), 0))
        # What is sent beside the wanted topics shows a misspelling. A broker may refuse this, so it has its own link.
        beside = {each.rpartition("/")[0] + "/+" for each in wanted if "/" in each and not {"+", "#"} & set(each)}
        if beside:
            self._scouts.append(scout := Link(name, settings, f"{client_id}s", self._mailbox))
            scout.on_message = self._overhear
            scout.subscribe_to(dict.fromkeys(sorted(beside)[:_MOST_LEVELS], 0))

    def _serve(self) -> None:
        readable = wait_for_traffic((*self.links.values(), *self._scouts), self._mailbox, 0.2)
        self._clock.update()
        for client in readable:
            if client is not self._mailbox:
                client.read_block()
        for call in self._mailbox.take() if self._mailbox in readable else ():
            call()
        self.newest = last_of_each(self.newest, self._intake.take())

    def _overhear(self, _client: Any, _data: Any, message: MQTTMessage) -> None:
        self._sample(message)

    def _sample(self, message: MQTTMessage) -> str:
        try:
            name = message.topic
        except UnicodeDecodeError:
            return ""
        if name in self.samples or len(self.samples) < _MOST_TOPICS:
            self.samples[name] = bytes(message.payload[:80])
        return name

    def _decode(self, broker: str, _client: Any, _data: Any, message: MQTTMessage) -> None:
        if (name := self._sample(message)).startswith(ROOT):
            if name in self.samples:
                self._own[name] = bytes(message.payload)
            return
        try:
            self._intake.decoders[broker].decode(name, bytes(message.payload), message.retain, self._clock.now)
        except AwaitingBirth:
            pass  # the doctor always joins late, and `findings` names the node
        except Exception as error:  # as in the agent, nothing may escape into paho
            self._bad[name] += 1
            self._why_bad[name] = str(error)[:200]
            self.samples[name] = bytes(message.payload[:80])


def last_of_each(*parts: Readings) -> Readings:
    """Each sensor's newest reading. A retained one, whose age is unknown, counts only if there is no other."""
    readings = Readings.joined(parts)
    newest_first = readings[np.lexsort((readings.time, readings.origin != RETAINED))[::-1]]
    return newest_first[np.unique(newest_first.sensor, return_index=True)[1]]
