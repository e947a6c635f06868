"""Labels every measurement at every step, and says so when a label changes."""

from collections.abc import Hashable

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from edge_runtime.bundle.bundle import Bundle
from edge_runtime.errors import KithError
from edge_runtime.stream.step_grid import all_steps
from edge_runtime.stream.steps import Steps
from edge_runtime.stream.windows import Windows
from edge_runtime.tasks.base import Task
from edge_runtime.tasks.faults.case import Case
from edge_runtime.tasks.faults.changes import Changes
from edge_runtime.tasks.faults.evidence import Evidence
from edge_runtime.tasks.faults.kinds import Kinds
from edge_runtime.tasks.faults.offsets import MEMORY, Offset, is_beyond, out_of_bounds
from edge_runtime.tasks.faults.spec import CHANNELS, DESCRIBED, FROZEN, SEEN, WARMING, WINDOW, Spec
from edge_runtime.tasks.results import Concern, Output, Result
from edge_runtime.teaching.examples import NORMAL, Example, covered
from edge_runtime.times import micros, to_datetime

SUSPECT_AFTER = 24
"""Steps of fault after which a sensor no longer informs its neighbours' estimates."""
STEADIED = 4
"""A verdict is on the mean of this many embeddings, so that a close call does not flicker."""
_REPEAT_EVERY = 12
_WINDOWS_PER_EXAMPLE = 128


class FaultResult(Result, tag="faults"):
    sensor: str
    label: str
    confidence: float
    """How far the label leads the next likeliest: 0 is a toss-up."""

    def subject(self) -> str:
        return self.sensor

    def gist(self) -> Hashable:
        return self.label


class Faults(Task):
    judges_sensors = True

    def __init__(self, bundle: Bundle) -> None:
        self._spec = spec = bundle.spec("faults", Spec)
        self._sensors, self._seconds = bundle.manifest.sensors, bundle.manifest.step
        self._step, count = micros(self._seconds), len(spec.watched)
        self.names = [self._sensors[each.sensor].name for each in spec.watched]
        self._cases = [Case(name, spec.lasting, self._step) for name in self.names]
        self.keys, self.subjects = [case.key for case in self._cases], self.names
        self.kinds = Kinds(spec, self.names, bundle.arrays["faults.prototypes"], bundle.arrays["faults.healthy"])
        self._encoder = bundle.graph("faults")
        self._evidence = Evidence(bundle.graph("faults.neighbours"), spec.watched)
        self._changes = Changes(self._sensors, self._seconds)
        self._windows = Windows(WINDOW, (count, CHANNELS), fill=0)
        self._recent = Windows(STEADIED, (count, bundle.arrays["faults.prototypes"].shape[1]), dtype=float)
        self._residuals = Windows(MEMORY, (count,))
        self._discounted = Windows(WINDOW, (count,))
        self._bound = np.array([each.bound or np.inf for each in spec.watched])
        self._offsets: dict[int, Offset] = {}
        self._outstanding = [0.0] * count
        self._was_in_bounds = [False] * count
        self._unsettled = set(range(count))
        """Sensors that need a closer look at each step: all but those last reported as plain `normal`."""
        self._unannounced = False
        self._taken = 0
        self._time = 0

    def on_steps(self, steps: Steps, distrusted: NDArray[np.bool_], out: Output) -> None:
        moves = self._changes.of(steps)
        if not self._taken and steps.time[-1] < out.wanted_from - WARMING * self._step:
            return  # so long ago, all that matters is since when each value has repeated
        rows, residual, familiar = self._evidence.rows(steps.value, moves, distrusted)
        embedded = self._recent.push(self._embed(self._windows.push(rows)))
        embedded = np.nanmean(embedded, axis=1) if self._taken < STEADIED else embedded.mean(axis=1)
        kind, confidence = self.kinds.judge(embedded, rows[..., FROZEN] > 0, familiar)
        residuals = self._residuals.extend(residual)
        low, high = self.kinds.accepted[0] - self._bound, self.kinds.accepted[1] + self._bound
        discounted = self._discounted.extend(residual * familiar)
        astray = out_of_bounds(discounted, low, high)
        value = steps.value[:, self._evidence.columns]
        present, odd, labels = ~np.isnan(value), (kind > 0) | astray, self.kinds.labels
        for row, time in enumerate(steps.time.tolist()):
            self._taken, self._time = self._taken + 1, time
            if self._taken == 2 * WINDOW:
                self._was_in_bounds = [not case.flagged_for for case in self._cases]
            wanted = time >= out.wanted_from
            everyone = wanted and (self._unannounced or time // self._step % _REPEAT_EVERY == 0)
            self._unannounced = not wanted
            self._unsettled.update(odd[row].nonzero()[0].tolist())
            for column in range(len(self.names)) if everyone else sorted(self._unsettled):
                case = self._cases[column]
                if not present[row, column]:
                    if concern := case.missing(time):
                        out.concerns.append(concern)
                    continue
                if case.back_for < WINDOW and case.label in self.kinds.offsets:  # no window has filled since the gap
                    since = discounted[row + WINDOW - 1 - case.back_for : row + WINDOW, column]
                    astray[row, column] |= is_beyond(since, low[column], high[column])
                before, seen = case.label, labels[kind[row, column]]
                label = self._follow(column, seen, astray[row, column], residuals[row : row + MEMORY, column])
                offset = self._offsets.get(column)
                if concern := case.note(time, label, mending=bool(offset and offset.resting)):
                    out.concerns.append(self._with_values(concern, column, value[row, column], residual[row, column]))
                if label == NORMAL and not offset:
                    self._unsettled.discard(column)
                if wanted and (label != before or everyone):
                    sure = confidence[row, column] if label == seen else self._sure_of(column, residual[row, column])
                    out.results.append(FaultResult(to_datetime(time), case.name, label, round(float(sure), 3)))

    def suspects(self) -> NDArray[np.bool_]:
        suspects = np.zeros(len(self._sensors), bool)
        suspects[self._evidence.columns] = [case.flagged_for >= SUSPECT_AFTER for case in self._cases]
        return suspects

    def learn(self, example: Example) -> None:
        time, embedded, residual = self.embed_example(example)
        if example.label != NORMAL:
            # The windows that show the fault best: those in which it has had time to grow, and does look odd.
            grown = time >= min(time[-1], time[0] + (DESCRIBED - 6) * self._step)
            odd = self.kinds.oddness(embedded) > 0
            keep = next(rows for rows in (grown & odd, odd, grown) if rows.any())
            time, embedded, residual = time[keep], embedded[keep], residual[keep]
        self.kinds.learn(example, time, embedded, residual)

    def forget(self, example_id: str) -> None:
        self.kinds.forget(example_id)
        for offset in self._offsets.values():
            offset.keep_only(self.kinds.labels)

    def embed_example(self, example: Example) -> tuple[NDArray, NDArray, NDArray]:
        """The times of steps in the interval at which its sensor reported, their embeddings and their residuals."""
        if example.sensor not in self.names:
            raise KithError(f"the bundle does not judge {example.sensor!r}: it judges measurements that vary")
        column, nothing = self.names.index(example.sensor), f"{example.sensor} has no readings in that interval"
        if not len(example.context.readings):
            raise KithError(nothing)
        steps = all_steps(example.context, self._step)
        moves = Changes(self._sensors, self._seconds).of(steps)
        rows, residual, familiar = self._evidence.rows(steps.value, moves, np.zeros(len(self._sensors), bool))
        inside = np.flatnonzero(covered(example, steps, self._step) & (rows[:, column, SEEN] > 0))
        if not len(inside):
            raise KithError(nothing)
        inside = inside[:: -1 - (len(inside) - 1) // _WINDOWS_PER_EXAMPLE][::-1]
        windows = Windows(WINDOW, (1, CHANNELS), fill=0).push(rows[:, [column]])[inside]
        return steps.time[inside], self._embed(windows)[:, 0], (residual * familiar)[inside, column]

    def _embed(self, windows: NDArray) -> NDArray:
        """(steps, WINDOW, sensors, CHANNELS) to (steps, sensors, dimensions)."""
        by_sensor = windows.transpose(0, 2, 3, 1)
        at_once = max(1, 256 // by_sensor.shape[1])
        parts = [
            self._encoder.run(by_sensor[start : start + at_once].reshape(-1, CHANNELS, WINDOW))[0]
            for start in range(0, len(windows), at_once)
        ]
        return np.concatenate(parts, dtype=float).reshape(*by_sensor.shape[:2], -1)

    def _follow(self, column: int, label: str, astray: bool, residuals: NDArray) -> str:
        """The window's label, unless an offset that began before the window says more."""
        shape = self.kinds.offsets.get(label)
        if shape and column not in self._offsets:
            self._offsets[column] = Offset(self._spec.watched[column], self._outstanding[column])
        if offset := self._offsets.get(column):
            began = self._time - offset.steps * self._step
            if not offset.resting and any(began <= end < self._time for end in self.kinds.vouched.get(column, ())):
                offset.resting = WINDOW
            label = offset.follow(label, shape, residuals)
            if offset.over:
                self._outstanding[column] = self._offsets.pop(column).outstanding
        if label == NORMAL and astray:  # no onset was seen: it crept there, or was there when the engine started
            return "drift" if self._was_in_bounds[column] else "bias"
        return label

    def _sure_of(self, column: int, residual: float) -> float:
        wander = self._spec.watched[column].wander
        return abs(residual) / (abs(residual) + wander) if abs(residual) > 0 else 0.0

    def _with_values(self, concern: Concern, column: int, value: float, residual: float) -> Concern:
        """The reading, and what it should be if the neighbours know that."""
        name, known = self.names[column], self._spec.watched[column].bound and residual == residual
        seen, expected = (float(f"{each:.7g}") for each in (value, value - residual))
        return replace(concern, seen={name: seen}, expected={name: expected} if known else {})
