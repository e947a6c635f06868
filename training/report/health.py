"""What is wrong with a history: gaps, by the gateway's own rule for a missing value, and suspect readings."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edge_runtime.data.history import History
from edge_runtime.stream.stream import Stream
from edge_runtime.times import SECOND, WEEK, spoken
from training.report.drawing import Pen
from training.report.recent import tail

BINS = 160
MOST_READINGS = 5_000_000
_AT_ONCE = 2**16
_OFTEN_MISSING = 0.05
_WILD = 10
"""Widths of a sensor's usual range, beyond which a reading is more likely an error code."""
_OFTEN_OUTSIDE = 0.2
_NAMED = 5


@dataclass(frozen=True)
class Health:
    history: History
    start: int
    """Later than the history's own, if that holds more than MOST_READINGS."""
    covered: NDArray[np.float64]
    """(BINS, sensors): the share of the time in which it had a value."""
    count: NDArray[np.int64]
    outside: NDArray[np.int64]
    """Readings outside the usual range, widened by half on each side."""
    lowest: NDArray[np.float64]
    highest: NDArray[np.float64]
    silent_at_end: NDArray[np.bool_]
    longest_hush: tuple[int, int]
    """The longest time with no reading at all."""


def examine(history: History) -> Health:
    readings, sensors = history.readings[-MOST_READINGS:], len(history.sensors)
    start, stream = int(readings.time[0]), Stream(history.sensors)
    stream.value[[not sensor.max_age for sensor in history.sensors]] = 0  # a door has a state before it first moves
    if len(readings) < len(history.readings):
        earlier = History(history.sensors, history.readings[: 1 - MOST_READINGS])
        stream.feed(tail(earlier, start).readings)
    width = max(history.end - start, 1) / BINS
    had_value, turns, partial = ~np.isnan(stream.value), np.zeros((BINS, sensors)), np.zeros((BINS, sensors))
    (count, outside), (lowest, highest) = np.zeros((2, sensors), np.int64), np.full((2, sensors), np.nan)
    low, _, high = np.array([sensor.usual or (np.nan,) * 3 for sensor in history.sensors]).T
    floor, ceiling = low - (high - low) / 2, high + (high - low) / 2
    for first in range(0, len(readings), _AT_ONCE):
        piece = readings[first : first + _AT_ONCE]
        count += np.bincount(piece.sensor[~np.isnan(piece.value)], minlength=sensors)
        beyond = (piece.value < floor[piece.sensor]) | (piece.value > ceiling[piece.sensor])
        outside += np.bincount(piece.sensor[beyond], minlength=sensors)
        np.fmin.at(lowest, piece.sensor, piece.value)
        np.fmax.at(highest, piece.sensor, piece.value)

        # A sensor that gains or loses its value does so for the rest of that bin, and for all later ones.
        batch = stream.feed(piece)
        rows = np.array(batch.gaps, np.intp)
        turn = 1.0 * np.isnan(batch.previous[rows]) - np.isnan(batch.readings.value[rows])
        position = (batch.readings.time[rows] - start) / width
        cell = position.astype(int).clip(0, BINS - 1), batch.readings.sensor[rows]
        np.add.at(turns, cell, turn)
        np.add.at(partial, cell, turn * (cell[0] + 1 - position))
    covered = (had_value + turns.cumsum(axis=0) - turns + partial).clip(0, 1)
    covered[:, count == 0] = 0
    before = int(np.diff(readings.time, append=history.end).argmax())
    hush = int(readings.time[before]), int(readings.time[min(before + 1, len(readings) - 1)])
    return Health(history, start, covered, count, outside, lowest, highest, np.isnan(stream.value), hush)


def findings(health: Health, pen: Pen, trained_on_it: bool) -> Iterator[str]:
    """Plain sentences, the gravest first."""
    history, sensors = health.history, health.history.sensors
    names = [sensor.name for sensor in sensors]
    measured = np.array([sensor.kind == "measurement" for sensor in sensors])
    low, _, high = np.array([sensor.usual or (np.nan,) * 3 for sensor in sensors]).T
    heard, missing = health.count > 0, 1 - health.covered.mean(axis=0)

    def each(which: NDArray[np.bool_], details: Sequence[str] = (), weight: NDArray | None = None) -> str:
        found = sorted(np.flatnonzero(which).tolist(), key=lambda n: 0 if weight is None else -weight[n])
        listed = [f"{names[n]} ({details[n]})" if details else names[n] for n in found[:_NAMED]]
        return ", ".join(listed) + (f" and {len(found) - _NAMED} more" if len(found) > _NAMED else "")

    if said := each(~heard):
        yield f"No readings at all: {said}. Check the names, or the sensors."
    if said := each(heard & health.silent_at_end):
        yield f"Silent at the end of the history: {said}."
    if said := each(heard & (missing > _OFTEN_MISSING), [f"{share:.0%}" for share in missing], missing):
        yield f"Often without a value: {said}."
    (first, last), span = health.longest_hush, history.end - health.start
    typical = span * len(sensors) / max(1, health.count.sum())
    is_periodic = any(sensor.period for sensor in sensors)
    if last - first > (max(20 * typical, span / 200) if is_periodic else WEEK / 7):
        yield f"No sensor reported for {spoken((last - first) / SECOND)}, from {pen.minute(first)}."
    wildest = np.where(low - health.lowest > health.highest - high, health.lowest, health.highest)
    wild = measured & (high > low) & (np.maximum(low - wildest, wildest - high) > _WILD * (high - low))
    if said := each(wild, [f"{value:.6g}" for value in wildest]):
        yield f"Readings far beyond the usual range, which may be error codes: {said}."
    if said := each(heard & (health.lowest == health.highest) & [sensor.kind != "event" for sensor in sensors]):
        yield f"Always the same value, so nothing can be learned from: {said}."
    shares = health.outside / np.maximum(health.count, 1)
    if said := each(measured & (shares > _OFTEN_OUTSIDE), [f"{share:.0%}" for share in shares], shares):
        yield f"Often far outside the range that was trained on, so train again: {said}."
    if trained_on_it and history.end - history.start < 0.95 * WEEK:
        length = spoken((history.end - history.start) / SECOND)
        yield f"The history is only {length} long. What happens once a week will look unusual."
