"""Finds a site's sensors in its MQTT traffic, for `kith init` and for reading captures."""

from training.connection import Message
from training.survey.capture import Capture, read_messages

__all__ = ["Capture", "Message", "read_messages"]
