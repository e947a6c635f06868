"""What would the silent sensor read? An estimate and a 90% interval at each step where a reading is overdue."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edge_runtime.bundle.bundle import Bundle
from edge_runtime.stream.current import Current
from edge_runtime.stream.steps import Steps
from edge_runtime.tasks.angle_parts import AngleParts
from edge_runtime.tasks.base import Task
from edge_runtime.tasks.bounds import keep_within, known_bounds, rounded_within, tightest
from edge_runtime.tasks.fill.features import RunningFeatures
from edge_runtime.tasks.fill.kalman import clock_terms
from edge_runtime.tasks.fill.self_test import CYCLE, SelfTest
from edge_runtime.tasks.fill.spec import Held, Spec
from edge_runtime.tasks.results import Output, Result
from edge_runtime.tasks.state import TaskState
from edge_runtime.times import SECOND, micros, to_datetime

_CELLS_AT_ONCE = 2**13


class FillResult(Result, tag="fill"):
    """Only the sensors that are overdue at `time` are in it."""

    values: dict[str, float]
    low: dict[str, float]
    high: dict[str, float]
    estimated: bool = True


class _Estimate(NamedTuple):
    row: int
    sensor: int
    value: float
    low: float
    high: float


class Fill(Task):
    """Models the sensors that vary, and holds the last value of the others."""

    def __init__(self, bundle: Bundle) -> None:
        manifest = bundle.manifest
        spec = bundle.spec("fill", Spec)
        members = [manifest.sensors[position] for position in spec.members]
        self._manifest = manifest
        self._members = np.array(spec.members, np.intp)
        self._member_names = [sensor.name for sensor in members]
        self._is_read = np.array([not sensor.ignored for sensor in manifest.sensors])
        self._held = spec.held
        self._held_sensors = np.array([held.sensor for held in spec.held], np.intp)
        self._quanta = 10.0 ** np.array(spec.digits)
        learned = bundle.arrays["fill.bounds"]  # (2, sensors); an amendment may have listed more after those
        self._bounds = tightest(learned, known_bounds(manifest.sensors[: learned.shape[1]]))
        self._is_measurement = np.array([sensor.kind == "measurement" for sensor in members])
        self._max_age = np.array([sensor.max_age or np.inf for sensor in members])
        self._current = Current(manifest.sensors, spec.members, manifest.step)
        self._angles = AngleParts(manifest.sensors, spec.members)
        dynamics = [bundle.arrays[f"fill.dynamics{group}"] for group in range(spec.groups)]
        self._features = RunningFeatures(bundle.graph("fill.screen").run, dynamics)
        self._self_test = SelfTest(bundle.graph("fill"), self._members, self._is_measurement)
        self._previous = np.full(len(members), np.nan, np.float32)
        """The readings of the step before."""
        self._started: int | None = None
        self._newest = 0

    def on_steps(self, steps: Steps, distrusted: NDArray[np.bool_], out: Output) -> None:
        if self._started is None:
            self._started = int(steps.time[0])
        self._newest = int(steps.time[-1])
        at_once = max(1, _CELLS_AT_ONCE // len(self._members))
        for start in range(0, len(steps), at_once):
            some = steps[start : start + at_once]
            for part in self._self_test.parts(some.time // micros(self._manifest.step)):
                self._fill(some[part], distrusted[self._members], self._started, out)

    def save_state(self) -> TaskState | None:
        if self._started is None:
            return None
        return self._self_test.adaptation.saved(self._member_names, self._manifest, self._newest)

    def restore_state(self, state: TaskState) -> None:
        if self._self_test.adaptation.restore(state, self._member_names, self._manifest):
            self._self_test.learned_until = state.time // micros(self._manifest.step)

    def _fill(self, steps: Steps, distrusted: NDArray[np.bool_], started: int, out: Output) -> None:
        missing = np.isnan(steps.value) & self._is_read & (steps.time >= out.wanted_from)[:, None]
        value = self._angles.split(self._current(steps))
        clock = clock_terms(steps.time, self._manifest.timezone)
        numbers = steps.time // micros(self._manifest.step)
        if numbers[0] % CYCLE == 0 and not self.sampled:
            self._self_test.begin(int(numbers[0]), self._features, self._previous, steps.time[0] < out.wanted_from)
        self._self_test.push(numbers, value, distrusted, clock)
        self._previous = value[-1].copy()

        overdue = missing[:, self._members] & self._is_measurement
        if overdue.any():  # a sensor that has not spoken since the start gets its `max_age` to do so
            waited = (steps.time[:, None] - started) / SECOND > self._max_age
            overdue &= waited | np.isfinite(steps.age[:, self._members])
        rows, features = self._features.push(value, distrusted, clock, overdue)
        estimates = list(self._last_values(steps, missing))
        if features is not None:
            last = self._angles.split(steps.last[:, self._members])
            bands = np.full((3, *value.shape), np.nan)
            # A last reading that the neighbours contradicted has not been counted, and is none to fall back on.
            heard = steps.age[rows, self._members[features.sensor]] / self._manifest.step
            plain = np.where(features.log_distance > np.log1p(heard + 0.5), np.nan, last[rows, features.sensor])
            bands[:, rows, features.sensor] = self._self_test.estimates(features, plain)
            estimates += self._modelled(bands, last, overdue)
        self._report(steps.time, estimates, out)

    def _modelled(self, bands: NDArray, last: NDArray, overdue: NDArray[np.bool_]) -> Iterator[_Estimate]:
        """`bands` is (3, steps, members)."""
        self._angles.join(bands)
        overdue[:, self._angles.sine] = False
        row, member = overdue.nonzero()
        sensor = self._members[member]
        rounded = rounded_within(
            bands[:, row, member], self._quanta[member], self._bounds[:, sensor], last[row, member]
        )
        return map(_Estimate, row.tolist(), sensor.tolist(), *rounded.tolist())

    def _last_values(self, steps: Steps, missing: NDArray) -> Iterator[_Estimate]:
        overdue = missing[:, self._held_sensors] & np.isfinite(steps.last[:, self._held_sensors])
        for row, position in np.argwhere(overdue).tolist():
            held = self._held[position]
            last = float(str(steps.last[row, held.sensor]))  # the shortest decimal that is this float32
            low, high = _held_interval(held, last, float(steps.age[row, held.sensor]))
            if held.least_reach:
                widened = np.array([min(low, last - held.least_reach), max(high, last + held.least_reach)])
                low, high = (float(f"{end:.9g}") for end in keep_within(widened, self._bounds[:, held.sensor], last))
            yield _Estimate(row, held.sensor, last, low, high)

    def _report(self, time: NDArray[np.int64], estimates: list[_Estimate], out: Output) -> None:
        results = {row: FillResult(to_datetime(int(time[row])), {}, {}, {}) for row in {each.row for each in estimates}}
        for row, sensor, value, low, high in estimates:
            name = self._manifest.sensors[sensor].name
            results[row].values[name] = value
            results[row].low[name] = low
            results[row].high[name] = high
        out.results += [results[row] for row in sorted(results)]


def _held_interval(held: Held, last: float, age: float) -> tuple[float, float]:
    is_measurement = held.least_reach > 0
    if is_measurement and held.low == held.high:
        # Training never saw it move, so how far it has come is all that tells how far it may go.
        moved = abs(last - held.low)
        return last - moved, last + moved
    if age <= held.steady:
        return last, last
    return min(last, held.low), max(last, held.high)
