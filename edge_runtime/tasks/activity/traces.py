"""What each sensor has been doing, carried from reading to reading."""

from collections import deque
from collections.abc import Iterator, Sequence
from math import exp
from struct import Struct

import numpy as np

from edge_runtime.data.sensors import Sensor
from edge_runtime.errors import KithError
from edge_runtime.stream.local_clock import time_of_week
from edge_runtime.stream.stream import Batch
from edge_runtime.tasks.activity.snapshots import CLOCKS, LONG_AGO, SUMS, Snapshots
from edge_runtime.tasks.activity.spec import TraceSpec
from edge_runtime.times import MINUTE, NEVER, SECOND, micros

CONTINUOUS = ("measurement", "counter")

_STAMP = Struct(f"{CLOCKS}d")
_NOW = Struct(f"{CLOCKS + 1}d")
_NEVER_FIRED = (LONG_AGO,) * CLOCKS
_LARGEST = 1e15  # sums of changes must stay far inside float32
_TICKS_PER_SILENCE = 500  # a tick comes no sooner than this share of the silence so far, which bounds catching up
_QUARTER_HOUR = 15 * MINUTE


class _Trace:
    """One sensor's record, in plain floats."""

    __slots__ = ("continuous", "counter", "discrete", "momentary", "stamp", "sums", "switch", "value")

    def __init__(self, sensor: Sensor, scales: int, discrete: bool) -> None:
        self.continuous = sensor.kind in CONTINUOUS
        self.counter = sensor.kind == "counter"
        self.momentary = sensor.kind == "event"
        self.switch = sensor.kind == "state"
        self.discrete = discrete
        self.value: float | None = 0.0 if self.switch else None
        self.stamp = _NEVER_FIRED
        self.sums = [0.0] * scales


def advance_clocks(sensors: Sequence[Sensor]) -> list[bool]:
    """Whose events advance the event clocks. A chatty meter's would wipe out the memory of the other sensors."""
    discrete = [sensor.kind not in CONTINUOUS for sensor in sensors]
    return discrete if any(discrete) else [True] * len(sensors)


class Traces:
    """A sensor's sums add up its firings, or for a measurement or counter its changes, and decay on each scale.

    A reading rewrites only its own sensor's row of two packed tables, and a snapshot copies them. For one reading,
    which is what a gateway mostly gets, that takes less time than a single line of array arithmetic on all sensors.
    """

    def __init__(self, sensors: Sequence[Sensor], spec: TraceSpec, timezone: str) -> None:
        by_name = {sensor.name: sensor for sensor in sensors}
        if unknown := [name for name in spec.sensors if name not in by_name]:
            raise KithError(f"activity reads the sensor {unknown[0]!r}, which the bundle lacks; train it again")
        used = [by_name[name] for name in spec.sensors]
        row_of = {name: row for row, name in enumerate(spec.sensors)}
        self._rows = [row_of.get(sensor.name, -1) for sensor in sensors]
        self.discrete = advance_clocks(used)
        self._traces = [_Trace(each, len(spec.scales), self.discrete[row]) for row, each in enumerate(used)]
        self._decays = [(clock, 1 / scale) for clock, scale in spec.scales.on_clocks()]
        self._uses_time = spec.clock
        self._timezone = timezone
        self._tick = micros(spec.tick) if spec.clock else 0
        self.next_tick = NEVER
        self.events_seen = 0
        self.silence = 0
        """At a tick, the time since the last event. At an event it is 0."""
        self._deferred = False
        """Whether the moment at `_time` waits for the end of its second, which is then `next_tick`."""
        self._time = self._last_event = self._events = self._moves = self._visits = 0
        self._last_row = self._last_visited = -1
        self._quarter = self._week_offset = NEVER
        self._masked: set[int] = set()
        self._lost_at = NEVER
        """Since when every sensor has been missing."""
        self._unheard = 0
        """All such time so far. It is no silence, so the clock of seconds leaves it out."""

        self._record = Struct(f"{SUMS + len(spec.scales)}f")
        self._stamps = bytearray(_STAMP.pack(*_NEVER_FIRED) * len(used))
        self._held = bytearray(self._record.size * len(used))
        self._held_array = np.frombuffer(self._held, np.float32).reshape(len(used), -1)
        self._window = deque([self._held_array[:, :SUMS].tobytes()] * spec.window, spec.window)
        self._taken = [bytearray() for _ in range(4)]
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
            if self._deferred:
                self._time = time
            if value != value:
                self._mask(row, time)
                continue
            if self._masked:
                self._unmask(row, time)
            self._take(row, time, value, is_event)
            if is_event:
                self._time = self._last_event = time
                self._deferred = self._uses_time and self._traces[row].continuous
                if self._deferred:
                    self.next_tick = time + -time % SECOND
                else:
                    self.next_tick = time + self._tick if self._tick else NEVER
                    self.silence = 0
                    yield time
        if self.next_tick < batch.now:
            yield from self._ticks_before(batch.now)

    def finish(self) -> Iterator[int]:
        """The moment that was waiting for the end of its second, if there is one."""
        return self._ticks_before(self.next_tick + self._deferred)

    def snapshot(self) -> None:
        """Keeps the present moment for `taken`."""
        now, stamps, held, window = self._taken
        seconds = week = 0.0
        if self._uses_time:
            if (quarter := self._time // _QUARTER_HOUR) != self._quarter:
                self._quarter = quarter
                self._week_offset = int(time_of_week(np.array([self._time]), self._timezone)[0]) - self._time
            seconds = (self._time - self._unheard) / SECOND
            week = (self._time + self._week_offset) / SECOND
        now.extend(_NOW.pack(self._events, self._moves, self._visits, seconds, week))
        stamps.extend(self._stamps)
        held.extend(self._held)
        if self._window:
            window.extend(b"".join(self._window))

    def taken(self) -> Snapshots:
        """The snapshots since the last call."""
        now, stamps, held, window = self._taken
        self._taken = [bytearray(), bytearray(), bytearray(), bytearray()]
        rows = len(now) // _NOW.size
        sensors, columns = self._held_array.shape
        return Snapshots(
            np.ndarray((rows, CLOCKS + 1), np.float64, now),
            np.ndarray((rows, sensors, CLOCKS), np.float64, stamps),
            np.ndarray((rows, sensors, columns), np.float32, held),
            np.ndarray((rows, len(self._window), sensors, SUMS), np.float32, window) if self._window else None,
        )

    def _take(self, row: int, time: int, value: float, is_event: bool) -> None:
        trace = self._traces[row]
        before = trace.value
        added = 1.0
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
        if self._window and is_event and trace.discrete:
            self._window.append(self._held_array[:, :SUMS].tobytes())

    def _fire(self, trace: _Trace, row: int, time: int, added: float, goes_off: bool) -> None:
        visited = trace.discrete and not goes_off and row != self._last_visited
        if trace.discrete:
            self._events += 1
            self._moves += row != self._last_row
            self._last_row = row
        if visited:
            self._visits += 1
            self._last_visited = row
        events, moves, visits, seconds = trace.stamp
        now = (time - self._unheard) / SECOND if self._uses_time else 0.0
        trace.stamp = stamp = self._events, self._moves, visits if goes_off else self._visits, now
        back = events - stamp[0], moves - stamp[1], visits - stamp[2], seconds - now
        adds = added, added, added if trace.continuous else visited, added
        trace.sums = [
            total * exp(back[clock] * rate) + adds[clock]
            for total, (clock, rate) in zip(trace.sums, self._decays)  # noqa: B905 (hot, and of one length)
        ]

    def _mask(self, row: int, time: int) -> None:
        """Until its next value, a missing sensor looks like one that was never heard."""
        _STAMP.pack_into(self._stamps, row * _STAMP.size, *_NEVER_FIRED)
        self._held_array[row] = 0
        self._masked.add(row)
        if len(self._masked) == len(self._traces) and self._lost_at == NEVER:
            self._lost_at = time
            self._deferred = False
            self.next_tick = NEVER

    def _unmask(self, row: int, time: int) -> None:
        self._masked.discard(row)
        if self._lost_at != NEVER:
            self._unheard += time - self._lost_at
            self._lost_at = NEVER
            if self._tick and self._last_event:
                self.next_tick = time + self._tick

    def _ticks_before(self, instant: int) -> Iterator[int]:
        while self.next_tick < instant:
            if not self._deferred:
                self._time = self.next_tick
            self.silence = 0 if self._deferred else self._time - self._last_event
            self._deferred = False
            pause = max(self._tick, (self._time - self._last_event) // _TICKS_PER_SILENCE)
            self.next_tick = self._time + pause if self._tick else NEVER
            yield self._time
