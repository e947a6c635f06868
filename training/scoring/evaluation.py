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
from edge_runtime.tasks.results import Result
from edge_runtime.times import iso, micros, to_datetime
from training.core.alert_review import AlertLog, PastAlert
from training.core.job import Job
from training.core.replay import replay

_STEP_BY_STEP = ("fill", "forecast")
_STEPS_SCORED_IN_FULL = 5000
_KEPT_BYTES = 32 * 2**20
"""Of one task's results as JSON. Past it, those of `_STEP_BY_STEP` are scored on an even sample."""


@dataclass(frozen=True)
class Evaluation:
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


class _Sample:
    """Keeps every result, until they grow too large; then every second, every fourth, and so on."""

    def __init__(self) -> None:
        self.results: list[Result] = []
        self._seen, self._stride, self._largest = 0, 1, 1

    def add(self, result: Result) -> None:
        if self._seen % self._stride == 0:
            self.results.append(result)
            if len(self.results) % 64 == 1 and result.task in _STEP_BY_STEP:
                self._largest = max(self._largest, len(msgspec.json.encode(result)))
                if self._largest > 1000 and len(self.results) * self._largest > _KEPT_BYTES:
                    self.results, self._stride = self.results[::2], 2 * self._stride
        self._seen += 1


def unseen_from(bundle: Bundle, job: Job) -> int:
    """The first instant of the history that is later than the bundle's training."""
    trained_on, history = bundle.manifest.trained_on, job.history
    if trained_on is None or history.start > trained_on[1] or history.end < trained_on[0]:
        return history.start
    if history.end <= trained_on[1]:
        raise KithError(
            f"the bundle was trained on this time (up to {iso(trained_on[1])}), so its scores would flatter it; "
            "give later history, or use --folds 3 to train and score it in turn"
        )
    return trained_on[1] + 1


def evaluate(bundle: Bundle, job: Job, since: int, warming: int = 0) -> Evaluation:
    """`warming` is the time to replay before `since`, where that should be more than the bundle looks back."""
    history = job.history.for_sensors(bundle.manifest.sensors)
    job = replace(job, history=history, step=bundle.manifest.step)
    first, log = to_datetime(since), AlertLog(AlertPolicy(bundle.digest))
    samples: dict[str, _Sample] = defaultdict(_Sample)
    is_long = history.end - since > _STEPS_SCORED_IN_FULL * micros(bundle.manifest.step)
    sampled = is_long and not any(rule.task in _STEP_BY_STEP for rule in bundle.manifest.alerts.rules)
    replayed = history.read(
        max(history.start, since - max(warming, micros(bundle.lookback))), history.end, history.sensors
    )
    for out in replay(bundle, replayed, sampled=sampled):
        log.take(out.concerns, out.now, out.contacts)
        for result in out.results:
            if result.time >= first:
                samples[result.task].add(result)
    results = {task: samples[task].results for task in bundle.manifest.tasks}
    scores = {
        task: import_module(f"training.tasks.{task}.evaluate").evaluate(job, bundle, given, since)
        for task, given in results.items()
    }
    alerts = [past for past in log.alerts if past.opened >= since]
    already_open = [past for past in log.alerts if past.opened < since <= past.cleared]
    return Evaluation(bundle, job, since, results, scores, alerts, already_open, replayed)
