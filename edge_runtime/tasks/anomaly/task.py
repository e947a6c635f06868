"""Scores each step, group by group, and raises a concern while a group is in alarm."""

from collections.abc import Hashable

import numpy as np
from numpy.typing import NDArray

from edge_runtime.bundle import Bundle
from edge_runtime.errors import KithError
from edge_runtime.examples import NORMAL, Example, covered
from edge_runtime.results import Concern, Edges, Output, Result
from edge_runtime.steps import Steps, all_steps
from edge_runtime.tasks.anomaly.explain import Explainer
from edge_runtime.tasks.anomaly.features import Features, Seen
from edge_runtime.tasks.anomaly.gate import REASONS
from edge_runtime.tasks.anomaly.habituation import DAYS, Habituation
from edge_runtime.tasks.anomaly.running import RELEASE, Latch
from edge_runtime.tasks.anomaly.spec import Channel, Kind, Spec
from edge_runtime.tasks.anomaly.taught import Taught
from edge_runtime.tasks.base import Task
from edge_runtime.times import micros, to_datetime

CRITICAL = 3.0
_MOST_NAMED = 3
_MOST_TAUGHT_STEPS = 2048


class AnomalyResult(Result, tag="anomaly", omit_defaults=True):
    score: float | None
    """The highest of the groups' scores; 1 is the threshold. None when no group can be judged."""
    alarm: bool | None
    sensors: list[str]
    reason: str = ""
    """Why there is no verdict."""
    coverage: float = 1.0
    """The share of the checks that had the readings they need."""
    groups: dict[str, float | str] = {}  # noqa: RUF012 (msgspec copies it)
    """Where there are several: each one's score, or its reason for having none."""

    def gist(self) -> Hashable:
        return (
            self.alarm,
            self.reason,
            tuple(each if isinstance(each, str) else each >= 1 for each in self.groups.values()),
        )


class Anomaly(Task):
    def __init__(self, bundle: Bundle) -> None:
        self._manifest, self._spec = bundle.manifest, bundle.spec("anomaly", Spec)
        self._step = micros(self._manifest.step)
        self._graph = bundle.graph("anomaly")
        related = any(track.related for track in self._spec.tracks)
        self._neighbours = bundle.graph("anomaly.neighbours") if related else None
        self._features = self._new_features()
        channels = [Channel(*row) for row in bundle.arrays["anomaly.channels"].tolist()]
        self._explainer = Explainer(self._spec, self._manifest, channels, self._features)
        self._taught = Taught(channels, bundle.arrays["anomaly.reach"], self._features, self._manifest)
        self._needs = np.array([channel.feature for channel in channels])

        # Channels are sorted by group, sensor and kind, so that the highest of each is one `reduceat`.
        sensor, kind = np.array(channels).T[:2]
        first_of_kind = np.diff(sensor * len(Kind) + kind, prepend=-1) != 0
        self._series_starts, self._series_of = np.flatnonzero(first_of_kind), first_of_kind.cumsum() - 1
        sensor, kind = sensor[first_of_kind], kind[first_of_kind]
        self._series_group = self._features.group_of[sensor]
        self._sensor_starts = np.flatnonzero(np.diff(sensor, prepend=-1))
        self._sensors = sensor[self._sensor_starts]
        self._names = [self._manifest.sensors[index].name for index in self._sensors]
        self._group_of = self._features.group_of[self._sensors]
        self._group_starts = np.flatnonzero(np.diff(self._group_of, prepend=-1))
        self._group_names = [group.name for group in self._spec.groups]
        self._ordinary = bundle.arrays["anomaly.ordinary"][first_of_kind]
        self._habituation = Habituation(self._spec, self._step, kind <= Kind.SHAPE)
        self._latch, self._edges = Latch(len(self._group_names)), Edges(2 * len(self._group_names))

    def on_steps(self, steps: Steps, distrusted: NDArray[np.bool_], out: Output) -> None:
        # The steps before those wanted decide the thresholds, and whether an alarm is holding.
        day = self._habituation.day
        needed_from = out.wanted_from - self._explainer.longest_span * self._step - (DAYS + 1) * day
        start = 0
        while start < len(steps):
            stop = start + self._features.rows_at_once
            if day:
                stop = min(stop, int(steps.time.searchsorted((steps.time[start] // day + 1) * day)))
            part, start = steps if start == 0 and stop >= len(steps) else steps[start:stop], stop
            seen = self._features.push(part, distrusted, np.flatnonzero(part.time >= needed_from))
            if len(seen.steps):
                self._judge(seen, distrusted, out)

    def learn(self, example: Example) -> None:
        if example.label != NORMAL:
            raise KithError(f"the task anomaly can only be taught the label {NORMAL!r}")
        if not len(example.context.readings):
            raise KithError("the interval holds no readings to learn from; choose one that the gateway recorded")
        steps = all_steps(example.context, self._step)
        rows = np.flatnonzero(covered(example, steps, self._step))
        rows = rows[:: 1 + len(rows) // _MOST_TAUGHT_STEPS]
        seen = self._new_features().push(steps, np.zeros(len(self._manifest.sensors), bool), rows)
        judged = (seen.reason == 0).any(axis=1)
        if not judged.any():
            raise KithError("nothing was judged in that interval, so there is nothing to learn from it")
        features = seen.features[judged]
        self._taught.add(example, seen.steps.time[judged], self._graph.run(features)[0], features)

    def forget(self, example_id: str) -> None:
        self._taught.remove(example_id)

    def _new_features(self) -> Features:
        return Features(self._spec, self._manifest.sensors, self._step, self._manifest.timezone, self._neighbours)

    def _judge(self, seen: Seen, distrusted: NDArray[np.bool_], out: Output) -> None:
        time, judged = seen.steps.time, seen.reason == 0
        deviation, usual = self._graph.run(seen.features)
        raised = self._habituation.raised(int(time[0]))
        deviation = self._taught.excused(time, deviation, raised[self._series_of], seen.features)
        series = np.maximum.reduceat(np.abs(deviation), self._series_starts, axis=1) * judged[:, self._series_group]
        self._habituation.observe(series)
        by_sensor = np.maximum.reduceat(_on_one_scale(series / raised, self._ordinary), self._sensor_starts, axis=1)
        score = np.maximum.reduceat(by_sensor, self._group_starts, axis=1).astype(np.float64).round(3)
        score[~judged] = np.nan
        alarm = self._latch.holds(time, score) & judged
        score = np.maximum(score, alarm)
        if time[-1] >= out.wanted_from:
            out.results += self._results(seen, score, by_sensor)

        groups, clear_after = len(self._group_names), micros(self._spec.clear_after)
        changes = self._edges.find(np.concatenate([alarm, score >= CRITICAL], axis=1), np.concatenate([judged] * 2, 1))
        for row, group in sorted({(row, condition % groups) for row, condition in changes}):
            key, instant = f"anomaly/{self._group_names[group]}", int(time[row])
            if not alarm[row, group]:
                out.concerns.append(Concern(key=key, time=instant, active=False))
                continue
            named = self._sensors[_main(by_sensor[row, None] * (self._group_of == group))[0]].tolist()
            felt = deviation[row] / raised[self._series_of]
            message, read, expected = self._explainer.explain(seen, row, named, felt, usual[row], distrusted)
            concern = Concern(
                key=key,
                time=instant,
                active=True,
                message=message,
                severity="critical" if score[row, group] >= CRITICAL else "warning",
                sensors=tuple(self._manifest.sensors[index].name for index in named),
                seen=read,
                expected=expected,
                clear_after=clear_after,
            )
            out.concerns.append(concern)

    def _results(self, seen: Seen, score: NDArray, by_sensor: NDArray) -> list[Result]:
        coverage = (1 - np.isnan(seen.features[:, self._needs]).mean(axis=1)).round(2).tolist()
        columns = seen.steps.time.tolist(), np.fmax.reduce(score, axis=1).tolist(), _main(by_sensor), coverage
        results: list[Result] = []
        for row, (instant, top, main, share) in enumerate(zip(*columns, strict=True)):
            if top == top:
                names = [self._names[index] for index in main]
                result = AnomalyResult(to_datetime(instant), top, top >= 1, names, coverage=share)
            else:
                result = AnomalyResult(to_datetime(instant), None, None, [], REASONS[seen.reason[row].min()], share)
            if len(self._group_names) > 1:
                verdicts = zip(self._group_names, score[row].tolist(), seen.reason[row].tolist(), strict=True)
                result.groups = {name: REASONS[reason] or value for name, value, reason in verdicts}
            results.append(result)
        return results


def _on_one_scale(series: NDArray, ordinary: NDArray) -> NDArray:
    """Bends each series below RELEASE so that the edge of its ordinary range is 0.5, and kinds can be compared."""
    tent = np.minimum(series / ordinary, (RELEASE - series) / (RELEASE - ordinary))
    return series + (0.5 - ordinary) * np.maximum(tent, 0)


def _main(by_sensor: NDArray) -> list[list[int]]:
    """Each row's main contributors, highest first: those that reach half of the highest, or the threshold."""
    by_sensor = by_sensor.round(3)  # so that float noise, which varies with the batch, rarely decides a tie
    order = np.argsort(-by_sensor, axis=1, kind="stable")[:, :_MOST_NAMED]
    top = np.take_along_axis(by_sensor, order, axis=1)
    counts = ((top > 0) & (top >= np.minimum(top[:, :1] / 2, 1))).sum(axis=1)
    return [row[:count] for row, count in zip(order.tolist(), counts.tolist(), strict=True)]
