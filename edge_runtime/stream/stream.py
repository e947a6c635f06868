"""Puts readings in order, holds each sensor's last value, and notes when one passes its `max_age`."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from edge_runtime.data.readings import BACKLOG, EXPIRED, REPORTED, RETAINED, Readings
from edge_runtime.data.sensors import Sensor
from edge_runtime.data.validity import Validity
from edge_runtime.times import MINUTE, NEVER, SECOND, micros

GRACE = 2 * SECOND
"""How long a step waits for its readings. One that comes later counts in the oldest open step."""
MAX_LAG = MINUTE
"""A reading further behind than this is a backlog, and is only recorded."""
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


class Stream:
    def __init__(self, sensors: Sequence[Sensor]) -> None:
        self.now = -NEVER
        self.late = 0
        self.value = np.full(len(sensors), np.nan)
        self.heard = np.full(len(sensors), -NEVER)
        """Each sensor's newest time, as its sender gave it."""
        self._momentary = np.array([sensor.kind == "event" for sensor in sensors], bool)
        self._max_age = np.array([micros(each.max_age) if each.max_age else NEVER // 2 for each in sensors], np.int64)
        self._shortest_age = int(self._max_age.min(initial=NEVER // 2))
        self._expires = np.full(len(sensors), NEVER)
        self._no_expiry_until = NEVER
        self._cells = [each.data for each in (self.value, self.heard, self._expires, self._max_age, self._momentary)]
        self._validity = Validity(sensors)
        self._safe = list(zip(self._validity.safe_low.tolist(), self._validity.safe_high.tolist(), strict=True))

    def feed(self, readings: Readings, now: int = -NEVER) -> Batch:
        """Takes the next readings. `now` moves time on past them, for a site that has gone quiet."""
        if self.now == -NEVER:
            self._start(readings, now)
        if len(readings.time) <= _FEW and (batch := self._few(readings, now)):
            return batch
        readings, stamped = self._in_order(readings)
        self.now = max(self.now, now, int(readings.time[-1]) if len(readings) else now)
        if self.now > self._no_expiry_until:
            readings, stamped = self._with_expiries(readings, stamped)
        else:
            self._expires[readings.sensor] = readings.time + self._max_age[readings.sensor]
        readings, invalid = self._without_invalid(readings)
        previous = carry_back(readings.sensor, readings.value, self.value)
        changed = (readings.value != previous) | self._momentary[readings.sensor]
        is_event = changed & (readings.origin == REPORTED) & (readings.value == readings.value)
        gaps = np.flatnonzero(np.isnan(readings.value + previous)).tolist()
        return Batch(readings, previous, is_event, stamped, gaps, self.now, invalid)

    def held(self) -> Readings:
        """Each sensor's value now, as retained readings."""
        known = np.flatnonzero(~np.isnan(self.value))
        return Readings.of(np.full(len(known), self.now), known, self.value[known], np.full(len(known), RETAINED))

    def _few(self, readings: Readings, now: int) -> Batch | None:
        """The usual live batch: in order, with nothing due to expire. None for any other.

        After a pause the processor's caches are cold, and each kind of array operation costs more than this whole loop.
        """
        times, origins = [self.now, *readings.time.tolist()], readings.origin.tolist()
        now = max(now, times[-1])
        if now > self._no_expiry_until or times != sorted(times) or BACKLOG in origins:
            return None
        cells, safe = list(zip(readings.sensor.tolist(), readings.value.tolist(), strict=True)), self._safe
        for sensor, value in cells:
            if value < safe[sensor][0] or value > safe[sensor][1]:
                return None
        held, heard, expires, max_age, momentary = self._cells
        previous, is_event, gaps = [], [], []
        for row, (sensor, value) in enumerate(cells):
            before, held[sensor] = held[sensor], value
            heard[sensor], expires[sensor] = times[row + 1], times[row + 1] + max_age[sensor]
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
        """A sensor that is never heard expires `max_age` after the stream's first moment."""
        live = readings.time[readings.origin != BACKLOG]
        start = int(live[0]) if len(live) else now
        if start != -NEVER:
            self._expires[:] = start + self._max_age
            self._no_expiry_until = start + self._shortest_age

    def _in_order(self, readings: Readings) -> tuple[Readings, NDArray[np.int64]]:
        time = readings.time
        if not len(time):
            return readings, time
        if time[0] >= self.now and (time[1:] >= time[:-1]).all() and readings.origin.max() < BACKLOG:
            self.heard[readings.sensor] = time
            return readings, time
        kept, arrived, now, heard = [], [], self.now, self.heard
        columns = time.tolist(), readings.sensor.tolist(), readings.origin.tolist()
        for row, (instant, sensor, origin) in enumerate(zip(*columns, strict=True)):
            if origin != BACKLOG and instant >= now - MAX_LAG and instant >= heard[sensor]:
                heard[sensor], now = instant, max(now, instant)
                kept.append(row)
                arrived.append(now)
        self.late += len(time) - len(kept)
        live = readings[np.array(kept, np.intp)]
        own_time, live.time = live.time, np.array(arrived, np.int64)
        return live, np.maximum(own_time, live.time - GRACE)

    def _with_expiries(self, readings: Readings, stamped: NDArray[np.int64]) -> tuple[Readings, NDArray[np.int64]]:
        due = carry_back(readings.sensor, readings.time + self._max_age[readings.sensor], self._expires)
        overdue, still_silent = due < readings.time, np.flatnonzero(self._expires < self.now)
        time = np.concatenate([due[overdue], self._expires[still_silent]])
        sensor = np.concatenate([readings.sensor[overdue], still_silent])
        self._expires[still_silent] = NEVER
        self._no_expiry_until = min(int(self._expires.min()), self.now + self._shortest_age)
        if not len(time):
            return readings, stamped
        expiries = Readings.of(time, sensor, np.full(len(time), np.nan), np.full(len(time), EXPIRED))
        expiries = expiries[np.lexsort((sensor, time))]
        both = Readings.joined([readings, expiries])
        order = np.argsort(both.time, kind="stable")
        return both[order], np.concatenate([stamped, expiries.time])[order]


def carry_back(sensor: NDArray[np.int32], column: NDArray, carried: NDArray) -> NDArray:
    """For each row, `column` at the same sensor's row before it. `carried` supplies and then keeps the newest."""
    before = carried[sensor]
    if len(sensor) > 1:
        order = np.argsort(sensor.astype(np.uint16), kind="stable")  # 16 bits make this a radix sort
        follows = sensor[order[1:]] == sensor[order[:-1]]
        before[order[1:][follows]] = column[order[:-1][follows]]
    carried[sensor] = column  # where an index repeats, numpy keeps the last value
    return before
