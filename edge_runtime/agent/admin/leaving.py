"""Clears what a gateway has left on its brokers: its retained topics, and its sessions."""

from edge_runtime.agent.config import GatewayConfig
from edge_runtime.errors import KithError
from edge_runtime.mqtt.connection import Connection, end_session
from edge_runtime.mqtt.link import client_id, password_variable
from edge_runtime.mqtt.topics import topic
from edge_runtime.updates.messages import release_topic


def leave_brokers(config: GatewayConfig) -> int:
    """Gives how many topics it cleared. The release stays, for a gateway that takes this one's place."""
    gateway = config.gateway
    with Connection(config.broker) as connection:
        retained = {message.topic: message.payload for message in connection.retained(topic(gateway, "#"))}
        if retained.get(topic(gateway, "availability")) == b"online":
            raise KithError(f"the gateway {gateway} is online and would announce itself again; stop it first")
        always = {topic(gateway, name) for name in ("availability", "status", "problems")}  # an ACL may hide them
        own = (retained.keys() | always) - {release_topic(gateway)}
        # Discovery goes first, so that Home Assistant has stopped reading the others.
        cleared = [config.home_assistant.config_topic(gateway), *sorted(own)]
        for name in cleared:
            connection.publish(name, b"", retain=True)
    for name, settings in ({"": config.broker} | config.brokers).items():
        end_session(settings, client_id(gateway, name), password_variable(name))
    return len(cleared)
