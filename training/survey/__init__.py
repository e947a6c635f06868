"""Finds a site's sensors in its MQTT traffic, for `kith init` and for reading captures."""

from training.survey.capture import Capture, read_messages
from training.survey.found import Message

__all__ = ["Capture", "Message", "read_messages"]
