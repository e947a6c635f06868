"""Scores each step, and raises a concern for each episode."""

from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from edge_runtime.bundle.bundle import Bundle
from edge_runtime.errors import KithError
from edge_runtime.expectation.comparison import Comparison
from edge_runtime.expectation.model import Expectation, revisit
from edge_runtime.tasks.anomaly.checks import Checked, Checks
from edge_runtime.tasks.anomaly.displacement import PositionTracker
from edge_runtime.tasks.anomaly.episodes import EpisodeTracker
from edge_runtime.tasks.anomaly.explain import ConcernWriter, Moment
from edge_runtime.tasks.anomaly.features import REASONS
from edge_runtime.tasks.anomaly.habituation import Habituation
from edge_runtime.tasks.anomaly.keys import ConcernKeys
from edge_runtime.tasks.anomaly.result import AnomalyResult
from edge_runtime.tasks.anomaly.saved import Saving
from edge_runtime.tasks.anomaly.scoring import AlarmLatch, SensorScores
from edge_runtime.tasks.anomaly.spec import RELEASE, Spec
from edge_runtime.tasks.anomaly.taught import BACKGROUND, TaughtNormals
from edge_runtime.tasks.base import Judge, Verdicts
from edge_runtime.tasks.results import ACCEPTED, WAS_NORMAL, Concern, Output, Result
from edge_runtime.tasks.state import TaskState
from edge_runtime.teaching.examples import NORMAL, Example, covered
from edge_runtime.times import NEVER, to_datetime

_MOST_NAMED = 3


class Anomaly(Judge):
    """Checks, less what is taught, habitual or settled, give each sensor a score. Scores open and end episodes."""

    def __init__(self, bundle: Bundle, model: Expectation) -> None:
        self._bundle = bundle
        self._model = model
        self._spec = spec = bundle.spec("anomaly", Spec)
        self._checks = checks = Checks(bundle, spec, model)
        self._keys = ConcernKeys(spec, checks, model.sensors)
        self.keys = self._keys.all
        self._taught = TaughtNormals(checks, model)
        self._habituation = Habituation(spec, checks, model.step)
        self._tracker = PositionTracker(checks, model)
        self._episodes = EpisodeTracker(spec, checks, model, self._keys)
        self._explainer = ConcernWriter(spec, checks, model)
        self._names = [model.sensors[index].name for index in checks.sensors.tolist()]
        self._group_starts = np.flatnonzero(np.diff(checks.group, prepend=-1))
        self._scores = SensorScores(spec, checks)
        self._latch = AlarmLatch(len(spec.groups), model.step)
        self._unspoken = np.ones(len(checks.sensors) + len(spec.groups), bool)
        """The columns, and then the groups, whose keys have had no verdict yet. An alert may be open from before."""
        self._first_told: dict[str, int] = {}
        """When each key's first concern was raised."""
        self._last_named: dict[str, tuple[str, ...]] = {}
        self._has_begun = False
        self._saving = Saving(model, checks, self._keys, self._habituation, self._episodes)

    def judge(self, seen: Comparison, verdicts: Verdicts, out: Output) -> None:
        checks = self._checks
        time = seen.steps.time
        checked = checks.run(seen)
        positions = self._tracker.push(seen)
        felt = self._habituation.felt(seen.clock, checked.deviation)
        checks.end_aftermath(time, checked.deviation, felt)
        self._has_begun = True
        if seen.is_repeat:
            return
        judged = (checked.reason == 0)[:, checks.group] & ~np.isnan(seen.steps.value[:, checks.sensors])
        would_alarm = np.logical_or.reduceat(np.abs(felt) >= 1, checks.starts, axis=1)
        excused = self._taught.excuse(time, checked, felt)
        muted = self._episodes.discount(time, felt, judged, positions)
        score = self._scores.of(felt)

        onset = np.full(judged.shape, NEVER)
        known = np.where(judged, score, np.nan)
        for row, episode in self._episodes.follow(time, known, felt, excused, positions, onset):
            moment = Moment(row, seen, checked, positions, felt[row])
            out.concerns.append(concern := self._explainer.concern(episode, moment))
            if concern.active:
                self._last_named[episode.key] = concern.sensors
            self._first_told.setdefault(episode.key, int(time[row]))
        alarmed = onset < NEVER
        unmuted = ~(muted | excused)[:, checks.column] & ~self._episodes.claimed()
        known_features = ~np.isnan(checked.features[:, checks.feature])
        observable = unmuted & known_features & judged[:, checks.column]
        self._habituation.observe(seen.clock, checked.deviation, felt, observable, alarmed)
        verdicts.troubled[:, checks.sensors] |= alarmed | muted | (excused & would_alarm)
        lasting = self._lasting(time, alarmed)
        if self._unspoken.any():
            self._first_verdicts(time, judged & ~lasting, checked.reason, lasting, out)
        results = self._results(time, checked, score, onset, lasting)
        if time[-1] >= out.wanted_from:
            out.results += results

    def end_block(self, following: int) -> None:
        if self._has_begun:
            self._episodes.end_block(self._model.time)
            self._habituation.end_block(self._model.time, following, self._episodes.alarmed())

    def accept(self, sensors: Collection[int], keys: Collection[str] | None, out: Output) -> None:
        if self._has_begun:
            self._episodes.accept(self._columns_of(sensors), keys, self._model.time)
            self._dismiss(sensors, ACCEPTED, out)

    def unusual_in(self, example_id: str) -> list[str]:
        return [self._names[column] for column in self._taught.columns_of.get(example_id, ())]

    def excuse(self, sensors: Collection[int], out: Output) -> None:
        if self._has_begun:
            columns = self._columns_of(sensors)
            self._taught.let_go_on(self._episodes.drop(columns, self._model.time), self._model.time)
            self._dismiss(sensors, WAS_NORMAL, out)

    def _columns_of(self, sensors: Collection[int]) -> set[int]:
        return set(np.flatnonzero(np.isin(self._checks.sensors, list(sensors))).tolist())

    def _dismiss(self, sensors: Collection[int], how: str, out: Output) -> None:
        """Also a concern that is over, but whose alert has yet to clear."""
        names = {self._model.sensors[index].name for index in sensors}
        for key, named in list(self._last_named.items()):
            if key not in self._episodes.open and not names.isdisjoint(named):
                out.concerns.append(Concern(key=key, time=out.now, active=False, dismissed=how))
                del self._last_named[key]

    def save_state(self) -> TaskState:
        return self._saving.save(self.state_version)

    def restore_state(self, state: TaskState) -> None:
        self._saving.restore(state)
        self._first_told = dict.fromkeys(self._episodes.open, -NEVER)
        for key, episode in self._episodes.open.items():
            self._last_named[key] = tuple(self._names[change.column] for change in episode.changes)

    def learn(self, example: Example) -> None:
        if example.label != NORMAL:
            raise KithError(f"the task anomaly can only be taught the label {NORMAL!r}")
        if not len(example.context.readings):
            raise KithError("the interval holds no readings to learn from; choose one that the gateway recorded")
        model = Expectation(self._bundle)
        checks = Checks(self._bundle, self._spec, model)
        shown = []
        leading_up = np.zeros((0, len(checks.kind)), np.float32)
        for seen in revisit(model, example.context, example.start):
            checked = checks.run(seen)
            leading_up = np.concatenate([leading_up, checked.deviation[seen.steps.time < example.start]])[-BACKGROUND:]
            rows = covered(example, seen.steps, model.step) & (checked.reason == 0).any(axis=1)
            shown.append((seen.steps.time[rows], self._taught.vectors(checked)[rows]))
        time, vectors = map(np.concatenate, zip(*shown, strict=True))
        if not len(time):
            raise KithError("nothing was judged in that interval, so there is nothing to learn from it")
        columns = self._columns_in(example) if example.about else self._taught.standing_out(vectors, leading_up)
        self._taught.add(example, time, vectors, columns)

    def forget(self, example_id: str) -> None:
        self._taught.remove(example_id)

    def _columns_in(self, example: Example) -> NDArray[np.bool_]:
        columns = np.isin(self._names, example.about)
        if not columns.any():
            raise KithError(f"the bundle does not watch {example.about[0]!r} for anomalies")
        return columns

    def _lasting(self, time: NDArray[np.int64], alarmed: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """(rows, columns): the sensors that are in an episode."""
        lasting = alarmed.copy()
        for episode in self._episodes.open.values():
            for change in episode.settled:
                lasting[:, change.column] |= True if change.ended is None else time < change.ended
        return lasting

    def _first_verdicts(self, time: NDArray, calm: NDArray, reason: NDArray, lasting: NDArray, out: Output) -> None:
        """Says once that each key's condition is over, as soon as readings show it."""
        calm_groups = (reason == 0) & ~np.logical_or.reduceat(lasting, self._group_starts, axis=1)
        calm = np.concatenate([calm, calm_groups], axis=1) & self._unspoken
        keys = [*self._keys.of_column, *self._keys.of_group]
        for number in np.flatnonzero(calm.any(axis=0)).tolist():
            instant = int(time[calm[:, number].argmax()])
            unused = [key for key in keys[number] if self._first_told.get(key, NEVER) > instant]
            out.concerns += [Concern(key=key, time=instant, active=False) for key in unused]
            self._unspoken[number] = False

    def _results(
        self, time: NDArray[np.int64], checked: Checked, score: NDArray, onset: NDArray, lasting: NDArray
    ) -> list[Result]:
        by_group = np.where(checked.reason == 0, np.maximum.reduceat(score, self._group_starts, axis=1), np.nan)
        by_group = np.maximum(by_group, self._latch.push(time, by_group))
        coverage = (1 - np.isnan(checked.features[:, self._checks.needed_features]).mean(axis=1)).round(2)
        lasting = lasting & (score < RELEASE)
        any_lasting = lasting.any(axis=1).tolist()
        rows = zip(
            time.tolist(),
            np.fmax.reduce(by_group, axis=1).tolist(),
            _main(score, onset),
            coverage.tolist(),
            strict=True,
        )
        results: list[Result] = []
        for row, (instant, top, main, share) in enumerate(rows):
            if top == top:
                names = [self._names[column] for column in main]
                result = AnomalyResult(to_datetime(instant), top, top >= 1, names, coverage=share)
            else:
                result = AnomalyResult(to_datetime(instant), None, None, [], REASONS[checked.reason[row].min()], share)
            if len(self._spec.groups) > 1:
                each = zip(self._spec.groups, by_group[row].tolist(), checked.reason[row].tolist(), strict=True)
                result.groups = {group.name: REASONS[reason] or value for group, value, reason in each}
            if any_lasting[row]:
                result.lasting = [self._names[column] for column in np.flatnonzero(lasting[row]).tolist()]
            results.append(result)
        return results


def _main(score: NDArray, onset: NDArray[np.int64]) -> list[list[int]]:
    """Each row's main contributors: those in alarm, and those that reach half of the highest score.

    The one whose alarm began first leads, as a cause comes before its effects. The others follow by score.
    """
    alarmed = onset < NEVER
    first = alarmed & (onset == onset.min(axis=1, keepdims=True))
    leader = np.arange(score.shape[1]) == np.where(first, score, -1).argmax(axis=1)[:, None]
    rank = np.where(leader & first, np.inf, score)
    order = np.argsort(-rank, axis=1, kind="stable")[:, :_MOST_NAMED]
    top = np.take_along_axis(rank, order, axis=1)
    counts = ((top > 0) & (top >= np.minimum(score.max(axis=1, keepdims=True) / 2, 1))).sum(axis=1)
    return [row[:count] for row, count in zip(order.tolist(), counts.tolist(), strict=True)]
