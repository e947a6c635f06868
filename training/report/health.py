"""Measures a history's flaws: when sensors had no value, stood still, or sent numbers that are no readings."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import find_objects, label

from edge_runtime.data.history import History
from edge_runtime.data.sensors import Sensor
from edge_runtime.data.validity import Validity, wild
from edge_runtime.expectation.spec import ModelledSensor
from edge_runtime.expectation.stillness import Stillness
from edge_runtime.times import DAY, micros
from training.core.holes import Span, holes_in, in_holes
from training.core.job import Job
from training.models.expectation.suspect_stretches import Stretch, stuck_stretches

_BINS = 160
_CELLS_AT_ONCE = 2**20
_RESTING = 0.0, 99.9, 100.0
"""A healthy sensor may keep these for as long as it likes."""
_MOST_FREEZES = 10
_LEAST_FROZEN_STEPS = 72
"""A healthy hygrometer can keep one value through a calm night."""
_NEARLY_ALL = 0.9
_OFTEN_OFF = 0.1
_LEAST_REPEATS = 3
_LEAST_DISTINCT = 20


@dataclass(frozen=True)
class OddReadings:
    """Readings that are far from all the sensor's others."""

    example: float
    share: float


@dataclass(frozen=True)
class SensorHealth:
    """One sensor's flaws. Time in which the whole site has no data is not held against it."""

    sensor: Sensor
    is_heard: bool
    is_constant: bool
    is_silent_at_end: bool
    missing_share: float
    longest_gap: Span | None
    longest_freeze: Span | None
    error_codes: OddReadings | None
    """Those that the gateway knows, and so keeps from the models."""
    suspect: OddReadings | None
    outside_share: float
    """Of its readings, those beyond the usual range by half its width."""


@dataclass(frozen=True)
class Health:
    """A history's flaws."""

    start: int
    end: int
    step: int
    holes: list[Span]
    sensors: list[SensorHealth]
    covered: NDArray[np.float64]
    """(bins, sensors): the share of each equal part of the time in which the sensor had a value."""


def examine(job: Job) -> Health:
    history = job.history
    step = micros(job.step)
    time = job.steps.time
    holes = holes_in(history, job.step)
    has_data = ~in_holes(holes, time)
    freezes = _longest_freezes(job)
    all_steps = (time[-1] - time[0]) // step + 1  # the grid leaves some out of a very long hole
    bins = min(_BINS, all_steps)
    step_bin = (time - time[0]) // step * bins // all_steps
    bin_steps = np.diff(-(-np.arange(bins + 1) * all_steps // bins))
    covered = np.zeros((bins, len(history.sensors)))
    found = []
    for column, (sensor, value) in enumerate(zip(history.sensors, _readings_of_each(history), strict=True)):
        is_missing = np.isnan(job.steps.value[:, column]) | (not len(value))
        if len(value) and not sensor.max_age:  # a door has a state before it first moves
            is_missing &= ~np.isnan(job.steps.last[:, column])
        covered[:, column] = np.bincount(step_bin, ~is_missing & has_data, bins) / bin_steps
        is_invalid = np.zeros(len(value), bool)
        is_invalid[Validity([sensor]).invalid_rows(np.zeros(len(value), np.int32), value)] = True
        valid = value[~is_invalid]
        is_measured = sensor.kind == "measurement" and len(valid) > 0
        found.append(
            SensorHealth(
                sensor=sensor,
                is_heard=len(value) > 0,
                is_constant=len(valid) > 0 and np.ptp(valid) == 0 and sensor.kind != "event",
                is_silent_at_end=bool(is_missing[-1]),
                missing_share=float(is_missing[has_data].sum() / max(1, has_data.sum())),
                longest_gap=_longest_run(is_missing & has_data, time, step),
                longest_freeze=freezes.get(column),
                error_codes=_odd(value, is_invalid),
                suspect=_odd(valid, _suspect(valid)) if is_measured else None,
                outside_share=_outside_share(sensor, valid) if is_measured else 0.0,
            )
        )
    return Health(history.start, history.end, step, holes, found, covered)


def _readings_of_each(history: History) -> Iterator[NDArray[np.float64]]:
    readings = history.readings
    is_real = ~np.isnan(readings.value) & ~readings.is_mark
    sensor = readings.sensor[is_real]
    ends = np.bincount(sensor, minlength=len(history.sensors)).cumsum()
    return iter(np.split(readings.value[is_real][np.argsort(sensor, kind="stable")], ends[:-1]))


def _longest_freezes(job: Job) -> dict[int, Span]:
    """By the rule with which training keeps a stuck sensor out of what it learns."""
    columns = [column for column, sensor in enumerate(job.history.sensors) if sensor.kind == "measurement"]
    if not columns:
        return {}
    members = [
        ModelledSensor(sensor=column, centre=0, scale=1, resting=_resting(job.steps.value[:, column]))
        for column in columns
    ]
    stillness = Stillness(members, np.ones(len(columns), bool), job.step)
    parts = np.array_split(job.steps.value, 1 + job.steps.value.size // _CELLS_AT_ONCE)
    still_steps = np.concatenate([stillness.push(part[:, columns]).astype(np.float32) for part in parts])
    least_steps = min(_LEAST_FROZEN_STEPS, DAY / micros(job.step))
    stuck = stuck_stretches(still_steps, _MOST_FREEZES)
    stretches = [each for each in stuck if each.rows.stop - each.rows.start >= least_steps]
    stretches += _frozen_nearly_throughout(job, columns, still_steps)
    stretches.sort(key=lambda each: each.rows.stop - each.rows.start)
    time = job.steps.time
    return {columns[each.column]: (int(time[each.rows.start - 1]), int(time[each.rows.stop - 1])) for each in stretches}


def _resting(value: NDArray[np.float32]) -> tuple[float, ...]:
    """With an end of its range to which it often comes back, as a turbine does to full power."""
    ends = np.fmin.reduce(value), np.fmax.reduce(value)
    return (*_RESTING, *(float(end) for end in ends if label(value == end)[1] > _MOST_FREEZES))


def _frozen_nearly_throughout(job: Job, columns: list[int], still_steps: NDArray) -> list[Stretch]:
    """Those that change too seldom here to show what is ordinary for them, but are known to vary."""
    usual = [job.history.sensors[column].usual for column in columns]
    found = []
    for position, steps in enumerate(still_steps.T):
        last = int(steps.argmax())
        first = int(np.flatnonzero(steps[:last] == 0).max(initial=0))
        is_nearly_all = last - first > max(_NEARLY_ALL * len(steps), DAY / micros(job.step))
        if is_nearly_all and (known := usual[position]) and known[0] < known[2]:
            found.append(Stretch(position, slice(first + 1, last + 1), "stuck"))
    return found


def _longest_run(marked: NDArray[np.bool_], time: NDArray[np.int64], step: int) -> Span | None:
    runs = [run for (run,) in find_objects(label(marked)[0])]
    longest = max(runs, key=lambda run: run.stop - run.start, default=None)
    return (int(time[longest.start]) - step, int(time[longest.stop - 1])) if longest else None


def _suspect(value: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Wild readings, and a code that the gateway does not know: one number that recurs, far from all others."""
    marks = wild(value[:, None])[:, 0]
    distinct = np.unique(value)
    if len(distinct) < _LEAST_DISTINCT:
        return marks
    for extreme, others in ((distinct[0], distinct[1:]), (distinct[-1], distinct[:-1])):
        is_extreme = value == extreme
        is_apart = np.abs(others - extreme).min() > np.ptp(others)
        # A machine that is off reads 0 for a while, or often. A failed reading comes by itself.
        is_resting = extreme == 0 and (is_extreme.sum() > 2 * label(is_extreme)[1] or is_extreme.mean() > _OFTEN_OFF)
        if is_apart and not is_resting and is_extreme.sum() >= _LEAST_REPEATS:
            marks |= is_extreme
    return marks


def _odd(value: NDArray[np.float64], marks: NDArray[np.bool_]) -> OddReadings | None:
    if not marks.any():
        return None
    distinct, counts = np.unique(value[marks], return_counts=True)
    return OddReadings(float(distinct[counts.argmax()]), float(marks.mean()))


def _outside_share(sensor: Sensor, value: NDArray[np.float64]) -> float:
    if sensor.usual is None:
        return 0.0
    low, _, high = sensor.usual
    margin = (high - low) / 2
    return float(np.mean((value < low - margin) | (value > high + margin)))
