"""Publishes a history's readings, with their own times, as its sensors would have."""

import math
import time
from collections.abc import Iterator

import msgspec

from edge_runtime.data.history import History
from edge_runtime.data.readings import BACKLOG
from edge_runtime.mqtt.connection import Connection
from edge_runtime.payloads.decoder import default_topic
from edge_runtime.times import SECOND, to_datetime

_WINDOW = 200
"""Messages between waits for the broker."""
FASTEST_RATE = 5000
"""Messages a second. MQTT lets no subscriber slow a sender down, and mosquitto drops past 1,000 queued."""


def play(history: History, connection: Connection, speed: float) -> None:
    """`speed` is seconds of history per second, and may be infinite."""
    started = time.monotonic()
    for number, (instant, topic, payload) in enumerate(_messages(history)):
        due = max((instant - history.start) / SECOND / speed, number / FASTEST_RATE)
        if (wait := started + due - time.monotonic()) > 0.002:
            time.sleep(wait)
        connection.publish(topic, payload, qos=0)
        if number % _WINDOW == 0:
            connection.flush()
    connection.flush()


def _messages(history: History) -> Iterator[tuple[int, str, bytes]]:
    topics = [default_topic(sensor.name) for sensor in history.sensors]
    readings = history.readings[(history.readings.origin != BACKLOG) & ~history.readings.is_mark]
    for instant, sensor, value in zip(readings.time, readings.sensor, readings.value, strict=True):
        categories = history.sensors[sensor].categories
        shown = None if math.isnan(value) else categories[int(value)] if categories else float(value)
        yield int(instant), topics[sensor], msgspec.json.encode({"value": shown, "time": to_datetime(int(instant))})
