"""A gateway's alerts, from the workstation: list, acknowledge, snooze, and maintenance mode."""

import msgspec

from edge_runtime.alerts.alert import Alert
from edge_runtime.alerts.commands import Acknowledge, Maintenance, Snooze
from edge_runtime.mqtt.broker import BrokerSettings
from edge_runtime.mqtt.connection import Connection
from edge_runtime.mqtt.topics import topic
from training.remote.gateways import Gateways, checked_id


def open_alerts(broker: BrokerSettings, gateway: str | None) -> list[tuple[str, Alert]]:
    """(gateway, alert), oldest first, as the broker retains them."""
    found = []
    with Connection(broker) as connection:
        for message in connection.retained(topic(checked_id(gateway) if gateway else "+", "alerts", "+")):
            try:
                found.append((message.topic.split("/")[1], msgspec.json.decode(message.payload, type=Alert)))
            except msgspec.DecodeError:  # any client of the broker may have put it there
                continue
    return sorted(found, key=lambda pair: pair[1].start)


def acknowledge(gateways: Gateways, gateway: str, alert: str) -> list[str]:
    """Gives the ids that it reached; `alert` may be `all`."""
    return gateways.command(gateway, "ack", Acknowledge(alert=alert))["alerts"]


def snooze(gateways: Gateways, gateway: str, alert: str, seconds: float) -> tuple[list[str], str]:
    """Gives the ids that it reached, and until when."""
    reply = gateways.command(gateway, "snooze", Snooze(alert=alert, seconds=seconds))
    return reply["alerts"], reply["until"]


def maintain(gateways: Gateways, gateway: str, seconds: float) -> str | None:
    """Gives until when; 0 seconds ends maintenance."""
    return gateways.command(gateway, "maintenance", Maintenance(seconds=seconds))["until"]
