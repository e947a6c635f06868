"""Which sensors the model reads, and the history that it may learn from."""

from dataclasses import dataclass, replace

import numpy as np
from msgspec import structs
from numpy.typing import NDArray
from scipy.ndimage import label
from scipy.stats import circmean

from edge_runtime.data.angles import full_turns, shorter_way
from edge_runtime.data.validity import wild
from edge_runtime.expectation.holes import Holes, measurements_of
from edge_runtime.expectation.inputs import Standardiser
from edge_runtime.expectation.spec import ModelledSensor, RunSensor, Spec
from edge_runtime.expectation.stillness import Stillness
from edge_runtime.stream.holding import newest
from edge_runtime.stream.steps import Steps
from edge_runtime.times import iso, micros, spoken
from training.core.blackouts import without_blackouts
from training.core.job import Job
from training.core.listing import listed
from training.core.scaling import Scaler
from training.models.expectation.suspect_stretches import Stretch, displaced_stretches, stuck_stretches
from training.models.expectation.tuning import TUNING
from training.models.neighbour_estimate import NeighbourEstimate
from training.models.neighbour_regression import correlations

JUDGED = ("measurement", "counter")
_LEAST_READINGS = 10
_FEW_GLITCHES = 3
_LEAST_CHANGES = 30
_AT_A_BOUND = 0.01
_FULL = 99.9, 100.0
"""What a saturated percentage reads."""
_STILL_SHARE = 1 / 6
"""A sensor that kept one value for this share of the history may do so for ever."""
_SAMPLE_ROWS = 8192
_NAMED = 5
_LEAST_FOR_HOLES = 3


@dataclass(frozen=True)
class HealthyHistory:
    """The members so far, and the steps without what must not become normal."""

    members: list[ModelledSensor]
    steps: Steps
    value: NDArray[np.float32]
    """(rows, members) as the gateway would take them, with NaN for what it would not."""
    notes: list[str]
    longest_quiet: float | None = None
    """As in `Spec`."""


def healthy_history(job: Job, run_sensors: list[RunSensor]) -> HealthyHistory:
    sensors = job.history.sensors
    steps = without_blackouts(job, whole_site=True)
    longest_quiet = _longest_quiet(job, steps)
    steps = Holes(sensors, longest_quiet, micros(job.step)).push(steps)
    everyone = [ModelledSensor(sensor=index, centre=0, scale=1) for index in range(len(sensors))]
    spec = Spec(members=everyone, block=1, run_sensors=run_sensors)
    value = Standardiser(spec, sensors, micros(job.step)).push(steps).value
    chosen = _chosen(job, value)
    value = value[:, chosen]
    kinds = np.array([sensors[index].kind for index in chosen])
    if not chosen:
        return HealthyHistory([], steps, value, [])

    glitches = _glitches(value) & np.isin(kinds, JUDGED)
    value[glitches] = np.nan
    members = _members(job, chosen, value)
    still_steps = Stillness(members, kinds == "measurement", job.step).push(value) * (kinds == "measurement")
    stretches = stuck_stretches(still_steps) + _displaced(job, members, value)
    left_out = glitches.copy()
    for stretch in stretches:
        left_out[stretch.rows, stretch.column] = True
    value[left_out] = np.nan
    members = _with_stillness(_members(job, chosen, value), kinds, value, np.where(left_out, 0, still_steps))

    notes = [_said(job, steps, chosen, stretch) for stretch in stretches[:_NAMED]]
    if len(stretches) > _NAMED:
        notes.append(f"{len(stretches) - _NAMED} more stretches look like faults, and were not learned as normal")
    if glitched := [sensors[chosen[column]].name for column in np.flatnonzero(glitches.any(axis=0))]:
        notes.append(f"a few wild readings were not learned as normal, in: {listed(glitched)}")
    return HealthyHistory(members, _without(steps, chosen, left_out), value, notes, longest_quiet)


def _longest_quiet(job: Job, steps: Steps) -> float | None:
    """Well beyond the ordinary times with no report. The few longest may themselves be holes."""
    measurements = measurements_of(job.history.sensors)
    on_change = [index for index in measurements if job.history.sensors[index].period is None]
    if len(measurements) < _LEAST_FOR_HOLES or not on_change:
        return None
    quiet = np.nan_to_num(steps.age[:, measurements].min(axis=1), posinf=0)
    at_their_ends = quiet[np.diff(quiet, append=0) < 0]
    ordinary = np.sort(np.pad(at_their_ends, (TUNING.most_stretches + 1, 0)))[-1 - TUNING.most_stretches]
    return TUNING.hole_times * (float(ordinary) + job.step)


def _chosen(job: Job, value: NDArray) -> list[int]:
    """Measurements and counters first."""
    kinds = np.array([sensor.kind for sensor in job.history.sensors])
    heard = np.isfinite(value).sum(axis=0) >= _LEAST_READINGS
    judged = np.flatnonzero(heard & np.isin(kinds, JUDGED))
    others = np.flatnonzero(heard & np.isin(kinds, ("state", "event")))
    if not len(judged) or not len(others):
        return judged.tolist()
    rows = np.linspace(1, len(value) - 1, min(len(value) - 1, _SAMPLE_ROWS)).astype(int)
    table = np.column_stack(
        [value[rows][:, others], value[rows][:, judged], (value[rows] - value[rows - 1])[:, judged]]
    )
    alike = np.abs(correlations(Scaler.fit(table).standard(table)))[: len(others), len(others) :]
    return [*judged.tolist(), *others[alike.max(axis=1) > TUNING.informs].tolist()]


def _glitches(value: NDArray) -> NDArray[np.bool_]:
    """Wild readings, but for a sensor's bursts: those come often, and differ from each other as a code does not."""
    marks = wild(value)
    for column in np.flatnonzero(marks.any(axis=0)):
        marked = marks[:, column]
        if label(marked)[1] > _FEW_GLITCHES and len(np.unique(value[marked, column])) > _FEW_GLITCHES:
            marked[:] = False
    return marks


def _members(job: Job, chosen: list[int], value: NDArray) -> list[ModelledSensor]:
    turns = full_turns(job.history.sensors)[chosen]
    middle = np.zeros(len(chosen))
    for column in np.flatnonzero(turns):
        middle[column] = circmean(value[:, column], high=turns[column], nan_policy="omit")
    scaler = Scaler.fit(shorter_way(value - middle, turns) if turns.any() else value)
    columns = chosen, (middle + scaler.centre).tolist(), scaler.scale.tolist(), scaler.resolution.tolist()
    return [
        ModelledSensor(sensor=index, centre=centre, scale=scale, resolution=resolution, resting=_resting(column))
        for index, centre, scale, resolution, column in zip(*columns, value.T, strict=True)
    ]


def _resting(column: NDArray) -> tuple[float, ...]:
    """Values that it may keep for ever: 0, a full percentage, and an end of its range at which it often stays."""
    known = column[~np.isnan(column)]
    ends = (known.min(), known.max()) if len(known) else ()
    full = _FULL if len(known) and known.min() >= 0 and known.max() <= max(_FULL) else ()
    return (0.0, *full, *(float(end) for end in ends if end and np.mean(known == end) > _AT_A_BOUND))


def _displaced(job: Job, members: list[ModelledSensor], value: NDArray) -> list[Stretch]:
    sensors = [job.history.sensors[each.sensor] for each in members]
    plain = np.array([sensor.kind in JUDGED and not sensor.angle for sensor in sensors])
    least_width = 2 * np.array([each.resolution for each in members])
    value = np.where(plain, value, np.float32(np.nan))
    found = displaced_stretches(value, least_width, "far from its usual level")
    for stretch in found:
        value[stretch.rows, stretch.column] = np.nan
    if plain.sum() > 1:
        residual = value - NeighbourEstimate.fit(value).estimate(value)[0]
        # A tight relation breaks at any hiccup. Only a lasting share of the sensor's own range is gross.
        least_width = np.maximum(least_width, 0.1 * np.array([each.scale for each in members]))
        found += displaced_stretches(residual, least_width, "far from what its neighbours suggest")
    return found


def _with_stillness(
    members: list[ModelledSensor], kinds: NDArray, value: NDArray, still_steps: NDArray
) -> list[ModelledSensor]:
    longest = still_steps.max(axis=0)
    heard = np.isfinite(value).sum(axis=0)
    moves = (np.abs(np.diff(value, axis=0)) > 0).sum(axis=0)
    tells = (kinds == "measurement") & (moves >= _LEAST_CHANGES) & (longest < _STILL_SHARE * heard)
    return [
        structs.replace(member, longest_still=float(steps)) if told else structs.replace(member, resting=())
        for member, steps, told in zip(members, longest, tells, strict=True)
    ]


def _without(steps: Steps, chosen: list[int], left_out: NDArray[np.bool_]) -> Steps:
    """As if the sensors had been silent. Other tasks share the job's steps, so they are copied."""
    if not left_out.any():
        return steps
    steps = replace(steps, value=steps.value.copy(), last=steps.last.copy(), age=steps.age.copy())
    steps.value[:, chosen] = np.where(left_out, np.nan, steps.value[:, chosen])
    steps.last[:, chosen] = newest(steps.last[:, chosen], ~left_out, np.full(len(chosen), np.nan, np.float32))
    steps.age[:, chosen] = np.where(left_out, np.inf, steps.age[:, chosen])
    return steps


def _said(job: Job, steps: Steps, chosen: list[int], stretch: Stretch) -> str:
    time = steps.time[stretch.rows]
    name = job.history.sensors[chosen[stretch.column]].name
    return (
        f"{name} is {stretch.looks} for {spoken(len(time) * job.step)} from {iso(int(time[0]))}; "
        "that looks like a fault, and was not learned as normal"
    )
