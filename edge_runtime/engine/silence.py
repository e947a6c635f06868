"""Raises a concern while a sensor is silent or reported missing. It needs no model, so every bundle has it."""

from collections.abc import Sequence

import numpy as np

from edge_runtime.data.readings import EXPIRED, RETAINED
from edge_runtime.data.sensors import Sensor
from edge_runtime.stream.stream import Batch
from edge_runtime.tasks.results import Concern, Output
from edge_runtime.times import MINUTE, NEVER, micros, spoken

SILENT = "silent/"
_BLIP = MINUTE
"""A sensor that says it is missing gets this long, or its `max_age`, to come back."""


class SilenceWatch:
    def __init__(self, sensors: Sequence[Sensor]) -> None:
        self._sensors = sensors
        self.silent = np.zeros(len(sensors), bool)
        self.listening_since = -NEVER
        """Time in which the agent was not running is not held against a sensor."""
        self._unconfirmed: set[int] = set()
        """Sensors with a `max_age` whose value is only a retained one, which a broker also keeps for the dead."""

    def on_readings(self, batch: Batch, out: Output) -> None:
        if not (batch.gaps or self._unconfirmed):
            return
        readings, gaps = batch.readings, set(batch.gaps)
        every_row = self._unconfirmed or RETAINED in readings.origin[batch.gaps].tolist()
        for row in range(len(readings)) if every_row else batch.gaps:
            index = int(readings.sensor[row])
            if row not in gaps and index not in self._unconfirmed:
                continue
            gone = bool(np.isnan(readings.value[row])) and row not in batch.invalid  # an error code is no silence
            if not gone and readings.origin[row] == RETAINED and self._sensors[index].max_age:
                self._unconfirmed.add(index)
                continue
            self._unconfirmed.discard(index)
            if gone and self.silent[index]:
                continue
            self.silent[index] = gone
            time = int(readings.time[row])
            out.concerns.append(self._concern(self._sensors[index], time, gone, readings.origin[row] == EXPIRED))

    def _concern(self, sensor: Sensor, time: int, gone: bool, expired: bool) -> Concern:
        patience = micros(sensor.max_age or 0) or _BLIP
        said = f"has sent nothing for {spoken(sensor.max_age or 0)}" if expired else "is reported as unavailable"
        return Concern(
            key=SILENT + sensor.name,
            time=time,
            active=gone,
            message=f"{sensor.name} {said}." if gone else "",
            sensors=(sensor.name,),
            open_after=max(0 if expired else patience, self.listening_since + patience - time),
            clear_after=min(micros(2 * (sensor.period or 0)) or _BLIP, _BLIP),
            outage=(time - (patience if expired else _BLIP), time),
        )
