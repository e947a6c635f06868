"""What each sensor has been doing, carried from reading to reading."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import exp
from struct import Struct

import numpy as np
from numpy.typing import NDArray

from edge_runtime.data.sensors import Sensor
from edge_runtime.errors import KithError
from edge_runtime.stream.local_clock import time_of_week
from edge_runtime.stream.stream import Batch
from edge_runtime.tasks.activity.spec import Inputs
from edge_runtime.times import MINUTE, NEVER, SECOND, micros

CLOCKS = 4
"""Events, moves, visits and seconds."""
VALUE, KNOWN, SUMS = 0, 1, 2
"""The columns of `held`."""
LONG_AGO = -1e12
CONTINUOUS = ("measurement", "counter")

_STAMP, _NOW = Struct(f"{CLOCKS}d"), Struct(f"{CLOCKS + 1}d")
_LARGEST = 1e15  # sums of changes must stay far inside float32
_TICKS_PER_SILENCE = 500  # a tick comes no sooner than this share of the silence so far, which bounds catching up
_QUARTER_HOUR = 15 * MINUTE


@dataclass(slots=True)
class Moments:
    """The graph's inputs, a row for each moment. The graph itself decays the sums from `stamps` to `now`."""

    now: NDArray[np.float64]
    """(moments, 5): the clocks, and the local time of the week in seconds."""
    stamps: NDArray[np.float64]
    """(moments, sensors, 4): the clocks when each sensor last fired."""
    held: NDArray[np.float32]
    """(moments, sensors, 2 + scales): its value, whether that is known, and its sums as they stood then."""
    window: NDArray[np.float32] | None
    """(moments, events, sensors, 2): the first two columns of `held` after each of the last events."""

    def inputs(self, traces: bool = True) -> tuple[NDArray, ...]:
        traced = (self.now, self.stamps, self.held) if traces else ()
        return traced if self.window is None else (*traced, self.window)

    def __getitem__(self, rows: slice | NDArray) -> "Moments":
        window = None if self.window is None else self.window[rows]
        return Moments(self.now[rows], self.stamps[rows], self.held[rows], window)

    def without(self, rows: NDArray[np.intp], sensors: NDArray[np.intp]) -> "Moments":
        """A copy of each of `rows` in which the matching one of `sensors` is missing."""
        copy, each = self[rows], np.arange(len(rows))
        copy.stamps[each, sensors], copy.held[each, sensors] = LONG_AGO, 0
        if copy.window is not None:
            copy.window[each, :, sensors] = 0
        return copy


class _Trace:
    """One sensor's record, in plain floats."""

    __slots__ = ("continuous", "counter", "momentary", "paces", "stamp", "sums", "switch", "value")

    def __init__(self, sensor: Sensor, scales: int, paces: bool) -> None:
        self.continuous, self.counter = sensor.kind in CONTINUOUS, sensor.kind == "counter"
        self.momentary, self.switch, self.paces = sensor.kind == "event", sensor.kind == "state", paces
        self.value: float | None = 0.0 if self.switch else None
        self.stamp = (LONG_AGO,) * CLOCKS
        self.sums = [0.0] * scales


def pacing(sensors: Sequence[Sensor]) -> list[bool]:
    """Whose events advance the event clocks. A chatty meter's would wipe out the memory of the other sensors."""
    discrete = [sensor.kind not in CONTINUOUS for sensor in sensors]
    return discrete if any(discrete) else [True] * len(sensors)


class Traces:
    """A sensor's sums add up its firings, or for a measurement or counter its changes, and decay on each scale.

    A reading rewrites only its own sensor's row of two packed tables, and a snapshot copies them. For one reading,
    which is what a gateway mostly gets, that takes less time than a single line of array arithmetic on all sensors.
    """

    def __init__(self, sensors: Sequence[Sensor], inputs: Inputs, timezone: str) -> None:
        position = {sensor.name: index for index, sensor in enumerate(sensors)}
        if unknown := [name for name in inputs.sensors if name not in position]:
            raise KithError(f"activity reads the sensor {unknown[0]!r}, which the bundle lacks; train it again")
        used, scales = [sensors[position[name]] for name in inputs.sensors], inputs.scales
        row_of = {name: row for row, name in enumerate(inputs.sensors)}
        self._rows = [row_of.get(sensor.name, -1) for sensor in sensors]
        self.paces = pacing(used)
        self._traces = [_Trace(each, len(scales), paces) for each, paces in zip(used, self.paces, strict=True)]
        self._decays = [(clock, 1 / scale) for clock, scale in scales.on_clocks()]
        self._clock, self._timezone = inputs.clock, timezone
        self._tick = micros(inputs.tick) if inputs.clock else 0
        self.next_tick = NEVER
        self.events_seen = 0
        self._owed = False
        """Whether the moment at `_time` waits for the end of its second, which is then `next_tick`."""
        self._time = self._last_event = self._events = self._moves = self._visits = 0
        self._last_row = self._last_visited = -1
        self._quarter = self._week_offset = NEVER

        self._record = Struct(f"{SUMS + len(scales)}f")
        self._stamps = bytearray(_STAMP.pack(*[LONG_AGO] * CLOCKS) * len(used))
        self._held = bytearray(self._record.size * len(used))
        self._held_array = np.frombuffer(self._held, np.float32).reshape(len(used), -1)
        self._window = deque([self._held_array[:, :SUMS].tobytes()] * inputs.window, inputs.window)
        self._taken: tuple[list[bytes], ...] = ([], [], [], [])
        self.snapshot_bytes = _NOW.size + len(self._stamps) + len(self._held) + sum(map(len, self._window))

    def walk(self, batch: Batch) -> Iterator[int]:
        """Takes the batch, and pauses with the time of each moment that needs a result: an event, or a tick.

        A plant's meters change thousands of times a second, so only the last of their events in a second is a moment.
        """
        readings = batch.readings
        columns = readings.time.tolist(), readings.sensor.tolist(), readings.value.tolist(), batch.is_event.tolist()
        for time, sensor, value, is_event in zip(*columns, strict=True):
            if self.next_tick < time:
                yield from self._ticks_before(time)
            self.events_seen += is_event
            row = self._rows[sensor]
            if row < 0:
                continue
            if self._owed:
                self._time = time
            if value != value:
                self._mask(row)
                continue
            self._take(row, time, value, is_event)
            if is_event:
                self._time = self._last_event = time
                self._owed = self._clock and self._traces[row].continuous
                if self._owed:
                    self.next_tick = time + -time % SECOND
                else:
                    self.next_tick = time + self._tick if self._tick else NEVER
                    yield time
        if self.next_tick < batch.now:
            yield from self._ticks_before(batch.now)

    def finish(self) -> Iterator[int]:
        """The moment that was waiting for the end of its second, if there is one."""
        return self._ticks_before(self.next_tick + self._owed)

    def snapshot(self) -> None:
        """Keeps the present moment for `taken`."""
        now, stamps, held, window = self._taken
        seconds = week = 0.0
        if self._clock:
            if (quarter := self._time // _QUARTER_HOUR) != self._quarter:
                self._quarter = quarter
                self._week_offset = int(time_of_week(np.array([self._time]), self._timezone)[0]) - self._time
            seconds, week = self._time / SECOND, (self._time + self._week_offset) / SECOND
        now.append(_NOW.pack(self._events, self._moves, self._visits, seconds, week))
        stamps.append(bytes(self._stamps))
        held.append(bytes(self._held))
        window += self._window

    def taken(self) -> Moments:
        """The snapshots since the last call."""
        (now, stamps, held, window), self._taken = self._taken, ([], [], [], [])
        rows, (sensors, columns), joined = len(now), self._held_array.shape, bytearray().join
        return Moments(
            np.ndarray((rows, CLOCKS + 1), np.float64, joined(now)),
            np.ndarray((rows, sensors, CLOCKS), np.float64, joined(stamps)),
            np.ndarray((rows, sensors, columns), np.float32, joined(held)),
            np.ndarray((rows, len(self._window), sensors, SUMS), np.float32, joined(window)) if self._window else None,
        )

    def _take(self, row: int, time: int, value: float, is_event: bool) -> None:
        trace = self._traces[row]
        before, added = trace.value, 1.0
        if trace.continuous:
            value = max(-_LARGEST, min(value, _LARGEST))
            added = 0.0 if before is None or (trace.counter and value < before) else value - before
        # A sensor that comes back from `unavailable` with its old value has not fired.
        if is_event and (value != before or trace.momentary):
            self._fire(trace, row, time, added, goes_off=trace.switch and not value)
        trace.value = value
        _STAMP.pack_into(self._stamps, row * _STAMP.size, *trace.stamp)
        shown = 0.0 if trace.counter or trace.momentary else value
        self._record.pack_into(self._held, row * self._record.size, shown, 1.0, *trace.sums)
        if self._window and is_event and trace.paces:
            self._window.append(self._held_array[:, :SUMS].tobytes())

    def _fire(self, trace: _Trace, row: int, time: int, added: float, goes_off: bool) -> None:
        visited = trace.paces and not goes_off and row != self._last_visited
        if trace.paces:
            self._events += 1
            self._moves += row != self._last_row
            self._last_row = row
        if visited:
            self._visits, self._last_visited = self._visits + 1, row
        events, moves, visits, seconds = trace.stamp
        now = time / SECOND if self._clock else 0.0
        trace.stamp = stamp = self._events, self._moves, visits if goes_off else self._visits, now
        back = events - stamp[0], moves - stamp[1], visits - stamp[2], seconds - now
        adds = added, added, added if trace.continuous else visited, added
        trace.sums = [
            total * exp(back[clock] * rate) + adds[clock]
            for total, (clock, rate) in zip(trace.sums, self._decays)  # noqa: B905 (hot, and of one length)
        ]

    def _mask(self, row: int) -> None:
        """Until its next value, a missing sensor looks like one that was never heard."""
        _STAMP.pack_into(self._stamps, row * _STAMP.size, *[LONG_AGO] * CLOCKS)
        self._held_array[row] = 0

    def _ticks_before(self, instant: int) -> Iterator[int]:
        while self.next_tick < instant:
            self._time, self._owed = self._time if self._owed else self.next_tick, False
            pause = max(self._tick, (self._time - self._last_event) // _TICKS_PER_SILENCE)
            self.next_tick = self._time + pause if self._tick else NEVER
            yield self._time
