"""The readings of a history that a gateway would take for events."""

from edge_runtime.data.history import History
from edge_runtime.data.readings import Readings
from edge_runtime.stream.stream import Stream


def events_of(history: History) -> Readings:
    batch = Stream(history.sensors).feed(history.readings)
    return batch.readings[batch.is_event]
