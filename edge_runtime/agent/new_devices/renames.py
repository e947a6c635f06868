"""Whether a new topic is likely an old device under another name, or its replacement."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from edge_runtime.agent.new_devices.bridges import source_of
from edge_runtime.agent.new_devices.messages import NewDevice
from edge_runtime.data.sensors import Sensor
from edge_runtime.data.source import Source
from edge_runtime.payloads.decoder import Decoder, PayloadError

_MOST_COMPARED = 20
"""With more topics than this gone quiet, it is an outage."""
_FURTHEST = 1.5
"""Usual ranges from the usual value. A device that reads further off is somewhere else."""


def stopped_topics(sensors: Sequence[Sensor], value: NDArray) -> list[str]:
    """Those whose sensors are all missing."""
    positions = defaultdict(list)
    for index, sensor in enumerate(sensors):
        if not sensor.ignored:
            positions[source_of(sensor).topic].append(index)
    stopped = [topic for topic, own in positions.items() if np.isnan(value[own]).all()]
    return stopped if len(stopped) <= _MOST_COMPARED else []


def likely_predecessor(device: NewDevice, payload: bytes, sensors: Sequence[Sensor], stopped: Sequence[str]) -> str:
    """Of the `stopped` topics on its bridge, the one whose sensors its message gives the most usual values. Or none."""
    bridge = device.topic.partition("/")[0]
    distances = {old: _distance(device, payload, sensors, old) for old in stopped if old.partition("/")[0] == bridge}
    ranked = sorted((distance, old) for old, distance in distances.items() if distance < math.inf)
    is_tie = len(ranked) > 1 and ranked[0][0] == ranked[1][0]
    return ranked[0][1] if ranked and not is_tie else ""


def moved_sources(sensors: Sequence[Sensor], old: str, new: str) -> dict[str, Source]:
    """By name, the sensors that are read from `old`, as they would be read from `new`."""

    def moved(topic: str) -> str:
        """An availability topic lies under the device's own, or beside it, as Tasmota's does."""
        for before, after in ((old, new), (old.rpartition("/")[0], new.rpartition("/")[0])):
            if f"{topic}/".startswith(f"{before}/") and "/" in before:
                return after + topic.removeprefix(before)
        return topic

    sources = {sensor.name: source_of(sensor) for sensor in sensors if not sensor.ignored}
    return {
        name: replace(source, topic=new, availability=tuple(map(moved, source.availability)))
        for name, source in sources.items()
        if source.topic == old
    }


def _distance(device: NewDevice, payload: bytes, sensors: Sequence[Sensor], old: str) -> float:
    """In usual ranges from the usual values. Infinite if a sensor has none, gets no value, or gets one far off."""
    sources = moved_sources(sensors, old, device.topic)
    moved = [replace(sensor, source=sources[sensor.name]) for sensor in sensors if sensor.name in sources]
    decoder = Decoder(moved, device.broker)
    try:
        decoder.decode(device.topic, payload, False, device.last_seen)
    except PayloadError:
        return math.inf
    readings = decoder.take()
    values = dict(zip(readings.sensor.tolist(), readings.value.tolist(), strict=True))
    distances = [0.0]
    for index, sensor in enumerate(moved):
        value = values.get(index, math.nan)
        if sensor.usual is None or (math.isnan(value) and sensor.kind != "event"):
            return math.inf
        if sensor.kind == "measurement":
            low, middle, high = sensor.usual
            distances.append(abs(value - middle) / max(high - low, 0.1 * abs(middle), 1e-9))
    return max(distances) if values and max(distances) <= _FURTHEST else math.inf
