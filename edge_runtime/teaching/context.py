"""The readings that go with an example. A gateway and `kith replay --teach` both gather them here."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Protocol

import numpy as np

from edge_runtime.bundle.manifest import Manifest
from edge_runtime.data.history import History
from edge_runtime.data.readings import REPORTED, RETAINED, Readings
from edge_runtime.data.sensors import Sensor
from edge_runtime.errors import KithError
from edge_runtime.teaching.examples import Example, learners_of
from edge_runtime.times import iso, micros

MAX_INTERVAL_READINGS = 2_000_000
"""An hour of 500 sensors that each report once a second."""
MAX_EARLIER_READINGS = 250_000
MAX_THINNED_READINGS = 1_000_000
"""Before the interval: so many readings as they came, and before those so many more, one a sensor and step."""


class Past(Protocol):
    """A gateway's recording, or a history."""

    def span(self) -> tuple[int, int] | None:
        """The first and last instant of all that there is."""

    def chunks(self, start: int, end: int) -> Iterable[History]:
        """The readings from `start` to `end`, in pieces."""

    def read(self, start: int, end: int, sensors: Sequence[Sensor]) -> History:
        """The same in one piece, led by the values that were being held at `start`."""


def with_context(example: Example, past: Past, manifest: Manifest) -> Example:
    """Reads the interval, and as much before it as its tasks look back.

    On a busy site the older part is thinned and not cut off, since it shows where each sensor stood.
    """
    learners = learners_of(example.task, example.label, example.sensor, manifest)
    begin = example.start - micros(max(manifest.tasks[task].lookback for task in learners))
    whole_from = _whole_from(example, past, begin)
    sensors = example.context.sensors
    readings = past.read(whole_from, example.end, sensors).readings
    if whole_from > begin and example.task != "activity":
        older = _thinned(past, begin, whole_from - 1, sensors, micros(manifest.step))
        is_lead = (readings.time == whole_from) & (readings.origin == RETAINED)
        readings = Readings.joined([older, readings[~is_lead]])
    example = replace(example, context=History(sensors, readings))
    _check_has_readings(example, past.span())
    return example


def _whole_from(example: Example, past: Past, begin: int) -> int:
    """The instant from which every reading can be kept."""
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
    return int(np.sort(np.concatenate(earlier))[-MAX_EARLIER_READINGS]) if count > MAX_EARLIER_READINGS else begin


def _thinned(past: Past, start: int, end: int, sensors: Sequence[Sensor], step: int) -> Readings:
    """Each sensor's last reading in each step, led by the values that were being held."""
    start = max(start, end - MAX_THINNED_READINGS // len(sensors) * step)
    pieces = [past.read(start, start, sensors).readings]
    pieces += [_last_in_each_step(each.for_sensors(sensors), step) for each in past.chunks(start + 1, end)]
    readings = Readings.joined(pieces)
    return _last_in_each_step(History(tuple(sensors), readings[np.argsort(readings.time, kind="stable")]), step)


def _last_in_each_step(history: History, step: int) -> Readings:
    readings = history.readings
    cells = -(-readings.time // step) * len(history.sensors) + readings.sensor
    _, from_the_end = np.unique(cells[::-1], return_index=True)
    return readings[np.sort(len(cells) - 1 - from_the_end)]


def _check_has_readings(example: Example, span: tuple[int, int] | None) -> None:
    readings = example.context.between(example.start, example.end).readings
    # Sleeping is an activity in which nothing fires, so there the readings before the interval may be enough.
    if (readings.origin == REPORTED).any() or (example.task == "activity" and span and span[0] <= example.end):
        return
    there = f"the readings run from {iso(span[0])} to {iso(span[1])}" if span else "nothing has been recorded yet"
    raise KithError(f"there are no readings from {iso(example.start)} to {iso(example.end)}; {there}")
