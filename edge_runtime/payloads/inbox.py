"""Decoded readings that wait to be taken, and the rules for their time and origin.

One question runs through them: is this newer than the value that is held? Only then may it change the sensor's state.
"""

from math import isnan, nan

import numpy as np

from edge_runtime.data.readings import BACKLOG, LATE, NO_READINGS, REPORTED, RETAINED, Readings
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
    """Only a `live` one gives LATE rows. A file of messages has no use for them: each stands at its own time."""

    def __init__(self, trust_times: bool, live: bool) -> None:
        self.cells: list[float] = []
        """Time, sensor, value and origin of each reading in turn."""
        self.problem = ""
        """The last unreadable value of the message in hand."""
        self.trust_times = trust_times
        self.gap = NEVER, NEVER
        """When the broker was last lost, and when it was back. What came between the two had been queued."""
        self._live = live

    def add(self, channel: Channel, given: object, sent: int | None, origin: int, arrival: int) -> None:
        """Takes a value as it was on the wire, with its sender's time if it has one."""
        value: float | None
        if channel.as_sent and (type(given) is float or type(given) is int):
            value = given if -LARGEST_VALUE <= given <= LARGEST_VALUE else nan
        else:
            try:
                value = channel.reading(given)
            except ValueError as error:
                self.problem = f"{channel.sensor.name}: {error}"
                value = nan
            if value is None:
                return
        own_time = sent if sent is not None and (self.trust_times or 0 < arrival - sent < _OLDEST) else None
        if origin == REPORTED:
            self._add_report(channel, value, sent, own_time, arrival)
        elif origin == BACKLOG:
            self.cells += (arrival if own_time is None else own_time, channel.index, value, BACKLOG)
        elif origin == LATE:
            channel.newest = arrival
            self._hold(channel, value, sent, LATE, arrival)
        elif own_time is None:
            self._add_untimed_copy(channel, value, sent, arrival)
        else:
            self._add_timed_copy(channel, value, own_time, arrival)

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

    def _add_report(self, channel: Channel, value: float, sent: int | None, own_time: int | None, arrival: int) -> None:
        if own_time is None:
            time = channel.not_before = channel.newest = arrival
        elif self.trust_times:
            time = channel.newest = own_time
        elif sent == channel.sent and value != channel.held:
            time = channel.not_before = arrival  # a bridge ended a motion by its own timer, under the motion's time
        elif arrival - own_time <= MAX_LAG:
            channel.lag_since = NEVER
            if channel.not_before <= own_time < channel.newest:  # overtaken on the way
                self.cells += (own_time, channel.index, value, BACKLOG)
                return
            time = max(own_time, min(channel.not_before, arrival))
            channel.newest = own_time
        elif _lags_steadily(channel, own_time, arrival):
            time = channel.not_before = arrival
            channel.newest = own_time
        else:
            self._add_late_report(channel, value, own_time, arrival)
            return
        channel.held = value
        channel.sent = sent
        self.cells += (time, channel.index, value, REPORTED)

    def _add_late_report(self, channel: Channel, value: float, own_time: int, arrival: int) -> None:
        """It is recorded at its own time. If it is the newest, it also sets the state now."""
        self.cells += (own_time, channel.index, value, BACKLOG)
        if self._live and own_time > channel.newest:
            channel.newest = own_time
            self._hold(channel, value, own_time, LATE, arrival)

    def _add_timed_copy(self, channel: Channel, value: float, own_time: int, arrival: int) -> None:
        """A retained message that says when it was made."""
        max_age = channel.sensor.max_age
        if max_age and not self.trust_times and arrival - own_time > micros(max_age):
            self.cells += (own_time, channel.index, value, BACKLOG)
        elif own_time > channel.newest:
            origin = RETAINED if isnan(channel.held) else LATE
            channel.newest = own_time
            self._hold(channel, value, own_time, origin, own_time if self.trust_times else arrival)
        elif own_time == channel.sent and not channel.is_repeat(value, own_time):
            self._hold(channel, value, own_time, RETAINED, own_time if self.trust_times else arrival)

    def _add_untimed_copy(self, channel: Channel, value: float, sent: int | None, arrival: int) -> None:
        """A retained message of unknown age. It may be news from a gap, or left over from months ago."""
        if channel.source.is_sparkplug:
            self._hold(channel, value, sent, RETAINED, arrival)
            return
        has_changed = channel.copy is not None and not _same(value, channel.copy)
        channel.copy = value
        lost_at, back_at = self.gap
        said_it_was_missing = self._live and isnan(channel.held) and channel.newest > -NEVER
        if _same(value, channel.held):
            channel.copy_is_stale = False
            if not channel.is_repeat(value, sent):
                self._hold(channel, value, sent, RETAINED, arrival)
        elif channel.newest > back_at:  # the gateway was listening all along, so this was published earlier
            channel.copy_is_stale = True
        elif has_changed:
            channel.copy_is_stale = False
            self._hold(channel, value, sent, LATE, arrival)
        elif not (channel.copy_is_stale or said_it_was_missing) and channel.newest <= lost_at:
            self._hold(channel, value, sent, RETAINED, arrival)

    def _hold(self, channel: Channel, value: float, sent: int | None, origin: int, time: int) -> None:
        channel.held = value
        channel.sent = sent
        channel.not_before = time
        if origin == LATE and not self._live:
            origin = RETAINED
        if not channel.outages:  # otherwise it is from before the device went away
            self.cells += (time, channel.index, value, origin)


def _same(one: float, other: float) -> bool:
    return one == other or (isnan(one) and isnan(other))


def _lags_steadily(channel: Channel, own_time: int, arrival: int) -> bool:
    """A backlog catches up. Times that stay equally far behind are live readings from a clock that is wrong."""
    lag = arrival - own_time
    resolution = MINUTE if own_time % MINUTE == 0 and own_time != channel.sent else 0
    untimed_came_between = channel.sent is None and channel.newest > channel.lag_since
    if abs(lag - channel.lag) > _STEADY + resolution or arrival < channel.lag_since or untimed_came_between:
        channel.lag = lag
        channel.lag_since = arrival
    if arrival - channel.lag_since < _STEADY_FOR:
        return False
    channel.lag = lag  # follows the clock's drift
    return True
