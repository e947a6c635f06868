"""An MQTT message as a subscriber got it."""

from typing import NamedTuple


class Message(NamedTuple):
    """`retained` is set only on the copy that the broker had stored, not on a live one."""

    time: int
    """When it arrived."""
    topic: str
    payload: bytes
    retained: bool
