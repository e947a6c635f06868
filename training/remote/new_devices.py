"""The devices that a gateway has noticed and no sensor is read from: what `kith devices` and the console call."""

from collections.abc import Sequence
from typing import Any

import msgspec

from edge_runtime.agent.new_devices.message_log import Row
from edge_runtime.agent.new_devices.messages import AskDevices, AskMessages, Decline, DeviceList
from edge_runtime.errors import KithError
from edge_runtime.mqtt.message import Message
from training.remote.gateways import Gateways


def list_devices(gateways: Gateways, gateway: str, listen: bool = False) -> DeviceList:
    """With `listen`, the gateway also starts to look for more. Those that are `is_followed` need no decision."""
    return _unpacked(gateways.command(gateway, "devices", AskDevices(listen=listen)), DeviceList)


def device_messages(gateways: Gateways, gateway: str, topic: str) -> list[Message]:
    rows = _unpacked(gateways.command(gateway, "device_messages", AskMessages(topic=topic)), list[Row])
    return [Message(time, topic, payload, retained) for time, payload, retained in rows]


def decline(gateways: Gateways, gateway: str, topics: Sequence[str]) -> None:
    """The gateway deletes their messages, and does not report them again."""
    gateways.command(gateway, "decline", Decline(topics=tuple(topics)))


def _unpacked(reply: Any, kind: Any) -> Any:
    try:
        return msgspec.msgpack.decode(reply, type=kind)
    except (ValueError, TypeError) as error:
        raise KithError(f"the gateway's reply cannot be read ({error})") from None
