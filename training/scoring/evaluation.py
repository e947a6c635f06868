"""Scores a bundle by replaying it on time that it was not trained on."""

from collections import defaultdict
from dataclasses import dataclass, replace
from importlib import import_module

import msgspec

from edge_runtime.alerts.policy import AlertPolicy
from edge_runtime.bundle.bundle import Bundle
from edge_runtime.bundle.manifest import Score
from edge_runtime.data.history import History
from edge_runtime.errors import KithError
from edge_runtime.expectation.comparison import Expected
from edge_runtime.tasks.results import Result
from edge_runtime.times import DAY, iso, micros, to_datetime
from training.core.alert_review import AlertLog, PastAlert
from training.core.job import Job
from training.core.replay import replay

_STEP_BY_STEP = ("fill", "forecast")
_LEAST_WARMING_STEPS = 288
"""So that an alert which was open before the time scored does not pass for a new one."""
_STEPS_SCORED_IN_FULL = 5000
_KEPT_BYTES = 32 * 2**20
"""Of one task's results as JSON. Past it, those of `_STEP_BY_STEP` are scored on an even sample."""


@dataclass(frozen=True)
class Evaluation:
    """What a bundle gave when a history was replayed through it."""

    bundle: Bundle
    job: Job
    since: int
    """The first instant scored. The history before it only warms the engine."""
    results: dict[str, list[Result]]
    scores: dict[str, list[Score]]
    alerts: list[PastAlert]
    """Those that opened from `since` on."""
    already_open: list[PastAlert]
    replayed: History
    """The time scored, and the time before it that warmed the engine."""
    expected: list[Expected]
    """What each sensor should have read, if that was asked for."""


class _Sample:
    """Keeps every result, until they grow too large; then every second, every fourth, and so on."""

    def __init__(self) -> None:
        self.results: list[Result] = []
        self._seen = 0
        self._stride = 1
        self._largest = 1

    def add(self, result: Result) -> None:
        if self._seen % self._stride == 0:
            self.results.append(result)
            if len(self.results) % 64 == 1 and result.task in _STEP_BY_STEP:
                self._largest = max(self._largest, len(msgspec.json.encode(result)))
                if self._largest > 1000 and len(self.results) * self._largest > _KEPT_BYTES:
                    self.results = self.results[::2]
                    self._stride *= 2
        self._seen += 1


def unseen_from(bundle: Bundle, job: Job) -> int:
    """The first instant of the history that is later than the bundle's training."""
    trained_on = bundle.manifest.trained_on
    history = job.history
    if trained_on is None or history.start > trained_on[1] or history.end < trained_on[0]:
        return history.start
    if history.end <= trained_on[1]:
        raise KithError(
            f"the bundle was trained on this time (up to {iso(trained_on[1])}), so its scores would flatter it; "
            "give later history, or use --folds 3 to train and score it in turn"
        )
    return trained_on[1] + 1


def evaluate(
    bundle: Bundle, job: Job, since: int, warming: int = 0, keeps_expected: bool = False, scored: bool = True
) -> Evaluation:
    """`warming` is the time to replay before `since`, where that should be more than the bundle looks back.

    Without `scored` it gives only the alerts.
    """
    history = job.history.for_sensors(bundle.manifest.sensors)
    job = replace(job, history=history, step=bundle.manifest.step)
    first = to_datetime(since)
    log = AlertLog(AlertPolicy.of(bundle))
    samples: dict[str, _Sample] = defaultdict(_Sample)
    is_long = history.end - since > _STEPS_SCORED_IN_FULL * micros(bundle.manifest.step)
    sampled = is_long and not any(rule.task in _STEP_BY_STEP for rule in bundle.manifest.alerts.rules)
    warming = max(warming, micros(bundle.lookback), min(DAY, _LEAST_WARMING_STEPS * micros(bundle.manifest.step)))
    replayed = history.read(max(history.start, since - warming), history.end, history.sensors)
    expected = []
    for out in replay(bundle, replayed, sampled=sampled, keeps_expected=keeps_expected):
        expected += out.expected
        log.take(out.concerns, out.now, out.contacts)
        for result in out.results if scored else ():
            if result.time >= first:
                samples[result.task].add(result)
    results = {task: samples[task].results for task in bundle.manifest.tasks if scored}
    scores = {
        task: import_module(f"training.tasks.{task}.evaluate").evaluate(job, bundle, given, since)
        for task, given in results.items()
    }
    alerts = [past for past in log.alerts if past.opened >= since]
    already_open = [past for past in log.alerts if past.opened < since <= past.cleared]
    return Evaluation(bundle, job, since, results, scores, alerts, already_open, replayed, expected)
