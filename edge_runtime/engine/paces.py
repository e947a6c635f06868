"""How much some counters rose, and how often some events came, over the last step's length up to now."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from edge_runtime.data.readings import LATE
from edge_runtime.data.sensors import Sensor
from edge_runtime.stream.holding import carry_back
from edge_runtime.stream.step_grid import StepGrid
from edge_runtime.stream.steps import Steps
from edge_runtime.stream.stream import Batch
from edge_runtime.stream.windows import Windows
from edge_runtime.times import NEVER, SECOND, micros

_LONGEST_SLICE = 30 * SECOND
_MOST_SLICES = 60

Pace = tuple[NDArray[np.int64], NDArray[np.float64], NDArray[np.bool_]]
"""Times; the amounts, as (times, columns); and whether each amount covers a whole step."""


class Paces:
    """Runs a grid of its own on slices of a step, so that a burst need not wait for a long step to close."""

    def __init__(self, sensors: Sequence[Sensor], wanted: NDArray[np.intp], step: float) -> None:
        """`wanted` gives the sensor of each column, and may name one twice."""
        used, self._columns = np.unique(wanted, return_inverse=True)
        own = [sensors[index] for index in used]
        self._position = np.full(len(sensors), -1, np.int32)
        self._position[used] = np.arange(len(used))
        self._used = set(used.tolist())
        self._slices = min(-(-micros(step) // _LONGEST_SLICE), _MOST_SLICES)
        self._grid = StepGrid(own, micros(step) // self._slices)
        self._amounts = Windows(self._slices, (len(own),), fill=0, dtype=np.float64)
        self._known = Windows(self._slices, (len(own),), fill=False, dtype=bool)
        self._is_event = np.array([sensor.kind == "event" for sensor in own])
        self._is_slow = np.array([sensor.kind == "counter" and (sensor.period or 0) >= step for sensor in own])
        """One report of these already covers a step."""
        self._late_at = np.full(len(own), -NEVER)
        self.lookback = micros(2 * step + 3 * max(sensor.period or 0 for sensor in own))
        """Enough recording for a new engine to know the paces."""

    def feed(self, batch: Batch) -> Iterable[Pace]:
        readings = batch.readings
        grid = self._grid
        grid.begin_at(int(readings.time[0]) if len(readings.time) else NEVER)
        if batch.now < grid.closes_at and self._used.isdisjoint(readings.sensor.tolist()):
            return ()
        return self._summed(grid.feed(self._own_part(batch)))

    def finish(self, now: int) -> Iterable[Pace]:
        return self._summed(self._grid.finish(now))

    def _own_part(self, batch: Batch) -> Batch:
        rows = np.flatnonzero(self._position[batch.readings.sensor] >= 0)
        readings = batch.readings[rows]
        readings.sensor = self._position[readings.sensor]
        is_event = batch.is_event[rows]
        # Of events that come late all at once, nobody knows how close together they were, but one did happen.
        late = np.flatnonzero((readings.origin == LATE) & self._is_event[readings.sensor] & ~np.isnan(readings.value))
        is_event[late] = carry_back(readings.sensor[late], readings.time[late], self._late_at) != readings.time[late]
        hearing = [
            replace(change, sensors=[int(self._position[each]) for each in change.sensors if each in self._used])
            for change in batch.hearing
        ]
        return Batch(readings, batch.previous[rows], is_event, batch.stamped[rows], [], batch.now, hearing=hearing)

    def _summed(self, closed: Iterable[Steps]) -> Iterator[Pace]:
        for slices in closed:
            known = ~np.isnan(slices.value)
            amounts = np.where(known, slices.value, 0).astype(np.float64)
            pace = np.where(self._is_slow, amounts * self._slices, self._amounts.push(amounts).sum(axis=1))
            is_whole = np.where(self._is_slow, known, self._known.push(known).all(axis=1))
            yield slices.time, pace[:, self._columns], is_whole[:, self._columns]
