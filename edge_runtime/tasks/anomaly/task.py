"""Scores each step, group by group, and raises a concern while a group is in alarm."""

from collections.abc import Hashable

import numpy as np
from numpy.typing import NDArray

from edge_runtime.bundle.bundle import Bundle
from edge_runtime.errors import KithError
from edge_runtime.stream.step_grid import all_steps
from edge_runtime.stream.steps import Steps
from edge_runtime.tasks.anomaly.explain import Explainer
from edge_runtime.tasks.anomaly.features import Features, Seen
from edge_runtime.tasks.anomaly.gate import REASONS
from edge_runtime.tasks.anomaly.habituation import DAYS
from edge_runtime.tasks.anomaly.running import Latch
from edge_runtime.tasks.anomaly.scoring import Scoring
from edge_runtime.tasks.anomaly.spec import Channel, Spec
from edge_runtime.tasks.anomaly.taught import Taught
from edge_runtime.tasks.base import Task
from edge_runtime.tasks.results import Concern, Edges, Output, Result
from edge_runtime.teaching.examples import NORMAL, Example, covered
from edge_runtime.times import micros, to_datetime

CRITICAL = 3.0
_MOST_NAMED = 3
_MOST_TAUGHT_FLOATS = 2**21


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
        ordinary = bundle.arrays["anomaly.ordinary"]
        self._scoring = Scoring(self._spec, channels, ordinary, self._features.group_of, self._step)
        self.keys: list[str] = self._scoring.keys
        """Of all the concerns that it can raise."""
        self._names = [self._manifest.sensors[index].name for index in self._scoring.sensors]
        self._group_names = [group.name for group in self._spec.groups]
        self._latch, self._edges = Latch(len(self.keys)), Edges(2 * len(self.keys))

    def on_steps(self, steps: Steps, distrusted: NDArray[np.bool_], out: Output) -> None:
        # The steps before those wanted decide the thresholds, and whether an alarm is holding.
        day = self._scoring.habituation.day
        needed_from = out.wanted_from - self._explainer.longest_span * self._step - (DAYS + 1) * day
        start = 0
        while start < len(steps):
            stop = start + self._features.rows_at_once
            if day:
                stop = min(stop, int(steps.time.searchsorted((steps.time[start] // day + 1) * day)))
            part, start = steps[start:stop], stop
            seen = self._features.push(part, distrusted, np.flatnonzero(part.time >= needed_from))
            if len(seen.steps):
                self._judge(seen, distrusted, out)

    def learn(self, example: Example) -> None:
        if example.label != NORMAL:
            raise KithError(f"the task anomaly can only be taught the label {NORMAL!r}")
        if not len(example.context.readings):
            raise KithError("the interval holds no readings to learn from; choose one that the gateway recorded")
        steps = all_steps(example.context, self._step)
        wanted, layout = covered(example, steps, self._step), self._new_features()
        wanted &= np.arange(len(steps)) % (1 + wanted.sum() * layout.width // _MOST_TAUGHT_FLOATS) == 0
        rows, features, judged = layout.gather(steps, np.ones(len(steps), bool), wanted)
        if not judged.any():
            raise KithError("nothing was judged in that interval, so there is nothing to learn from it")
        self._taught.add(example, steps.time[rows], self._graph.run(features)[0], features)

    def forget(self, example_id: str) -> None:
        self._taught.remove(example_id)

    def _new_features(self) -> Features:
        return Features(self._spec, self._manifest.sensors, self._step, self._manifest.timezone, self._neighbours)

    def _judge(self, seen: Seen, distrusted: NDArray[np.bool_], out: Output) -> None:
        time, judged = seen.steps.time, seen.reason == 0
        deviation, usual = self._graph.run(seen.features)
        raised = self._scoring.raised(int(time[0]))
        deviation = self._taught.excused(time, deviation, raised, seen.features)
        by_sensor, by_group = self._scoring.scores(time, deviation, judged)
        alarm = self._latch.holds(time, by_group.reshape(len(time), -1))  # (rows, keys)
        score = np.maximum(by_group.reshape(alarm.shape), alarm)
        if time[-1] >= out.wanted_from:
            out.results += self._results(seen, score.reshape(by_group.shape).max(axis=1), by_sensor.max(axis=1))

        known, clear_after = np.concatenate([score == score] * 2, axis=1), micros(self._spec.clear_after)
        changes = self._edges.find(np.concatenate([alarm, score >= CRITICAL], axis=1), known)
        for row, number in sorted({(row, condition % len(self.keys)) for row, condition in changes}):
            key, instant, (side, group) = self.keys[number], int(time[row]), divmod(number, len(self._group_names))
            if not alarm[row, number]:
                out.concerns.append(Concern(key=key, time=instant, active=False))
                continue
            (main,) = _main(by_sensor[row, side, None] * (self._scoring.group_of == group))
            named = self._scoring.sensors[main].tolist()
            felt = deviation[row] * self._scoring.on_side(side) / raised
            message, read, expected = self._explainer.explain(seen, row, named, felt, usual[row], distrusted)
            concern = Concern(
                key=key,
                time=instant,
                active=True,
                message=message,
                severity="critical" if score[row, number] >= CRITICAL else "warning",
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


def _main(by_sensor: NDArray) -> list[list[int]]:
    """Each row's main contributors, highest first: those that reach half of the highest, or the threshold."""
    by_sensor = by_sensor.round(3)  # so that float noise, which varies with the batch, rarely decides a tie
    order = np.argsort(-by_sensor, axis=1, kind="stable")[:, :_MOST_NAMED]
    top = np.take_along_axis(by_sensor, order, axis=1)
    counts = ((top > 0) & (top >= np.minimum(top[:, :1] / 2, 1))).sum(axis=1)
    return [row[:count] for row, count in zip(order.tolist(), counts.tolist(), strict=True)]
