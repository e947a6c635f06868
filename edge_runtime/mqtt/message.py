"""An MQTT message as a subscriber got it."""

from typing import NamedTuple


class Message(NamedTuple):
    time: int
    """When it arrived."""
    topic: str
    payload: bytes
    retained: bool
