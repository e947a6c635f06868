"""Saves and restores the task's episodes and habits. Levels are in the sensors' own units, and instants are ages."""

import msgspec
import numpy as np
from numpy.typing import NDArray

from edge_runtime.expectation.model import Expectation
from edge_runtime.tasks.anomaly.changes import FreshChange, SettledChange
from edge_runtime.tasks.anomaly.checks import Checks
from edge_runtime.tasks.anomaly.displacement import ALONE, TOGETHER, expected_positions
from edge_runtime.tasks.anomaly.episodes import AnomalyEpisode, EpisodeTracker
from edge_runtime.tasks.anomaly.habituation import Habituation
from edge_runtime.tasks.anomaly.keys import ConcernKeys
from edge_runtime.tasks.state import TaskState, training_knows_less
from edge_runtime.times import NEVER

_CLAIMS_ALL = 1e30
"""JSON has no infinity."""


class _Habits(msgspec.Struct, array_like=True):
    """One sensor's."""

    checks: list[tuple[int, int]]
    """The kind and span of each of its channels."""
    table: bytes
    """Those channels' columns of `Habituation.table`, as float32."""
    alarm_steps: float
    alarm_days: float
    last_alarm_age: int
    rebased_age: int
    hours: bytes
    """As `RestlessHours.saved` gives them."""


class _Change(msgspec.Struct, kw_only=True, omit_defaults=True):
    """A fresh change, or with `claimed` a settled one."""

    sensor: str
    view: int
    before: float | None
    """Against where the baselines put the sensor, as another bundle's relations put it elsewhere."""
    size: float
    age: int = 0
    largest: float = 0.0
    alarming: bool = False
    troubled_age: int = 0
    claimed: list[tuple[int, int, float]] | None = None
    adjusting_for: int = 0
    calm_needed: int = 0
    shift: float = 0.0
    returns_for: int = NEVER
    returned: bool = False


class _Episode(msgspec.Struct):
    key: str
    age: int
    critical: bool
    evidence: float
    changes: list[_Change]
    peak: float = 0.0
    lead_in: int = 0
    is_gross: bool = False


class _Site(msgspec.Struct):
    trained_on: tuple[int, int] | None
    episodes: list[_Episode]
    accepted: list[_Change]


class Saving:
    """The expectation model must be restored first."""

    def __init__(
        self, model: Expectation, checks: Checks, keys: ConcernKeys, habits: Habituation, episodes: EpisodeTracker
    ) -> None:
        self._model = model
        self._checks = checks
        self._keys = keys
        self._habits = habits
        self._episodes = episodes
        self._names = [model.sensors[sensor].name for sensor in checks.sensors.tolist()]
        self._judged = {sensor.name for sensor in model.sensors if sensor.is_judged}.intersection(self._names)
        self._scale = np.append(model.inputs.scale, 1)[checks.members].tolist()

    def save(self, version: int) -> TaskState:
        now = self._model.time
        checks = self._checks
        habits = self._habits
        table = habits.table()
        expected = expected_positions(checks, self._model)
        by_sensor = {
            name: _Habits(
                checks=self._checks_of(column),
                table=table[:, checks.channels_of(column)].tobytes(),
                alarm_steps=float(habits.alarm_steps[column]),
                alarm_days=float(habits.alarm_days[column]),
                last_alarm_age=min(now - int(habits.last_alarm[column]), NEVER),
                rebased_age=min(now - int(checks.features.rebased_at[checks.sensors[column]]), NEVER),
                hours=habits.hours.saved(column),
            )
            for column, name in enumerate(self._names)
            if checks.is_track[column]
        }
        episodes = [
            _Episode(
                each.key,
                now - each.since,
                each.critical,
                each.evidence,
                self._saved(each.changes, expected),
                each.peak,
                each.lead_in,
                each.is_gross,
            )
            for each in self._episodes.open.values()
        ]
        site = _Site(self._model.trained_on, episodes, self._saved(self._episodes.accepted, expected))
        return TaskState(version=version, time=now, by_sensor=by_sensor, site=site)

    def restore(self, state: TaskState) -> None:
        by_sensor = state.sensors_as(_Habits)
        site = state.site_as(_Site)
        now = state.time
        table = self._habits.table()
        checks = self._checks
        for column, name in enumerate(self._names):
            if saved := by_sensor.get(name):
                columns = np.frombuffer(saved.table, np.float32).reshape(len(table), len(saved.checks))
                for channel, check in enumerate(self._checks_of(column), checks.channels_of(column).start):
                    if check in saved.checks:
                        table[:, channel] = columns[:, saved.checks.index(check)]
                self._habits.alarm_steps[column] = saved.alarm_steps
                self._habits.alarm_days[column] = saved.alarm_days
                self._habits.last_alarm[column] = max(now - saved.last_alarm_age, -NEVER)
                checks.features.rebased_at[checks.sensors[column]] = max(now - saved.rebased_age, -NEVER)
        if training_knows_less(self._model.trained_on, site.trained_on, now):
            self._habits.set_table(table)
        self._habits.hours.restore(
            {column: by_sensor[name].hours for column, name in enumerate(self._names) if name in by_sensor}
        )

        expected = expected_positions(checks, self._model)
        same_model = site.trained_on == self._model.trained_on
        self._episodes.accepted = self._restored(site.accepted, now, expected, same_model)[1]
        for each in site.episodes:
            fresh, settled = self._restored(each.changes, now, expected, same_model)
            if fresh or settled:
                column = (fresh or settled)[0].column
                in_use = self._episodes.open
                key = each.key if each.key in self._keys.all else self._keys.free(column, False, False, in_use)
                in_use[key] = AnomalyEpisode(
                    key,
                    now - each.age,
                    expected[[ALONE, TOGETHER, TOGETHER]],
                    fresh,
                    settled,
                    each.critical,
                    each.evidence,
                    peak=each.peak,
                    lead_in=each.lead_in,
                    is_gross=each.is_gross,
                )
                for change in fresh:
                    in_use[key].before[change.view, change.column] = change.before

    def _checks_of(self, column: int) -> list[tuple[int, int]]:
        channels = self._checks.channels_of(column)
        return list(zip(self._checks.kind[channels].tolist(), self._checks.span[channels].tolist(), strict=True))

    def _saved(
        self, changes: list[FreshChange | SettledChange] | list[SettledChange], expected: NDArray
    ) -> list[_Change]:
        now = self._model.time
        records = []
        for change in changes:
            column = change.column
            scale = self._scale[change.column]
            before = float(change.before - expected[change.view, column]) * scale
            record = _Change(
                sensor=self._names[column],
                view=change.view,
                before=before if before == before else None,
                size=change.size * scale,
            )
            if isinstance(change, FreshChange):
                record.age = now - change.since
                record.largest = change.largest * scale
                record.alarming = change.alarming
                record.troubled_age = now - change.troubled_at
            elif change.ended is not None and not change.returned:
                continue
            else:
                claims = zip(self._checks_of(column), change.claimed.tolist(), strict=True)
                record.claimed = [(*check, min(height, _CLAIMS_ALL)) for check, height in claims if height]
                record.adjusting_for = change.adjusting_until - now
                record.calm_needed = change.calm_needed
                record.troubled_age = now - change.standing_at
                record.shift = change.shift * scale
                record.returns_for = min(change.returns_until - now, NEVER)
                record.returned = change.returned
            records.append(record)
        return records

    def _restored(
        self, records: list[_Change], now: int, expected: NDArray, same_model: bool
    ) -> tuple[list[FreshChange], list[SettledChange]]:
        fresh = []
        settled = []
        for record in records:
            if record.sensor not in self._judged:
                continue
            column = self._names.index(record.sensor)
            scale = self._scale[column]
            view = record.view
            troubled_at = now - record.troubled_age
            before = float(expected[view, column]) + (np.nan if record.before is None else record.before / scale)
            size = record.size / scale
            if record.claimed is None:
                fresh.append(
                    FreshChange(
                        column,
                        now - record.age,
                        view,
                        before,
                        size,
                        record.alarming,
                        troubled_at,
                        record.largest / scale,
                    )
                )
                continue
            heights = {(kind, span): height for kind, span, height in record.claimed}
            change = SettledChange(
                column=column,
                view=view,
                before=before,
                size=size,
                claimed=np.array([heights.get(check, 0) for check in self._checks_of(column)], np.float32),
                adjusting_until=now + record.adjusting_for,
                calm_needed=record.calm_needed,
                standing_at=troubled_at,
                shift=record.shift / scale * same_model,
                returns_until=min(now + record.returns_for, NEVER),
                returned=record.returned,
            )
            settled.append(change)
        return fresh, settled
