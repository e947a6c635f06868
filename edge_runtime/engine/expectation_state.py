"""Saves and restores what the expectation model has learned on the gateway."""

import msgspec
import numpy as np

from edge_runtime.expectation.baselines import Baselines
from edge_runtime.expectation.model import Expectation
from edge_runtime.expectation.spec import ModelledSensor
from edge_runtime.tasks.state import TaskState, training_knows_less
from edge_runtime.times import SECOND

VERSION = 1


class _Level(msgspec.Struct, array_like=True):
    """One sensor's entries in `Baselines`."""

    level: float
    uncertainty: float
    sum: float
    learned: float
    heard: float


class _Learned(msgspec.Struct, array_like=True):
    """All of one sensor, in its own unit."""

    unit: str
    baseline: _Level
    step_offset: _Level
    shift: float
    drift: float
    profile: bytes
    """The correction by the hour, and then the open block's sums, as float32."""
    distrusted: bool
    troubled: bool
    kept_value: float | None
    still_seconds: float
    longest_still_seconds: float


def save(model: Expectation) -> TaskState:
    stillness = model.stillness
    profile = model.profile
    step = model.step / SECOND
    by_sensor = {}
    for column, member in enumerate(model.spec.members):
        sensor = model.sensors[member.sensor]
        kept = float(stillness.value[column])
        hours = np.stack([profile.correction[:, column], profile.sum[:, column]]) * member.scale
        by_sensor[sensor.name] = _Learned(
            unit=sensor.unit,
            baseline=_saved(model.baselines, column, member.centre, member.scale),
            step_offset=_saved(model.step_offsets, column, 0.0, member.scale),
            shift=float(model.shifts[column]) * member.scale,
            drift=float(model.shared_drift.drift[column]) * member.scale,
            profile=hours.astype(np.float32).tobytes() if hours.any() else b"",
            distrusted=bool(model.distrusted[column]),
            troubled=bool(model.troubled[column]),
            kept_value=None if np.isnan(kept) else kept,
            still_seconds=step * float(stillness.steps[column]),
            longest_still_seconds=step * float(stillness.longest_seen[column]),
        )
    return TaskState(version=VERSION, time=model.time, by_sensor=by_sensor, site=model.trained_on)


def restore(model: Expectation, state: TaskState) -> None:
    """A sensor that is new, or has another unit now, keeps what training found."""
    saved = state.sensors_as(_Learned)
    trained_on: tuple[int, int] | None = state.site_as(tuple[int, int] | None)  # type: ignore[arg-type]
    stillness = model.stillness
    step = model.step / SECOND
    model.troubled = model.troubled.copy()
    for column, member in enumerate(model.spec.members):
        sensor = model.sensors[member.sensor]
        learned = saved.get(sensor.name)
        if learned is None or learned.unit != sensor.unit:
            continue
        _restore(model.baselines, column, learned.baseline, member.centre, member)
        if trained_on == model.trained_on:  # these make up for one graph's errors
            _restore(model.step_offsets, column, learned.step_offset, 0.0, member)
            model.shifts[column] = learned.shift / member.scale
        if learned.profile and member.wanders and training_knows_less(model.trained_on, trained_on, state.time):
            hours = np.frombuffer(learned.profile, np.float32).reshape(2, -1) / member.scale
            model.profile.correction[:, column], model.profile.sum[:, column] = hours
        model.shared_drift.drift[column] = learned.drift / member.scale
        model.distrusted[column] = learned.distrusted
        model.troubled[column] = learned.troubled
        stillness.value[column] = np.nan if learned.kept_value is None else learned.kept_value
        stillness.steps[column] = learned.still_seconds / step
        stillness.longest_seen[column] = learned.longest_still_seconds / step
    stillness.close_block()
    model.time = model.repeats_until = state.time


def _saved(baselines: Baselines, column: int, centre: float, scale: float) -> _Level:
    return _Level(
        level=centre + scale * float(baselines.level[column]),
        uncertainty=float(baselines.uncertainty[column]),
        sum=scale * float(baselines.sum[column]),
        learned=float(baselines.learned[column]),
        heard=float(baselines.heard[column]),
    )


def _restore(baselines: Baselines, column: int, saved: _Level, centre: float, member: ModelledSensor) -> None:
    baselines.level[column] = (saved.level - centre) / member.scale
    baselines.uncertainty[column] = saved.uncertainty
    baselines.sum[column] = saved.sum / member.scale
    baselines.learned[column] = saved.learned
    baselines.heard[column] = saved.heard
