"""Readings together with the sensors that they index, so that they outlive any one bundle."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edge_runtime.data.readings import BACKLOG, RETAINED, UNHEARD, Readings
from edge_runtime.data.sensors import Sensor
from edge_runtime.times import NEVER, micros


@dataclass(frozen=True)
class History:
    """What a file, a recording or a taught example holds."""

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

    def span(self) -> tuple[int, int] | None:
        return (self.start, self.end) if len(self.readings) else None

    def chunks(self, start: int, end: int) -> list["History"]:
        """With `span` and `read`, this lets a history stand where a recording would."""
        return [self.between(start, end)]

    def read(self, start: int, end: int, sensors: Sequence[Sensor]) -> "History":
        """As `between`, led by the values that were being held at `start`."""
        lead = held_at(newest_of_each(self.between(-NEVER, start - 1).readings), start, self.sensors)
        return History(self.sensors, Readings.joined([lead, self.between(start, end).readings])).for_sensors(sensors)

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


def newest_of_each(readings: Readings) -> Readings:
    """Each sensor's last row that is no backlog."""
    live = np.flatnonzero(readings.origin != BACKLOG)
    newest = np.full(int(readings.sensor.max(initial=0)) + 1, -1)
    newest[readings.sensor[live]] = live  # where an index repeats, numpy keeps the last value
    return readings[newest[newest >= 0]]


def held_at(newest: Readings, instant: int, sensors: Sequence[Sensor]) -> Readings:
    """Rows at `instant` that stand for each sensor's `newest`: retained values, and marks of those that are unheard."""
    max_age = np.array([micros(sensor.max_age) if sensor.max_age else NEVER for sensor in sensors])
    held = newest[(instant - newest.time <= max_age[newest.sensor]) | (newest.origin == UNHEARD)]
    origin = np.where(held.origin == UNHEARD, UNHEARD, RETAINED)
    return Readings.of(np.full(len(held), instant), held.sensor, held.value, origin)
