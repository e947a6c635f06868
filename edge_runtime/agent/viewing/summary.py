"""A stretch of the recording in a few hundred bins, so that a week of a large site is a small reply."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from edge_runtime.agent.viewing.messages import AskSummary
from edge_runtime.bundle.manifest import Manifest
from edge_runtime.data.history import History
from edge_runtime.data.readings import NO_READINGS
from edge_runtime.data.values import LARGEST_VALUE
from edge_runtime.stream.step_grid import StepGrid
from edge_runtime.stream.steps import Steps
from edge_runtime.stream.stream import Stream
from edge_runtime.times import HOUR, NEVER, micros

_MOST_LEAD_BINS = 100


def bounds(asked: AskSummary) -> tuple[int, int]:
    """Its first and last instant."""
    return (asked.first - 1) * asked.width + 1, (asked.first + asked.bins - 1) * asked.width


def read_from(manifest: Manifest, asked: AskSummary) -> int:
    """Early enough that a value that is held into the first bins runs out when it really did."""
    longest = micros(max(sensor.max_age or 0 for sensor in manifest.sensors))
    return bounds(asked)[0] - 1 - min(longest, _MOST_LEAD_BINS * asked.width, HOUR)


def summarise(pieces: Iterable[History], manifest: Manifest, asked: AskSummary, now: int) -> NDArray[np.float32]:
    """(3, bins, sensors): what a step as wide as a bin would hold, and the lowest and highest reading in it.

    Events and counters are given per step of the bundle, as its graphs expect them.
    """
    sensors = manifest.sensors
    start, end = bounds(asked)
    value, low, high = summary = np.full((3, asked.bins, len(sensors)), np.nan, np.float32)
    stream = Stream(sensors)
    grid = StepGrid(sensors, asked.width)

    def keep(closed: Iterable[Steps]) -> None:
        for steps in closed:
            inside = steps.time >= start
            value[steps.time[inside] // asked.width - asked.first] = steps.value[inside]

    for piece in pieces:
        readings = piece.for_sensors(sensors).readings
        if (readings.time[1:] < readings.time[:-1]).any():
            readings = readings.in_time_order()
        first, stop = readings.time.searchsorted([start, end + 1])
        readings = replace(readings[:stop], value=readings.value[:stop].clip(-LARGEST_VALUE, LARGEST_VALUE))
        keep(grid.feed(stream.feed(readings)))
        shown = readings[first:]
        shown = shown[~shown.is_mark]
        cell = (shown.time - start) // asked.width * len(sensors) + shown.sensor
        np.fmin.at(low.reshape(-1), cell, shown.value.astype(np.float32))
        np.fmax.at(high.reshape(-1), cell, shown.value.astype(np.float32))
    if stream.now > -NEVER:
        keep(grid.feed(stream.feed(NO_READINGS, min(end, now))))
        keep(grid.finish(stream.now))
    value[:, [sensor.kind in ("event", "counter") for sensor in sensors]] *= micros(manifest.step) / asked.width
    return summary
