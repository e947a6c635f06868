"""Puts readings in order, holds each sensor's last value, and notes when one passes its `max_age` or is unheard."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from edge_runtime.data.readings import BACKLOG, LATE, RECONNECTED, REPORTED, RESUMED, RETAINED, UNHEARD, Readings
from edge_runtime.data.sensors import Sensor
from edge_runtime.data.validity import Validity
from edge_runtime.stream.deadlines import Deadlines
from edge_runtime.stream.hearing import Hearing, HearingChange
from edge_runtime.stream.holding import carry_back
from edge_runtime.times import MINUTE, NEVER, SECOND

GRACE = 2 * SECOND
"""How long a step waits for its readings. One that comes later counts in the oldest open step."""
MAX_LAG = MINUTE
"""A reading further behind than this is LATE if it is its sensor's newest, and otherwise is only recorded."""
_FEW = 16


@dataclass(slots=True)
class Batch:
    """What a task sees of the stream. Times never go back, within a batch or from one to the next."""

    readings: Readings
    """Includes a NaN of origin EXPIRED at the moment that a sensor passes its `max_age`."""
    previous: NDArray[np.float64]
    """The sensor's value before each reading; NaN if it was missing or had not been heard."""
    is_event: NDArray[np.bool_]
    """A live report of a changed value, or any live report of a sensor of kind `event`."""
    stamped: NDArray[np.int64]
    """The time that decides each reading's step: its own, which may be up to GRACE before `readings.time`."""
    gaps: list[int]
    """The rows where the sensor is missing, or was until then."""
    now: int
    """Later batches hold no reading before this."""
    invalid: dict[int, float] = field(default_factory=dict)
    """By row, the error codes and impossible numbers that were sent. `readings` has NaN in their place."""
    hearing: Sequence[HearingChange] = ()
    """Where sensors became unheard, or were heard again."""


class Stream:
    """Any way of cutting the same readings into batches gives the same rows."""

    def __init__(self, sensors: Sequence[Sensor]) -> None:
        self.now = -NEVER
        self.late = 0
        """How many readings were only recorded."""
        self.value = np.full(len(sensors), np.nan)
        self.heard = np.full(len(sensors), -NEVER)
        """Each sensor's newest time, as its sender gave it."""
        self.deadlines = Deadlines(sensors)
        self.hearing = Hearing(len(sensors))
        self.unheard = self.hearing.unheard
        self._momentary = np.array([sensor.kind == "event" for sensor in sensors], bool)
        columns = self.value, self.heard, self.deadlines.at, self.deadlines.max_age, self._momentary
        self._cells = [each.data for each in columns]
        self._ignored = np.flatnonzero([sensor.ignored for sensor in sensors]).tolist()
        self._validity = Validity(sensors)
        self._safe = list(zip(self._validity.safe_low.tolist(), self._validity.safe_high.tolist(), strict=True))

    def feed(self, readings: Readings, now: int = -NEVER) -> Batch:
        """Takes the next readings. `now` moves time on past them, for a site that has gone quiet."""
        if self.now == -NEVER:
            self._start(readings, now)
        if self._ignored:  # a history or a recording may still have their values
            readings = replace(
                readings, value=np.where(np.isin(readings.sensor, self._ignored), np.nan, readings.value)
            )
        if len(readings.time) <= _FEW and (batch := self._few(readings, now)):
            return batch
        readings, own_time = self._in_order(readings)
        self.now = max(self.now, now, int(readings.time[-1]) if len(readings) else now)
        marks = np.flatnonzero(readings.is_mark).tolist()
        stamped = own_time if own_time is readings.time else np.maximum(own_time, readings.time - GRACE)
        if len(expiries := self.deadlines.follow(readings, own_time, marks, self.now)):
            both = Readings.joined([readings, expiries])
            order = np.argsort(both.time, kind="stable")
            readings = both[order]
            stamped = np.concatenate([stamped, expiries.time])[order]
        readings, invalid = self._without_invalid(readings)
        previous = carry_back(readings.sensor, readings.value, self.value)
        changed = (readings.value != previous) | self._momentary[readings.sensor]
        is_event = changed & (readings.origin == REPORTED) & (readings.value == readings.value)
        gaps = np.flatnonzero(np.isnan(readings.value + previous)).tolist()
        hearing = self.hearing.changes(readings, previous, gaps) if marks or self.hearing.any_unheard else ()
        return Batch(readings, previous, is_event, stamped, gaps, self.now, invalid, hearing)

    def marks_of_loss(self, sensors: NDArray[np.intp], time: int) -> Readings:
        """The rows that say that these sensors are unheard from `time` on."""
        count = len(sensors)
        return Readings.of(np.full(count, time), sensors, np.full(count, np.nan), np.full(count, UNHEARD))

    def marks_of_return(self, sensors: NDArray[np.intp], time: int, session_kept: bool) -> Readings:
        """The rows that end an unheard span. Each gives back the value from before, unless that is now too old."""
        is_too_old = time - self.deadlines.max_age[sensors] > self.heard[sensors]
        value = np.where(is_too_old, np.nan, self.hearing.kept[sensors])
        origin = RESUMED if session_kept else RECONNECTED
        return Readings.of(np.full(len(sensors), time), sensors, value, np.full(len(sensors), origin))

    def _few(self, readings: Readings, now: int) -> Batch | None:
        """The usual live batch: in order, of sensors that have been heard, with nothing due to expire. Else None.

        After a pause the processor's caches are cold, and each kind of array operation costs more than this whole loop.
        """
        times = [self.now, *readings.time.tolist()]
        origins = readings.origin.tolist()
        now = max(now, times[-1])
        if now > self.deadlines.none_until or times != sorted(times) or (origins and max(origins) > RETAINED):
            return None
        cells = list(zip(readings.sensor.tolist(), readings.value.tolist(), strict=True))
        safe = self._safe
        for sensor, value in cells:
            if value < safe[sensor][0] or value > safe[sensor][1]:
                return None
        if self.hearing.any_unheard and self.unheard[readings.sensor].any():
            return None
        held, heard, expires, max_age, momentary = self._cells
        previous = []
        is_event = []
        gaps = []
        for row, (sensor, value) in enumerate(cells):
            before = held[sensor]
            held[sensor] = value
            heard[sensor] = times[row + 1]
            expires[sensor] = times[row + 1] + max_age[sensor]
            previous.append(before)
            is_event.append((value != before or momentary[sensor]) and origins[row] == REPORTED and value == value)
            if value != value or before != before:
                gaps.append(row)
        self.now = now
        return Batch(readings, np.array(previous, np.float64), np.array(is_event, np.bool_), readings.time, gaps, now)

    def _without_invalid(self, readings: Readings) -> tuple[Readings, dict[int, float]]:
        rows = self._validity.invalid_rows(readings.sensor, readings.value)
        if not rows:
            return readings, {}
        value = readings.value.copy()
        value[rows] = np.nan
        return replace(readings, value=value), dict(zip(rows, readings.value[rows].tolist(), strict=True))

    def _start(self, readings: Readings, now: int) -> None:
        live = readings.time[readings.origin != BACKLOG]
        if (start := int(live[0]) if len(live) else now) != -NEVER:
            self.deadlines.start(start)

    def _in_order(self, readings: Readings) -> tuple[Readings, NDArray[np.int64]]:
        """The rows that count, each at the time by which it had come; and their own times."""
        time = readings.time
        if not len(time):
            return readings, time
        if time[0] >= self.now and (time[1:] >= time[:-1]).all() and BACKLOG not in readings.origin:
            real = readings[~readings.is_mark] if readings.origin.max() >= UNHEARD else readings
            self.heard[real.sensor] = real.time
            return readings, time
        kept = []
        arrived = []
        now = self.now
        heard = self.heard
        columns = time.tolist(), readings.sensor.tolist(), readings.origin.tolist()
        for row, (instant, sensor, origin) in enumerate(zip(*columns, strict=True)):
            if origin < UNHEARD:
                if origin == BACKLOG or instant < heard[sensor]:
                    continue
                heard[sensor] = instant
            now = max(now, instant)
            kept.append(row)
            arrived.append(now)
        self.late += len(time) - len(kept)
        live = readings[np.array(kept, np.intp)]
        own_time = live.time
        live.time = np.array(arrived, np.int64)
        live.origin[(live.origin == REPORTED) & (own_time < live.time - MAX_LAG)] = LATE
        return live, own_time
