"""Forward imputation: a stream of readings becomes one row per step. Step T covers (T - step, T]."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from edge_runtime.data.history import History
from edge_runtime.data.readings import LATE, NO_READINGS, RETAINED, UNHEARD, Readings
from edge_runtime.data.sensors import Sensor
from edge_runtime.stream.hearing import UnheardSteps
from edge_runtime.stream.holding import carry_back
from edge_runtime.stream.rates import Rates, Rises
from edge_runtime.stream.steps import Steps
from edge_runtime.stream.stream import GRACE, Batch, Stream
from edge_runtime.times import NEVER, SECOND

MAX_IDLE_STEPS = 20_160
"""After this many steps with no reading at all, steps pause until the next one. It bounds catching up."""
_CELLS_AT_ONCE = 2**20
_MOST_WAITING = 50_000
"""Readings that are kept one by one until their step closes."""
_BATCH_WEIGHT = 30
"""A batch takes the memory of this many more readings."""
_TOTALS = 5


class StepGrid:
    """Keeps readings until their step closes, which is GRACE after its end."""

    def __init__(self, sensors: Sequence[Sensor], step: int) -> None:
        self.step = step
        self._count = len(sensors)
        kinds = np.array([sensor.kind for sensor in sensors])
        self._measurement, self._state, self._event, self._counter = (
            kinds == kind for kind in ("measurement", "state", "event", "counter")
        )
        self._waiting: list[Batch] = []
        self._waiting_weight = 0
        self._so_far = np.zeros((_TOTALS, len(sensors)))
        """Of the oldest open step's readings that are no longer kept: what `_totals` gives."""
        self._open = NO_READINGS
        self._open_is_event = np.zeros(0, bool)
        self._next: int | None = None
        self._last_busy = 0
        self._value = np.full(len(sensors), np.nan)
        self._heard = np.full(len(sensors), -NEVER)
        self._missing = ~self._event
        self._rises = Rises(len(sensors))
        self._averaged = self._measurement & ~np.array([sensor.angle for sensor in sensors], bool)
        self._rates = Rates(sensors, step / SECOND)
        self._has_counters = bool(self._counter.any())
        self._unheard = UnheardSteps(len(sensors), step)
        self._follows_mark = np.zeros(len(sensors), bool)

    @property
    def closes_at(self) -> int:
        """The first instant at which another step can be complete."""
        return NEVER if self._next is None else self._next * self.step + GRACE + 1

    def begin_at(self, instant: int) -> None:
        """The first step is the one that holds this instant, unless the grid has begun or it is NEVER."""
        if self._next is None and instant != NEVER:
            self._next = self._last_busy = self._number(instant)

    def feed(self, batch: Batch) -> Iterator[Steps]:
        if len(batch.readings):
            self._waiting.append(batch)
            self._waiting_weight += len(batch.readings) + _BATCH_WEIGHT
            if self._next is None:
                self.begin_at(int(batch.readings.time[0]))
            if batch.hearing:
                self._unheard.waiting += batch.hearing
        if batch.now >= self.closes_at:
            yield from self._close((batch.now - GRACE - 1) // self.step)
        elif self._waiting_weight > _MOST_WAITING and self._next is not None:
            self._sum_up(self._next, batch.now - GRACE)

    def finish(self, now: int) -> Iterator[Steps]:
        """Closes every step up to the one that holds `now`, with no grace."""
        return self._close(self._number(now))

    def _number(self, instant: int) -> int:
        return -(-instant // self.step)

    def _sum_up(self, number: int, before: int) -> None:
        """Keeps a long step of a busy site from taking memory for every reading."""
        readings, is_event = self._all_open()
        if upto := int(readings.time.searchsorted(before)):
            self._so_far = self._take(readings[:upto], np.zeros(upto, int), is_event[:upto], 1)[-1][:, 0]
            self._last_busy = number
        self._open = readings[upto:]
        self._open_is_event = is_event[upto:]

    def _all_open(self) -> tuple[Readings, NDArray[np.bool_]]:
        waiting = self._waiting
        self._waiting = []
        self._waiting_weight = 0
        arrived = [Readings(b.stamped, b.readings.sensor, b.readings.value, b.readings.origin) for b in waiting]
        readings = Readings.joined([self._open, *arrived])
        is_event = np.concatenate([self._open_is_event, *(batch.is_event for batch in waiting)])
        order = np.argsort(readings.time, kind="stable")
        return readings[order], is_event[order]

    def _close(self, last: int) -> Iterator[Steps]:
        if self._next is None:
            return
        readings, is_event = self._all_open()
        numbers = np.maximum(-(-readings.time // self.step), self._next)
        done = 0
        while self._next <= last:
            stop = min(last, self._last_busy + MAX_IDLE_STEPS, self._next + _CELLS_AT_ONCE // self._count) + 1
            if stop <= self._next:
                self._next = min(last + 1, int(numbers[done])) if done < len(numbers) else last + 1
                if self._next <= last:
                    self._last_busy = self._next
                continue
            upto = int(numbers.searchsorted(stop))
            steps = self._rows(self._next, stop, readings[done:upto], numbers[done:upto], is_event[done:upto])
            if upto > done:
                self._last_busy = int(numbers[upto - 1])
            self._next = stop
            done = upto
            yield steps
        self._open = readings[done:]
        self._open_is_event = is_event[done:]

    def _rows(self, first: int, stop: int, readings: Readings, numbers: NDArray, is_event: NDArray) -> Steps:
        time = np.arange(first, stop) * self.step
        last, heard, missing, totals = self._take(readings, numbers - first, is_event, len(time))
        self._so_far = np.zeros_like(self._so_far)
        count, summed, changes, risen, untimed = totals
        last = np.where(self._averaged & (count > 1), summed / np.maximum(count, 1), last)
        last = np.where(self._state & (count > 1), summed > 0, last)
        last = np.where(self._event, changes, last)
        last = np.where(self._counter & ~np.isnan(last), risen, last)
        age = np.where(heard == -NEVER, np.inf, (time[:, None] - heard) / SECOND)
        unheard = self._unheard.mostly(time) & (count == 0)
        value = np.where(missing | unheard, np.nan, last)
        value, last, age, changes = (column.astype(np.float32) for column in (value, last, age, changes))
        steps = Steps(time, value, last, age, changes, unheard)
        return self._rates.of(steps, untimed > 0) if self._has_counters else steps

    def _take(self, readings: Readings, row: NDArray, is_event: NDArray, rows: int) -> tuple[NDArray, ...]:
        """As (rows, sensors): each one's last value, when it was read, and whether it is missing. Then `_totals`."""
        shape = rows, self._count
        cell = row * self._count + readings.sensor
        known = ~np.isnan(readings.value)
        is_mark = readings.is_mark
        is_reading = known & ~is_mark
        # The start of an unheard span leaves the held value as it is, and its end says whether that still holds.
        counts = ~is_mark | ((readings.origin != UNHEARD) & ~self._event[readings.sensor])
        last = np.concatenate([self._value, readings.value[known]])[self._newest(cell[known], shape)]
        heard = np.concatenate([self._heard, readings.time[is_reading]])[self._newest(cell[is_reading], shape)]
        missing = np.concatenate([self._missing, ~known[counts]])[self._newest(cell[counts], shape)]
        self._value = last[-1].copy()
        self._heard = heard[-1].copy()
        self._missing = missing[-1].copy()
        return last, heard, missing, self._totals(readings, cell, is_reading, is_event, shape)

    def _totals(
        self, readings: Readings, cell: NDArray, is_reading: NDArray, is_event: NDArray, shape: tuple[int, int]
    ) -> NDArray[np.float64]:
        """(_TOTALS, rows, sensors): the count, sum and changes of the readings. For counters also their rise, and
        how many of them were of unknown age, as is the first after a gap: it may have been queued."""

        def total(rows: NDArray, weights: NDArray | None = None) -> NDArray:
            return np.bincount(cell[rows], weights, shape[0] * shape[1]).reshape(shape)

        totals = np.zeros((_TOTALS, *shape))
        totals[:3] = total(is_reading), total(is_reading, readings.value[is_reading]), total(is_event)
        if self._has_counters:
            is_mark = readings.is_mark
            rows = np.flatnonzero(self._counter[readings.sensor] & (is_reading | is_mark))
            follows_mark = carry_back(readings.sensor[rows], is_mark[rows], self._follows_mark)[is_reading[rows]]
            rows = rows[is_reading[rows]]
            origin = readings.origin[rows]
            totals[3] = total(rows, self._rises.of(readings.sensor[rows], readings.value[rows]))
            totals[4] = total(rows[follows_mark | (origin == LATE) | (origin == RETAINED)])
        totals[:, 0] += self._so_far
        return totals

    def _newest(self, cell: NDArray, shape: tuple[int, int]) -> NDArray[np.intp]:
        """Each cell's newest reading so far, as a position in (carried values, then these readings)."""
        position = np.zeros(shape, np.intp)
        position[0] = np.arange(self._count)
        position.reshape(-1)[cell] = self._count + np.arange(len(cell))
        return np.maximum.accumulate(position, axis=0)


def all_steps(history: History, step: int) -> Steps:
    """A whole history as the gateway would have stepped through it. It must hold at least one reading."""
    grid = StepGrid(history.sensors, step)
    batch = Stream(history.sensors).feed(history.readings)
    return Steps.joined([*grid.feed(batch), *grid.finish(batch.now)])
