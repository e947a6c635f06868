"""A gateway's alerts, from the workstation: list, acknowledge, accept, snooze, and maintenance mode."""

from collections.abc import Collection

import msgspec

from edge_runtime.alerts.alert import Alert
from edge_runtime.alerts.commands import Accept, Acknowledge, Maintenance, Snooze
from edge_runtime.errors import KithError
from edge_runtime.mqtt.broker import BrokerSettings
from edge_runtime.mqtt.connection import Connection
from edge_runtime.mqtt.topics import topic
from training.remote.gateways import Gateways, Status, checked_id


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


def mutes_in_words(status: Status, listed: Collection[str] = ()) -> list[str]:
    """A line for each mute, and for what it holds back. The snoozes of the `listed` alerts are left out."""
    lines = []
    if status.maintenance_until:
        lines.append(f"in maintenance until {status.maintenance_until}; `kith maintenance 0` ends it")
    for snooze in status.snoozes:
        if snooze.alert not in listed:
            undo = f"`kith snooze {snooze.alert} --for 0` ends it"
            lines.append(f"snoozed until {snooze.until:%Y-%m-%dT%H:%MZ}: {', '.join(snooze.keys)}; {undo}")
    return lines + [f"held back ({each.severity}): {each.message}" for each in status.held_back]


def acknowledge(gateways: Gateways, gateway: str, alert: str, undo: bool = False) -> list[str]:
    """Gives the ids that it reached; `alert` may be `all`."""
    return gateways.command(gateway, "ack", Acknowledge(alert=alert, undo=undo))["alerts"]


def accept(gateways: Gateways, gateway: str, alert: str) -> list[str]:
    """Gives the ids that it reached; `alert` may be `settled`."""
    return gateways.command(gateway, "accept", Accept(alert=alert))["alerts"]


def snooze(gateways: Gateways, gateway: str, alert: str, seconds: float) -> tuple[list[str], str]:
    """Gives the ids that it reached, and until when. 0 seconds ends a snooze."""
    reply = gateways.command(gateway, "snooze", Snooze(alert=alert, seconds=seconds))
    if critical := reply.get("need_keys"):
        done = f"snoozed {', '.join(reply['alerts'])}, but not" if reply["alerts"] else "did not snooze"
        raise KithError(f"{done} {', '.join(critical)}: snoozing a critical alert needs --keys")
    return reply["alerts"], reply["until"]


def maintain(gateways: Gateways, gateway: str, seconds: float) -> str | None:
    """Gives until when; 0 seconds ends maintenance."""
    return gateways.command(gateway, "maintenance", Maintenance(seconds=seconds))["until"]
