"""Raises a concern while a sensor sends error codes. It needs no model, so every bundle has it."""

from collections.abc import Sequence

import numpy as np

from edge_runtime.data.sensors import Sensor
from edge_runtime.stream.stream import Batch
from edge_runtime.tasks.limits import amount
from edge_runtime.tasks.results import Concern, Output
from edge_runtime.times import HOUR, micros

_CLEAR_AFTER_STEPS = 72
_LONGEST_CLEAR_AFTER = 6 * HOUR
"""A loose probe sends a code now and then. Those that come this close together are one fault."""


class InvalidReadings:
    """One concern for each sensor, which ends after a long run of valid readings."""

    def __init__(self, sensors: Sequence[Sensor], step: float) -> None:
        self._sensors = sensors
        self._clear_after = min(micros(_CLEAR_AFTER_STEPS * step), _LONGEST_CLEAR_AFTER)
        self._faulty: set[int] = set()
        self.keys = {_key(sensor) for sensor in sensors}

    def on_readings(self, batch: Batch, out: Output) -> None:
        """An invalid number is a gap, and so is the first valid one after it or after a start."""
        readings = batch.readings
        for row in batch.gaps:
            index = int(readings.sensor[row])
            time = int(readings.time[row])
            sensor = self._sensors[index]
            if row in batch.invalid:
                if index not in self._faulty:
                    self._faulty.add(index)
                    out.concerns.append(self._concern(sensor, time, batch.invalid[row]))
            elif not np.isnan(readings.value[row]):
                self._faulty.discard(index)
                out.concerns.append(Concern(key=_key(sensor), time=time, active=False))

    def _concern(self, sensor: Sensor, time: int, number: float) -> Concern:
        said = f"sends the error code {number:.10g} in place of a reading"
        if sensor.valid and not sensor.valid[0] <= number <= sensor.valid[1]:
            low, high = sensor.valid
            said = f"sends {number:.10g}, which is outside its valid range of {low:g} to {amount(high, sensor)}"
        return Concern(
            key=_key(sensor),
            time=time,
            active=True,
            message=f"{sensor.name} {said}; check the sensor and its wiring.",
            sensors=(sensor.name,),
            seen={sensor.name: number},
            clear_after=self._clear_after,
        )


def _key(sensor: Sensor) -> str:
    return f"faults/{sensor.name}/invalid"
