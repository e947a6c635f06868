"""The commands `devices`, `device_messages` and `decline`, and their replies, which are MessagePack."""

from typing import Annotated

import msgspec

from edge_runtime.data.source import Source
from edge_runtime.settings import Section

MAX_DEVICES = 50
"""Further ones are not noticed until some of these are accepted, declined or forgotten."""
MAX_TOPIC_LENGTH = 200
MAX_PAYLOAD_BYTES = 8 * 1024
MAX_DEVICE_BYTES = 2**20
"""Of one device's recorded messages. The oldest go first."""


class NewDevice(msgspec.Struct, kw_only=True):
    """A topic that no sensor of the bundle is read from. Times are instants."""

    topic: str
    broker: str = ""
    first_seen: int
    last_seen: int
    messages: int = 0
    replaces: str = ""
    """The topic that it likely had before it was renamed or swapped."""
    is_renamed: bool = False
    """Its bridge says so, and `replaces` is no guess."""
    sources: dict[str, Source] = {}
    """The sensors of the old topic, each as it would be read from this one."""
    is_too_busy: bool = False
    """It is no longer recorded."""
    is_followed: bool = False
    """The bundle has since taken it in. Its earlier messages are kept for training."""


class AskDevices(Section, frozen=True, kw_only=True):
    """The arguments of the command `devices`."""

    listen: bool = False
    """Starts looking for more now, instead of at the next turn."""


class DeviceList(msgspec.Struct, frozen=True):
    """The reply to `devices`."""

    devices: list[NewDevice]
    problem: str = ""
    """Why the gateway could not look, the last time that it tried."""


class AskMessages(Section, frozen=True, kw_only=True):
    """The arguments of the command `device_messages`. Its reply is a list of time, payload and retain flag."""

    topic: str


class Decline(Section, frozen=True, kw_only=True):
    """The arguments of the command `decline`."""

    topics: Annotated[tuple[str, ...], msgspec.Meta(max_length=MAX_DEVICES)]
