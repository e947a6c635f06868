"""The repeats that a file of changes leaves out.

A sensor whose device repeats all its fields in every message can have a `max_age`, though its own value may stand for
weeks. Home Assistant stores only the changes, which would read as a silence that no gateway would have heard.
"""

import numpy as np

from edge_runtime.data.history import History
from edge_runtime.data.readings import RETAINED, Readings
from edge_runtime.data.sensors import Sensor
from edge_runtime.times import micros

_LEAST_MAX_AGE = 3600.0
"""Seconds. A shorter one is for a sensor that reports often, and its repeats would swamp the history."""


def with_heartbeats(history: History, on_change: set[str]) -> History:
    """`on_change` names the sensors that came from such files."""
    readings = history.readings
    added = []
    for index, sensor in enumerate(history.sensors):
        if sensor.name in on_change and _has_heartbeat(sensor) and len(own := readings[readings.sensor == index]):
            beats = np.arange(own.time[0], history.end, micros(sensor.max_age or 0) // 2)[1:]
            held = own.value[own.time.searchsorted(beats, "right") - 1]
            beats = beats[~np.isnan(held)]
            held = held[~np.isnan(held)]
            added.append(Readings.of(beats, np.full(len(beats), index), held, np.full(len(beats), RETAINED)))
    return History(history.sensors, Readings.joined([readings, *added]).in_time_order()) if added else history


def _has_heartbeat(sensor: Sensor) -> bool:
    is_field = bool(sensor.source and sensor.source.field)
    return is_field and sensor.kind != "event" and (sensor.max_age or 0) >= _LEAST_MAX_AGE
