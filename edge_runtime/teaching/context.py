"""The readings that go with an example. A gateway and `kith replay --teach` both gather them here."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Protocol

import numpy as np

from edge_runtime.data.history import History
from edge_runtime.data.readings import REPORTED
from edge_runtime.data.sensors import Sensor
from edge_runtime.errors import KithError
from edge_runtime.teaching.examples import Example
from edge_runtime.times import iso, micros

MAX_INTERVAL_READINGS = 2_000_000
"""An hour of 500 sensors that each report once a second."""
MAX_EARLIER_READINGS = 250_000


class Past(Protocol):
    """A gateway's recording, or a history."""

    def span(self) -> tuple[int, int] | None:
        """The first and last instant of all that there is."""

    def chunks(self, start: int, end: int) -> Iterable[History]:
        """The readings from `start` to `end`, in pieces."""

    def read(self, start: int, end: int, sensors: Sequence[Sensor]) -> History:
        """The same in one piece, led by the values that were being held at `start`."""


def with_context(example: Example, past: Past, lookback: float) -> Example:
    """Reads the interval, and `lookback` seconds before it, or on a very busy site as much of that as is reasonable."""
    begin = example.start - micros(lookback)
    inside = 0
    earlier = [np.zeros(0, np.int64)]
    count = 0
    for chunk in past.chunks(begin, example.end):
        time = chunk.readings.time
        inside += int((time >= example.start).sum())
        if inside > MAX_INTERVAL_READINGS:
            raise KithError(f"the interval holds more than {MAX_INTERVAL_READINGS:,} readings; choose a shorter one")
        earlier.append(time[time < example.start])
        count += len(earlier[-1])
        if count > 2 * MAX_EARLIER_READINGS:  # only the newest times can matter
            earlier = [np.sort(np.concatenate(earlier))[-MAX_EARLIER_READINGS - 1 :]]
            count = len(earlier[0])
    if count > MAX_EARLIER_READINGS:
        begin = int(np.sort(np.concatenate(earlier))[-MAX_EARLIER_READINGS])
    example = replace(example, context=past.read(begin, example.end, example.context.sensors))
    _check_has_readings(example, past.span())
    return example


def _check_has_readings(example: Example, span: tuple[int, int] | None) -> None:
    readings = example.context.between(example.start, example.end).readings
    # Sleeping is an activity in which nothing fires, so there the readings before the interval may be enough.
    if (readings.origin == REPORTED).any() or (example.task == "activity" and span and span[0] <= example.end):
        return
    there = f"the readings run from {iso(span[0])} to {iso(span[1])}" if span else "nothing has been recorded yet"
    raise KithError(f"there are no readings from {iso(example.start)} to {iso(example.end)}; {there}")
