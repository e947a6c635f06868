"""Where each sensor stands, in a form that outlives the process, the bundle and a jump of the clock.

The recording gives a new engine the recent past. This gives it what may lie any distance back: the last value of a
door that has been shut for a month, and how long a sensor has been quiet over several restarts.
"""

from collections.abc import Sequence
from math import nan

import msgspec
import numpy as np

from edge_runtime.data.readings import Readings
from edge_runtime.data.sensors import Sensor
from edge_runtime.stream.stream import Stream
from edge_runtime.times import NEVER


class SensorStanding(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """One sensor's part of a checkpoint. Spans are in microseconds."""

    value: float | str = nan
    """Its last value, which for a category is its text. NaN if it has none."""
    age: int | None = None
    """Since its last reading."""
    quiet_for: int = 0
    """The part of that in which the gateway could hear it."""


class Checkpoint(msgspec.Struct, frozen=True):
    """Only `time` is an instant, so that following the clock is one addition."""

    time: int
    sensors: dict[str, SensorStanding] = {}

    @classmethod
    def of(cls, stream: Stream, sensors: Sequence[Sensor]) -> "Checkpoint":
        values = np.where(stream.unheard, stream.hearing.kept, stream.value).tolist()
        ages = [None if heard == -NEVER else stream.now - heard for heard in stream.heard.tolist()]
        columns = sensors, values, ages, stream.deadlines.quiet_for(stream.now).tolist()
        standings = {
            sensor.name: SensorStanding(_stored(sensor, value), age, quiet_for)
            for sensor, value, age, quiet_for in zip(*columns, strict=True)
        }
        return cls(stream.now, standings)

    @classmethod
    def from_newest(cls, newest: Readings, sensors: Sequence[Sensor], time: int) -> "Checkpoint":
        """For a recording that has no checkpoint. `newest` holds each sensor's last reading up to `time`."""
        columns = newest.sensor.tolist(), newest.value.tolist(), (time - newest.time).clip(min=0).tolist()
        standings = {
            sensors[index].name: SensorStanding(_stored(sensors[index], value), age, quiet_for=age)
            for index, value, age in zip(*columns, strict=True)
        }
        return cls(time, standings)

    def restore(self, stream: Stream, sensors: Sequence[Sensor]) -> None:
        """Into a stream in which every sensor is unheard. A sensor that the checkpoint lacks starts afresh."""
        standings = [self.sensors.get(sensor.name, SensorStanding()) for sensor in sensors]
        stream.hearing.kept[:] = [_number(sensor, each.value) for sensor, each in zip(sensors, standings, strict=True)]
        stream.heard[:] = [-NEVER if each.age is None else self.time - each.age for each in standings]
        stream.deadlines.take_over(np.array([each.quiet_for for each in standings], np.int64))


def _stored(sensor: Sensor, value: float) -> float | str:
    return sensor.categories[int(value)] if 0 <= value < len(sensor.categories) else value


def _number(sensor: Sensor, value: float | str) -> float:
    if isinstance(value, str) or sensor.categories:
        return sensor.categories.index(value) if value in sensor.categories else nan
    return value
