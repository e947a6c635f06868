"""What would the silent sensor read? An estimate and a 90% interval at each step where a reading is overdue."""

from collections import defaultdict
from collections.abc import Iterator

import msgspec
import numpy as np
from numpy.typing import NDArray

from edge_runtime.bundle.bundle import Bundle
from edge_runtime.stream.current import Current
from edge_runtime.stream.steps import Steps
from edge_runtime.tasks.base import Task
from edge_runtime.tasks.fill.evidence import Evidence
from edge_runtime.tasks.fill.tracker import clock_terms
from edge_runtime.tasks.results import Output, Result
from edge_runtime.times import SECOND, to_datetime

_CELLS_AT_ONCE = 2**13
_Estimate = tuple[int, int, float, float, float]
"""Row, sensor, value, low and high."""


class Held(msgspec.Struct, frozen=True):
    """A sensor whose estimate is its last value: a state, a category, or one that never changed."""

    sensor: int
    steady: float
    """Seconds of silence after which a change is likely enough for the interval to open to `low` and `high`."""
    low: float
    high: float


class Spec(msgspec.Struct, frozen=True):
    members: list[int]
    """The modelled sensors, group after group. The graphs number them in this order."""
    groups: int
    digits: list[int]
    """How many decimals each member's estimates get."""
    held: list[Held]


class FillResult(Result, tag="fill"):
    values: dict[str, float]
    low: dict[str, float]
    high: dict[str, float]
    estimated: bool = True


class Fill(Task):
    def __init__(self, bundle: Bundle) -> None:
        manifest, spec = bundle.manifest, bundle.spec("fill", Spec)
        self._names = [sensor.name for sensor in manifest.sensors]
        self._timezone, self._sensors = manifest.timezone, manifest.sensors
        self._members, self._held = np.array(spec.members, np.intp), spec.held
        self._held_sensors = np.array([held.sensor for held in spec.held], np.intp)
        self._tens = 10.0 ** np.array(spec.digits)
        self._is_measurement = np.array([manifest.sensors[n].kind == "measurement" for n in spec.members])
        self._max_age = np.array([manifest.sensors[n].max_age or np.inf for n in spec.members])
        self._current = Current(manifest.sensors, spec.members, manifest.step)
        dynamics = [bundle.arrays[f"fill.dynamics{group}"] for group in range(spec.groups)]
        self._evidence = Evidence(bundle.graph("fill.screen").run, dynamics)
        self._blend = bundle.graph("fill")
        self._started: int | None = None

    def on_steps(self, steps: Steps, distrusted: NDArray[np.bool_], out: Output) -> None:
        if self._started is None:
            self._started = int(steps.time[0])
        at_once = max(1, _CELLS_AT_ONCE // len(self._members))
        for start in range(0, len(steps), at_once):
            some = steps[start : start + at_once]
            missing = np.isnan(some.value) & (some.time >= out.wanted_from)[:, None]
            fields: dict[int, tuple[dict, dict, dict]] = defaultdict(lambda: ({}, {}, {}))
            modelled = self._modelled(some, missing, distrusted, self._started)
            for row, sensor, value, low, high in (*modelled, *self._last_values(some, missing)):
                (values, lows, highs), name = fields[row], self._names[sensor]
                values[name], lows[name], highs[name] = value, low, high
            out.results += [FillResult(to_datetime(int(some.time[row])), *fields[row]) for row in sorted(fields)]

    def _modelled(self, steps: Steps, missing: NDArray, distrusted: NDArray, started: int) -> Iterator[_Estimate]:
        members = self._members
        overdue = missing[:, members] & self._is_measurement
        if overdue.any():  # a sensor that has not spoken since the start gets its `max_age` to do so
            waited = (steps.time[:, None] - started) / SECOND > self._max_age
            overdue &= waited | np.isfinite(steps.age[:, members])
        clock = clock_terms(steps.time, self._timezone)
        rows, clues = self._evidence.gather(self._current(steps), distrusted[members], clock, overdue)
        if clues is not None:
            tens = self._tens[clues.sensor]
            rounded = np.rint(np.array(self._blend.run(*clues)) * tens) / tens + 0.0  # never -0
            yield from zip(rows.tolist(), members[clues.sensor].tolist(), *rounded.tolist(), strict=True)

    def _last_values(self, steps: Steps, missing: NDArray) -> Iterator[_Estimate]:
        overdue = missing[:, self._held_sensors] & np.isfinite(steps.last[:, self._held_sensors])
        for row, position in np.argwhere(overdue).tolist():
            held = self._held[position]
            last = float(str(steps.last[row, held.sensor]))  # the shortest decimal that is this float32
            if held.low == held.high != last and self._sensors[held.sensor].kind == "measurement":
                # Training never saw it move, so how far it has come is all that tells how far it may go.
                low, high = sorted((held.low, float(f"{2 * last - held.low:.7g}")))
                yield row, held.sensor, last, low, high
            elif steps.age[row, held.sensor] <= held.steady:
                yield row, held.sensor, last, last, last
            else:
                yield row, held.sensor, last, min(last, held.low), max(last, held.high)


TASK = Fill
