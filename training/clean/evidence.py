"""Trains the expectation model and the fault encoder on a history, and keeps what they say of each of its readings."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edge_runtime.bundle.bundle import Bundle
from edge_runtime.data.angles import full_turns
from edge_runtime.engine.stepping import Stepping
from edge_runtime.expectation.comparison import Comparison
from edge_runtime.expectation.model import Expectation
from edge_runtime.expectation.stillness import Stillness
from edge_runtime.stream.steps import Steps
from edge_runtime.tasks.base import Judge, Verdicts
from edge_runtime.tasks.faults.result import FaultResult
from edge_runtime.tasks.faults.task import Faults
from edge_runtime.tasks.results import Output
from edge_runtime.teaching.examples import NORMAL
from edge_runtime.times import SECOND, micros, to_instant
from training.clean.tuning import TUNING
from training.core.job import Job, NotEnoughData
from training.history.rows import rows_by_sensor
from training.terminal import note, progress

_STEPS_AT_ONCE = 4096


@dataclass(frozen=True)
class ReadingEvidence:
    """One sensor's measured readings in time order. Each array has an entry for each."""

    rows: NDArray[np.intp]
    """Their positions in the history's readings."""
    time: NDArray[np.int64]
    value: NDArray[np.float64]
    """An angle is unwrapped, so that it does not jump at north."""
    explained: NDArray[np.float64]
    """The running sum of the changes that its neighbours and the time of day account for."""
    unsupported: NDArray[np.bool_]
    """The model was much less sure than usual, as when the sensor's best neighbours are silent."""
    label: NDArray[np.str_]
    """The fault encoder's, which describes the steps up to the reading. Empty if it does not judge the sensor."""
    unlearned: NDArray[np.bool_]
    """Training left the reading out, as part of a stretch that looks like a gross fault."""
    too_still: NDArray[np.bool_]
    """The sensor has kept this value for too long, while the others moved on."""

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, kept: NDArray[np.bool_]) -> "ReadingEvidence":
        return ReadingEvidence(*(getattr(self, column)[kept] for column in self.__match_args__))

    @property
    def is_modelled(self) -> NDArray[np.bool_]:
        return self.label != ""

    @property
    def residual(self) -> NDArray[np.float64]:
        return self.value - self.explained


class _StepEvidence(NamedTuple):
    """As `ReadingEvidence`, but (steps, sensors)."""

    explained: NDArray[np.float64]
    unsupported: NDArray[np.bool_]
    label: NDArray[np.str_]
    unlearned: NDArray[np.bool_]
    too_still: NDArray[np.bool_]


class _Recorder(Judge):
    """Judges nothing. It keeps the (rows, members) changes that the model expected, and its spreads."""

    def __init__(self) -> None:
        self.changes: list[NDArray[np.float32]] = []
        self.spreads: list[NDArray[np.float32]] = []

    def judge(self, seen: Comparison, verdicts: Verdicts, out: Output) -> None:
        self.changes.append(np.nan_to_num(seen.estimated_change) + np.nan_to_num(seen.change - seen.own_change))
        self.spreads.append(seen.spread)


def gather_evidence(job: Job) -> Iterator[tuple[int, ReadingEvidence]]:
    """For each measurement and counter, by its position. A history too short for the models has its readings alone."""
    sensors = job.history.sensors
    readings = job.history.readings
    try:
        by_step = _from_models(job)
    except NotEnoughData as reason:
        note(f"The fault encoder was not trained: {reason}.")
        by_step = None
    turns = full_turns(sensors)
    for sensor, rows in enumerate(rows_by_sensor(readings.sensor, len(sensors))):
        if sensors[sensor].kind not in ("measurement", "counter"):
            continue
        rows = rows[~np.isnan(readings.value[rows])]
        time = readings.time[rows]
        value = np.unwrap(readings.value[rows], period=turns[sensor]) if turns[sensor] else readings.value[rows]
        if by_step is None or sensors[sensor].kind == "counter":  # the models read a counter's rate, not its total
            nowhere = np.zeros(len(rows), bool)
            said = _StepEvidence(np.zeros(len(rows)), nowhere, np.full(len(rows), ""), nowhere, nowhere)
        else:
            step = job.steps.time.searchsorted(time).clip(max=len(job.steps) - 1)
            said = _StepEvidence(*(table[step, sensor] for table in by_step))
        yield sensor, ReadingEvidence(rows, time, value, *said)


def _from_models(job: Job) -> _StepEvidence:
    from training.tasks.anomaly.groups import expectation_of

    faults = {"steps": TUNING.episodes} | job.site.table.get("faults", {})
    job = replace(job, site=replace(job.site, table=job.site.table | {"faults": faults}))
    bundle = _trained(job)
    fitted = expectation_of(job)
    steps = job.steps
    model = Expectation(bundle)
    model.start_from(steps[: fitted.pace.day // micros(job.step)])
    recorder = _Recorder()
    stepping = Stepping(model, [Faults(bundle, model), recorder], {}, len(model.sensors), _raise)
    position = {sensor.name: index for index, sensor in enumerate(model.sensors)}
    label = np.full(steps.value.shape, "", "U7")
    with progress("judging the readings", len(steps)) as report:
        for start in range(0, len(steps), _STEPS_AT_ONCE):
            out = Output()
            stepping.run(steps[start : start + _STEPS_AT_ONCE], out)
            for result in out.results:
                assert isinstance(result, FaultResult)
                row = steps.time.searchsorted(to_instant(result.time))
                label[row, position[result.sensor]] = NORMAL if result.reason else result.label
            report(min(start + _STEPS_AT_ONCE, len(steps)), "")
    # A label stands until the next is given.
    given_at = np.maximum.accumulate((label != "") * np.arange(len(steps))[:, None], axis=0)
    explained = np.zeros(steps.value.shape)
    explained[:, model.inputs.sensors] = np.concatenate(recorder.changes).cumsum(0, np.float64) * model.inputs.scale
    spread = np.concatenate(recorder.spreads)
    unsupported = np.zeros(steps.value.shape, bool)
    unsupported[:, model.inputs.sensors] = spread > TUNING.unsupported_spreads * np.median(spread, axis=0)
    unlearned = np.zeros(steps.value.shape, bool)
    unlearned[steps.time.searchsorted(fitted.steps.time)] = np.isnan(fitted.steps.value)
    label = np.take_along_axis(label, given_at, axis=0)
    return _StepEvidence(explained, unsupported, label, unlearned, _too_still(model, steps))


def _too_still(model: Expectation, steps: Steps) -> NDArray[np.bool_]:
    """The model goes by the longest stillness that it was trained on, which here includes the faults."""
    members = model.spec.members
    value = steps.value[:, model.inputs.sensors]
    measures = np.array([model.sensors[each.sensor].kind == "measurement" for each in members])
    stillness = Stillness(members, measures, model.step / SECOND)
    still_steps = stillness.push(value)
    for column in np.flatnonzero(np.isfinite(stillness.longest)):
        moves = np.flatnonzero(np.abs(np.diff(value[:, column])) > 0) + 1
        lengths = np.maximum.reduceat(still_steps[:, column], np.append(0, moves))
        stillness.longest[column] = np.quantile(lengths, TUNING.ordinary_stillness, method="lower")
    too_still = np.zeros(steps.value.shape, bool)
    too_still[:, model.inputs.sensors] = still_steps > stillness.limit
    return too_still


def _trained(job: Job) -> Bundle:
    from training.core.fit import seed_everything
    from training.tasks.faults.train import train

    seed_everything(job.site.general.seed)
    return job.bundle({"faults": train(job)})


def _raise(error: Exception) -> None:
    raise error
