"""Decoded readings that wait to be taken, and the rules for their time and origin."""

from math import nan

import numpy as np

from edge_runtime.data.readings import BACKLOG, NO_READINGS, REPORTED, RETAINED, Readings
from edge_runtime.data.values import LARGEST_VALUE
from edge_runtime.payloads.channel import Channel
from edge_runtime.stream.stream import MAX_LAG
from edge_runtime.times import DAY, MINUTE, NEVER, SECOND, micros

_OLDEST = 366 * DAY
"""A time further back than this comes from a clock that was never set."""
_STEADY = 15 * SECOND
_STEADY_FOR = MINUTE
_SHORT_OUTAGE = 5 * MINUTE


class Inbox:
    def __init__(self, trust_times: bool) -> None:
        self.cells: list[float] = []
        """Time, sensor, value and origin of each reading in turn."""
        self.problem = ""
        """The last unreadable value of the message in hand."""
        self.trust_times = trust_times

    def add(self, channel: Channel, given: object, sent: int | None, origin: int, arrival: int) -> None:
        """Takes a value as it was on the wire, with its sender's time if it has one."""
        value: float | None
        if channel.as_sent and (type(given) is float or type(given) is int):
            value = given if -LARGEST_VALUE <= given <= LARGEST_VALUE else nan
        else:
            try:
                value = channel.reading(given)
            except ValueError as error:
                self.problem, value = f"{channel.sensor.name}: {error}", nan
            if value is None:
                return
        if sent is not None and self.trust_times:
            time = sent
        elif sent is None or not 0 < arrival - sent < _OLDEST:
            time = channel.not_before = arrival
        elif origin == REPORTED and sent == channel.sent and value != channel.held:
            time = channel.not_before = arrival  # a bridge ended a motion by its own timer, under the motion's time
        elif origin == REPORTED and arrival - sent <= MAX_LAG:
            time = sent if sent >= channel.not_before else min(channel.not_before, arrival)
            channel.lag_since = NEVER
        elif origin == BACKLOG or self._is_old(channel, arrival - sent, origin, arrival):
            time, origin = sent, BACKLOG
        else:
            time = channel.not_before = arrival
        if origin != BACKLOG:
            if origin == RETAINED and channel.is_repeat(value, sent):
                return
            channel.held, channel.sent = value, sent
            if origin == RETAINED and channel.outages:
                return  # the broker kept it from before the device went away
        self.cells += (time, channel.index, value, origin)

    def lose(self, channel: Channel, arrival: int) -> None:
        channel.not_before = channel.went_down = arrival
        self.cells += (arrival, channel.index, nan, REPORTED)

    def restore(self, channel: Channel, arrival: int) -> None:
        """A sensor that reports on change may say nothing for days after its device is back."""
        kind = channel.sensor.kind
        value = 0.0 if kind == "event" else channel.held
        if value == value and (kind != "measurement" or arrival - channel.went_down <= _SHORT_OUTAGE):
            channel.not_before = arrival
            self.cells += (arrival, channel.index, value, RETAINED)

    def take(self) -> Readings:
        if not (cells := self.cells):
            return NO_READINGS
        # One kind of numpy call: a lone message finds the caches cold, and pays for each kind.
        readings = Readings(
            np.array(cells[0::4], np.int64),
            np.array(cells[1::4], np.int32),
            np.array(cells[2::4], np.float64),
            np.array(cells[3::4], np.uint8),
        )
        cells.clear()
        return readings

    @staticmethod
    def _is_old(channel: Channel, lag: int, origin: int, arrival: int) -> bool:
        """A backlog catches up. Times that stay equally far behind are live readings from a clock that is wrong."""
        if origin == RETAINED:
            return bool(channel.sensor.max_age) and lag > micros(channel.sensor.max_age or 0)
        if abs(lag - channel.lag) > _STEADY or arrival < channel.lag_since:
            channel.lag, channel.lag_since = lag, arrival
        if arrival - channel.lag_since < _STEADY_FOR:
            return True
        channel.lag = lag  # follows the clock's drift
        return False
