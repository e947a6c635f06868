"""Simulated faults, added to a real history. Real incidents are too rare to show that a quiet bundle is a deaf one."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from itertools import cycle

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from edge_runtime.alerts.policy import AlertPolicy
from edge_runtime.bundle.bundle import Bundle
from edge_runtime.data.history import History
from edge_runtime.data.readings import Readings
from edge_runtime.stream.step_grid import all_steps
from edge_runtime.times import micros
from training.core.alert_review import AlertLog, PastAlert
from training.core.replay import replay
from training.scoring.incidents import KnownIncident

WANTED = 24
FAULT_STEPS = 72
"""Each fault lasts this long, and as many healthy steps follow it. It is the window of the task `faults`."""
_MOST_PASSES = 8
"""Only one fault runs at a time, so a short history is replayed several times over."""
_SIZES = (0.25, 0.5, 1.0)
"""As shares of the sensor's range in the time scored. Most bundles catch the largest and miss the smallest."""
_SLOW_TASKS = ("fill", "forecast", "activity")
"""They take most of a replay's time, and find no fault."""
_Shape = Callable[[NDArray, float, np.random.Generator], NDArray]
_SHAPES: tuple[_Shape, ...] = (
    lambda value, size, _: value + size * np.minimum(np.arange(1, len(value) + 1) / 12, 1),  # a shift
    lambda value, size, _: value + size * np.linspace(0, 2, len(value)),  # a drift
    lambda value, size, rng: value + size * rng.normal(0, 0.5, len(value)),  # noise
    lambda value, *_: np.full(len(value), value[0]),  # stuck
)


@dataclass(frozen=True)
class SimulatedFault:
    """What one sensor reads at each step of a fault, and at the healthy step after it."""

    sensor: str
    time: NDArray[np.int64]
    value: NDArray[np.float64]

    @property
    def incident(self) -> KnownIncident:
        return KnownIncident(int(self.time[0]), int(self.time[-1]), (self.sensor,))


Passes = Sequence[Sequence[SimulatedFault]]
"""The faults of each replay."""


def simulate_faults(history: History, step: float, since: int, names: Collection[str]) -> Passes:
    """On the measurements among `names` that vary from `since` on. The same history gives the same faults."""
    sensors = [each for each in history.sensors if each.name in names and each.kind == "measurement" and not each.angle]
    recent = history.read(since, history.end, sensors)
    if not len(recent.readings):
        return []
    steps = all_steps(recent, micros(step))
    rng = np.random.default_rng(0)
    widths = np.array([_width(column) for column in steps.value.T])
    turns = cycle((shape, size) for size in _SIZES for shape in _SHAPES)
    slots = np.arange(0, len(steps) - FAULT_STEPS, 2 * FAULT_STEPS)
    if len(slots) > WANTED:
        slots = slots[np.linspace(0, len(slots) - 1, WANTED).astype(int)]
    passes: list[list[SimulatedFault]] = []
    while len(passes) < _MOST_PASSES and sum(map(len, passes)) < WANTED:
        passes.append([])
        delay = rng.integers(FAULT_STEPS)  # so that the passes do not all fall on the same hours of the day
        for first in np.minimum(slots + delay, len(steps) - FAULT_STEPS - 1).tolist():
            part = steps[first : first + FAULT_STEPS + 1]
            usable = np.flatnonzero(~np.isnan(part.value).any(axis=0) & (widths > 0))
            if len(usable):
                column = int(rng.choice(usable))
                shape, size = next(turns)
                value = part.value[:, column].astype(np.float64)
                value[:-1] = shape(value[:-1], size * widths[column] * rng.choice([-1, 1]), rng)
                passes[-1].append(SimulatedFault(sensors[column].name, part.time, value))
    return [faults for faults in passes if faults]


def count_noticed(bundle: Bundle, history: History, passes: Passes, anyway: Sequence[PastAlert]) -> int:
    """The faults during which an alert opens that names their sensor. Those that are raised `anyway` do not count."""
    tasks = {name: entry for name, entry in bundle.manifest.tasks.items() if name not in _SLOW_TASKS}
    judge = Bundle(replace(bundle.manifest, tasks=tasks), bundle.graphs, bundle.arrays, bundle.digest)
    known = {(past.opened, name) for past in anyway for name in past.alert.sensors}
    caught = 0
    for faults in passes:
        log = AlertLog(AlertPolicy.of(bundle))
        for out in replay(judge, _with_faults(history, faults)):
            log.take(out.concerns, out.now, out.contacts)
        for fault in faults:
            new = (past for past in log.alerts if (past.opened, fault.sensor) not in known)
            caught += any(past.opened >= fault.time[0] and fault.incident.is_caught_by(past) for past in new)
    return caught


def _width(value: NDArray) -> float:
    known = value[~np.isnan(value)]
    return float(np.ptp(np.quantile(known, [0.01, 0.99]))) if len(known) else 0.0


def _with_faults(history: History, faults: Sequence[SimulatedFault]) -> History:
    position = {sensor.name: index for index, sensor in enumerate(history.sensors)}
    readings = history.readings
    kept = np.ones(len(readings), bool)
    added = []
    for fault in faults:
        first, last = readings.time.searchsorted([fault.time[0], fault.time[-1] + 1])
        kept[first:last] &= (readings.sensor[first:last] != position[fault.sensor]) | readings[first:last].is_mark
        added.append(Readings.of(fault.time, np.full(len(fault.time), position[fault.sensor]), fault.value))
    return History(history.sensors, Readings.joined([readings[kept], *added]).in_time_order())
