"""A message that cannot be read, and the limits past which none is."""

MAX_TEXT_BYTES = 2**20
MAX_SPARKPLUG_BYTES = 8 * 2**20
"""A birth lists every tag of a device with its properties."""
MAX_SPARKPLUG_ITEMS = 200_000
"""Metrics and property values in one message. Each takes fifty times as much memory as it can on the wire."""


class PayloadError(Exception):
    """Says in a few words what was wrong. The readable fields of the same message are kept."""


class AwaitingBirth(PayloadError):
    """Sound Sparkplug data, from a node whose birth this subscriber has not heard."""


def too_large(size: int, limit: int) -> PayloadError:
    return PayloadError(f"the payload has {size} bytes; the limit is {limit // 2**20} MiB")
