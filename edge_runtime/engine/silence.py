"""Raises a concern while a sensor is silent or reported missing. It needs no model, so every bundle has it."""

from collections.abc import Collection, Sequence

import numpy as np

from edge_runtime.data.readings import EXPIRED, RETAINED, UNHEARD
from edge_runtime.data.sensors import Sensor
from edge_runtime.stream.stream import GRACE, Batch
from edge_runtime.tasks.results import Concern, Output
from edge_runtime.times import MINUTE, micros, spoken

SILENT = "silent/"
_BLIP = MINUTE
"""A sensor that says it is missing gets this long, or its `max_age`, to come back."""
_PERIODS_TO_FAIL_IN = 2.5
"""A sensor stopped within this many periods of its last reading. That allows for one report lost on the way."""


class SilenceWatch:
    """Only a reading ends a silence. For a sensor with a `max_age`, a retained value is none."""

    def __init__(self, sensors: Sequence[Sensor]) -> None:
        self._sensors = sensors
        self.silent = np.zeros(len(sensors), bool)
        self._unconfirmed: set[int] = set()
        """Sensors that may have a value and yet be silent, since a broker also keeps the values of the dead."""

    def take_over(self, keys: Collection[str]) -> None:
        """Goes on from the conditions that the alert policy holds, whatever the recording has suggested."""
        self.silent[:] = [SILENT + sensor.name in keys for sensor in self._sensors]
        self._unconfirmed = set(np.flatnonzero(self.silent).tolist())

    def on_readings(self, batch: Batch, out: Output) -> None:
        readings = batch.readings
        if not batch.gaps and (not self._unconfirmed or self._unconfirmed.isdisjoint(readings.sensor.tolist())):
            return
        gaps = set(batch.gaps)
        every_row = self._unconfirmed or RETAINED in readings.origin[batch.gaps].tolist()
        for row in range(len(readings)) if every_row else batch.gaps:
            index = int(readings.sensor[row])
            origin = readings.origin[row]
            if (
                origin >= UNHEARD
                or self._sensors[index].ignored
                or (row not in gaps and index not in self._unconfirmed)
            ):
                continue
            gone = bool(np.isnan(readings.value[row])) and row not in batch.invalid  # an error code is no silence
            if not gone and origin == RETAINED and self._sensors[index].max_age:
                self._unconfirmed.add(index)
                continue
            self._unconfirmed.discard(index)
            if gone and self.silent[index]:
                continue
            self.silent[index] = gone
            out.concerns.append(_concern(self._sensors[index], int(readings.time[row]), gone, origin == EXPIRED))


def _concern(sensor: Sensor, time: int, gone: bool, expired: bool) -> Concern:
    patience = micros(sensor.max_age or 0) or _BLIP
    said = f"has sent nothing for {spoken(sensor.max_age or 0)}" if expired else "is reported as unavailable"
    went_quiet = time - (patience if expired else _BLIP), time
    is_timed = bool(expired and sensor.period)
    if is_timed:
        went_quiet = (
            went_quiet[0],
            min(time, went_quiet[0] + micros(_PERIODS_TO_FAIL_IN * (sensor.period or 0)) + GRACE),
        )
    return Concern(
        key=SILENT + sensor.name,
        time=time,
        active=gone,
        message=f"{sensor.name} {said}." if gone else "",
        sensors=(sensor.name,),
        open_after=0 if expired else patience,
        clear_after=min(micros(2 * (sensor.period or 0)) or _BLIP, _BLIP),
        since=went_quiet[0] if expired else time,
        outage=went_quiet,
        outage_is_vague=not is_timed,
    )
