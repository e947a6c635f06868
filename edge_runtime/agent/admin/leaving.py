"""Clears what a gateway has left retained on its broker."""

import time
from collections.abc import Callable

import paho.mqtt.client as mqtt
from paho.mqtt.reasoncodes import ReasonCode

from edge_runtime.agent.config import GatewayConfig
from edge_runtime.errors import KithError
from edge_runtime.mqtt.broker import KEEPALIVE_S, why_refused, why_unreachable
from edge_runtime.mqtt.topics import topic
from edge_runtime.updates.messages import release_topic

_ANSWER_S = 20.0
_QUIET_S = 1.0
"""MQTT does not mark the end of the retained messages."""


def leave_broker(config: GatewayConfig) -> int:
    """Gives how many topics it cleared. The release stays, for a gateway that takes this one's place."""
    address, gateway = config.broker.address, config.gateway
    client, discovery = config.broker.client(mqtt.Client), config.home_assistant.config_topic(gateway)
    answers: list[ReasonCode] = []
    retained: dict[str, bytes | bytearray] = {}
    client.on_connect = lambda _client, _data, _flags, reason, _: answers.append(reason)
    client.on_subscribe = lambda _client, _data, _mid, reasons, _: answers.extend(reasons)
    client.on_message = lambda _client, _data, got: retained.update({got.topic: got.payload} if got.retain else {})

    def wait(done: Callable[[], object]) -> None:
        deadline = time.monotonic() + _ANSWER_S
        while not done():
            if (client.loop(0.1) or time.monotonic() > deadline) and not done():
                raise KithError(f"the broker {address} does not answer; check its port, and mqtts:// for TLS")

    try:
        client.connect(address.host, address.port, KEEPALIVE_S)
    except OSError as error:
        raise KithError(why_unreachable(address, error)) from None
    try:
        wait(lambda: answers)
        if answers[0].is_failure:
            raise KithError(why_refused(address, answers[0]))
        client.subscribe(topic(gateway, "#"))
        wait(lambda: len(answers) > 1)
        count, quiet_since = 0, time.monotonic()
        while time.monotonic() - quiet_since < _QUIET_S and not client.loop(0.1):
            if len(retained) > count:
                count, quiet_since = len(retained), time.monotonic()
        if retained.get(topic(gateway, "availability")) == b"online":
            raise KithError(f"the gateway {gateway} is online and would announce itself again; stop it first")
        # Discovery goes first, so that Home Assistant has stopped reading the others.
        always = {topic(gateway, name) for name in ("availability", "status", "problems")}  # an ACL may hide them
        cleared = [discovery, *sorted((retained.keys() | always) - {release_topic(gateway)})]
        for name in cleared:
            wait(client.publish(name, b"", 1, True).is_published)
        return len(cleared)
    finally:
        client.disconnect()
