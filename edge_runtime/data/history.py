"""Readings together with the sensors that they index, so that they outlive any one bundle."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edge_runtime.data.readings import Readings
from edge_runtime.data.sensors import Sensor


@dataclass(frozen=True)
class History:
    sensors: tuple[Sensor, ...]
    readings: Readings
    """In time order."""

    @property
    def start(self) -> int:
        return int(self.readings.time[0])

    @property
    def end(self) -> int:
        return int(self.readings.time[-1])

    def between(self, start: int, end: int) -> "History":
        """The readings from `start` to `end`, both included."""
        first, last = self.readings.time.searchsorted([start, end + 1])
        return History(self.sensors, self.readings[first:last])

    def for_sensors(self, sensors: Sequence[Sensor]) -> "History":
        """The same readings indexed by another list. Sensors and categories are matched by name; others drop out."""
        if tuple(sensors) == self.sensors:
            return self
        position = {sensor.name: index for index, sensor in enumerate(sensors)}
        target = np.array([position.get(sensor.name, -1) for sensor in self.sensors], np.int32)
        kept = self.readings[target[self.readings.sensor] >= 0]
        for index, old in enumerate(self.sensors):
            if target[index] >= 0 and old.categories and old.categories != (new := sensors[target[index]].categories):
                codes = np.array([new.index(text) if text in new else np.nan for text in old.categories])
                rows = (kept.sensor == index) & ~np.isnan(kept.value)
                kept.value[rows] = codes[kept.value[rows].astype(int)]
        kept.sensor = target[kept.sensor]
        return History(tuple(sensors), kept)
