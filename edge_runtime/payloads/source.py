"""Where on MQTT a sensor's readings are found."""

from edge_runtime.settings import Section


class Source(Section, frozen=True, kw_only=True, omit_defaults=True):
    topic: str
    field: str = ""
    broker: str = ""
    """A name from the gateway's `[brokers]`; empty is the main broker."""
