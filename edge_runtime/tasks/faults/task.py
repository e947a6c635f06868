"""Labels every measurement at every step, and says so when a label changes."""

import copy
import dataclasses
import math
from collections.abc import Collection

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from edge_runtime.bundle.bundle import Bundle
from edge_runtime.data.wording import rounded
from edge_runtime.errors import KithError
from edge_runtime.expectation.comparison import Comparison
from edge_runtime.expectation.model import Expectation
from edge_runtime.stream.windows import Windows
from edge_runtime.tasks.base import Judge, Verdicts
from edge_runtime.tasks.faults.case import Case
from edge_runtime.tasks.faults.diagnosis import Diagnosis
from edge_runtime.tasks.faults.embedding import embed, embed_example
from edge_runtime.tasks.faults.evidence import Evidence, EvidenceRows
from edge_runtime.tasks.faults.kinds import Kinds
from edge_runtime.tasks.faults.offsets import MEMORY, SMOOTHING, is_beyond, level_of, out_of_bounds
from edge_runtime.tasks.faults.result import FaultResult
from edge_runtime.tasks.faults.spec import CHANNELS, DESCRIBED, FROZEN, WARMING, WINDOW, Spec
from edge_runtime.tasks.faults.tuning import TUNING
from edge_runtime.tasks.limits import amount
from edge_runtime.tasks.results import ACCEPTED, WAS_NORMAL, Concern, Output
from edge_runtime.tasks.state import TaskState
from edge_runtime.teaching.examples import NORMAL, UNKNOWN, Example
from edge_runtime.times import NEVER, to_datetime

_REPEAT_EVERY = 12
_GROWN_AFTER = DESCRIBED - 6


class Faults(Judge):
    """An encoder embeds each sensor's window of evidence, and the nearest prototype names it."""

    def __init__(self, bundle: Bundle, model: Expectation) -> None:
        self._bundle = bundle
        self._model = model
        self._spec = spec = bundle.spec("faults", Spec)
        count = len(spec.watched)
        prototypes = bundle.arrays["faults.prototypes"]
        self.names = [model.sensors[each.sensor].name for each in spec.watched]
        self._diagnoses = [Diagnosis(Case(name)) for name in self.names]
        self._left_out = {sensor.name for sensor in model.sensors if not sensor.is_judged}
        self.keys = [each.case.key for each in self._diagnoses if each.case.name not in self._left_out]
        self.subjects = self.names
        self.kinds = Kinds(spec, self.names, prototypes, bundle.arrays["faults.healthy"])
        self._encoder = bundle.graph("faults")
        self._evidence = Evidence(bundle.graph("faults.evidence"), spec.watched, model)
        self._windows = Windows(WINDOW, (count, CHANNELS), fill=0)
        self._recent = Windows(TUNING.steadied, (count, prototypes.shape[1]), dtype=float)
        self._residuals = Windows(MEMORY, (count,))
        self._discounted = Windows(WINDOW, (count,))
        self._latest_residuals = np.full((1, count), np.nan, np.float32)
        self._bound = np.array([each.bound or np.inf for each in spec.watched])
        self._published: list[str | None] = [None] * count
        """Each sensor's last label, or the reason for its having none."""
        self._unsettled = set(range(count))
        """Sensors that need a closer look at each step: all but those last reported as plain `normal`."""
        self._parts: dict[str, list[str]] = {}
        self._taken = 0
        self._restored_until = -NEVER

    def judge(self, seen: Comparison, verdicts: Verdicts, out: Output) -> None:
        time = seen.steps.time
        step = self._model.step
        rows = self._evidence.push(seen)
        windows = self._windows.push(rows.channels)
        residuals = self._residuals.extend(rows.residual)
        discounted = self._discounted.extend(rows.residual * rows.familiar)
        self._latest_residuals = residuals
        judged_from = max(self._restored_until + 1, out.wanted_from - WARMING * step if not self._taken else -NEVER)
        if time[-1] < judged_from - TUNING.steadied * step:
            return
        embedded = self._recent.push(embed(self._encoder, windows))
        if time[-1] < judged_from:
            return
        embedded = np.nanmean(embedded, axis=1) if self._taken < TUNING.steadied else embedded.mean(axis=1)
        if not self._taken and self._restored_until > -NEVER:
            for column, diagnosis in enumerate(self._diagnoses):
                diagnosis.resume(residuals[: MEMORY - 1, column])
        self._label(seen, rows, embedded, residuals, discounted, verdicts, out)

    def end_block(self, following: int) -> None:
        flagged = [each.case.flagged_for >= TUNING.suspect_after for each in self._diagnoses]
        self._evidence.distrusted[self._evidence.columns] = flagged

    def accept(self, sensors: Collection[int], keys: Collection[str] | None, out: Output) -> None:
        """A fault that has no alert yet is the same change, seen late. One with an alert of its own is not."""
        apart = {
            sensor
            for sensor, each in zip(self._evidence.columns, self._diagnoses, strict=True)
            if keys is not None and each.case.lasted and each.case.key not in keys
        }
        self._dismiss(set(sensors) - apart, ACCEPTED, out)

    def excuse(self, sensors: Collection[int], out: Output) -> None:
        self._dismiss(sensors, WAS_NORMAL, out)

    def _dismiss(self, sensors: Collection[int], how: str, out: Output) -> None:
        for column in np.flatnonzero(np.isin(self._evidence.columns, list(sensors))).tolist():
            diagnosis = self._diagnoses[column]
            if diagnosis.case.flagged_for:
                diagnosis.accept(self._latest_residuals[:, column])
                self._unsettled.add(column)
            out.concerns.append(Concern(key=diagnosis.case.key, time=out.now, active=False, dismissed=how))

    def save_state(self) -> TaskState:
        by_sensor = {}
        for column, diagnosis in enumerate(self._diagnoses):
            level = level_of(self._latest_residuals[-SMOOTHING:, column])
            if self._taken:
                diagnosis.residual = level if math.isfinite(level) else None
            by_sensor[diagnosis.case.name] = (
                copy.deepcopy(diagnosis) if diagnosis.offset else replace(diagnosis, case=replace(diagnosis.case))
            )
        return TaskState(version=self.state_version, time=self._model.time, by_sensor=by_sensor)

    def restore_state(self, state: TaskState) -> None:
        saved = {name: each for name, each in state.sensors_as(Diagnosis).items() if name not in self._left_out}
        self._diagnoses = [saved.get(name, fresh) for name, fresh in zip(self.names, self._diagnoses, strict=True)]
        self._restored_until = state.time
        self.end_block(state.time)

    def learn(self, example: Example) -> None:
        """An example about several sensors is kept as one for each."""
        judged = [name for name in example.about if name in self.names] or [example.sensor]
        self._parts[example.id] = []
        for number, name in enumerate(judged):
            try:
                self._learn(part := dataclasses.replace(example, id=example.id + "+" * number, sensor=name))
                self._parts[example.id].append(part.id)
            except KithError:
                if name == judged[-1] and not self._parts[example.id]:
                    raise

    def _learn(self, example: Example) -> None:
        time, embedded, residual = embed_example(self._bundle, self._spec, example)
        if example.label != NORMAL:
            # The windows that show the fault best: those in which it has had time to grow, and does look odd.
            grown = time >= min(time[-1], time[0] + _GROWN_AFTER * self._model.step)
            odd = self.kinds.oddness(embedded) > 0
            keep = next(rows for rows in (grown & odd, odd, grown) if rows.any())
            time = time[keep]
            embedded = embedded[keep]
            residual = residual[keep]
        self.kinds.learn(example, time, embedded, residual)

    def forget(self, example_id: str) -> None:
        for part in self._parts.pop(example_id, ()):
            self.kinds.forget(part)
        for diagnosis in self._diagnoses:
            if diagnosis.offset:
                diagnosis.offset.keep_only(self.kinds.labels)

    def _label(
        self,
        seen: Comparison,
        rows: EvidenceRows,
        embedded: NDArray,
        residuals: NDArray,
        discounted: NDArray,
        verdicts: Verdicts,
        out: Output,
    ) -> None:
        """`residuals` and `discounted` start with the rows before these steps."""
        kind, confidence = self.kinds.judge(embedded, rows.channels[..., FROZEN] > 0, rows.familiar)
        accepted = np.array([each.accepted for each in self._diagnoses])
        low = np.minimum(self.kinds.accepted[0], accepted) - self._bound
        high = np.maximum(self.kinds.accepted[1], accepted) + self._bound
        astray = out_of_bounds(discounted, low, high)
        odd = (kind > 0) | astray | ~rows.judged
        labels = self.kinds.labels
        step = self._model.step
        for row, time in enumerate(seen.steps.time.tolist()):
            self._taken += 1
            if self._taken == 2 * WINDOW:
                for each in self._diagnoses:
                    each.was_in_bounds |= not each.case.flagged_for
            wanted = time >= out.wanted_from
            everyone = wanted and time // step % _REPEAT_EVERY == 0
            self._unsettled.update(odd[row].nonzero()[0].tolist())
            for column in range(len(self.names)) if everyone else sorted(self._unsettled):
                diagnosis = self._diagnoses[column]
                sensor = self._evidence.columns[column]
                case = diagnosis.case
                label = UNKNOWN
                reason = ""
                sure = 0.0
                if rows.judged[row, column]:
                    if case.back_for < WINDOW and case.label in self.kinds.offsets:  # no window has filled since a gap
                        since = discounted[row + WINDOW - 1 - case.back_for : row + WINDOW, column]
                        astray[row, column] |= is_beyond(since, low[column], high[column])
                    recent = residuals[row : row + MEMORY, column]
                    shown = labels[kind[row, column]]
                    watched = self._spec.watched[column]
                    vouched = self._vouched(column, time)
                    if shown in self.kinds.offsets and not diagnosis.offset:
                        diagnosis.begin_offset(self._evidence.healthy_residual(column))
                    label = diagnosis.label(shown, astray[row, column], recent, watched, self.kinds, vouched)
                    sure = float(confidence[row, column]) if label == shown else self._sure_of(column, recent[-1])
                    mending = bool(diagnosis.offset and diagnosis.offset.resting)
                    concern = case.note(time, label, mending, self._spec.lasting, step)
                elif case.name in self._left_out:
                    reason = "left out by the settings"
                    concern = None
                else:
                    reason = "not running" if seen.machine[row, sensor] else "no readings"
                    concern = case.missing(time)
                if concern:
                    out.concerns.append(self._with_values(concern, column, seen, rows, row))
                verdicts.suspects[row, sensor] = verdicts.troubled[row, sensor] = (
                    case.flagged_for >= TUNING.suspect_after
                )
                if wanted and ((reason or label) != self._published[column] or everyone):
                    self._published[column] = reason or label
                    out.results.append(FaultResult(to_datetime(time), case.name, label, round(sure, 3), reason))
                if diagnosis.is_plain and self._published[column] == NORMAL:
                    self._unsettled.discard(column)

    def _vouched(self, column: int, time: int) -> bool:
        offset = self._diagnoses[column].offset
        began = time - (offset.steps if offset else 0) * self._model.step
        return any(began <= end < time for end in self.kinds.vouched.get(column, ()))

    def _sure_of(self, column: int, residual: float) -> float:
        size = abs(float(residual))
        return size / (size + self._spec.watched[column].wander) if size > 0 else 0.0

    def _with_values(self, concern: Concern, column: int, seen: Comparison, rows: EvidenceRows, row: int) -> Concern:
        """The reading, and what it should be if the neighbours know that."""
        if not concern.active:
            return concern
        name = self.names[column]
        watched = self._spec.watched[column]
        offset = self._diagnoses[column].offset
        value = float(seen.steps.value[row, watched.sensor])
        expected = float(self._model.expected(seen).value[row, watched.sensor])
        if offset and offset.size:  # an accepted or settled change has moved the model's baseline
            expected = value - (float(rows.residual[row, column]) - offset.near)
        elif watched.bound:
            expected = value - float(rows.residual[row, column])
        known = {name: float(f"{expected:.7g}")} if math.isfinite(expected) else {}
        sensor = self._model.sensors[watched.sensor]
        figures = f"It reads {amount(rounded(value), sensor)}"
        if known:
            figures += f", where about {amount(rounded(expected), sensor)} is expected"
        message = f"{concern.message} {figures}."
        return replace(concern, message=message, seen={name: float(f"{value:.7g}")}, expected=known)
