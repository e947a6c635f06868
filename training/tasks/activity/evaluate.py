"""Scores published activities against labels, per event and per minute, beside a baseline."""

from collections.abc import Sequence
from typing import cast

import numpy as np
from numpy.typing import NDArray

from edge_runtime.bundle.bundle import Bundle
from edge_runtime.bundle.manifest import Score
from edge_runtime.data.readings import Readings
from edge_runtime.tasks.activity.spec import NAME, Activity, Spec
from edge_runtime.tasks.results import Result
from edge_runtime.times import HOUR, MINUTE, to_instant
from training.core.job import Job
from training.history.labels import Labels
from training.tasks.activity import baseline
from training.tasks.activity.examples import LONGEST_SILENCE, labelled_grid, silence_at
from training.tasks.activity.selection import paced_events
from training.tasks.activity.settings import settings_of
from training.tasks.activity.truth import labels_of, renamed
from training.terminal import note

_MAX_MINUTES = 200_000
_LEAST_FOR_FOREST = 1000
_CONFIDENCE_BINS = 10


def evaluate(job: Job, bundle: Bundle, results: Sequence[Result], since: int) -> list[Score]:
    spec, labels = bundle.spec(NAME, Spec), labels_of(job, settings_of(bundle.manifest.config))
    if labels is None or not results:
        note("activity: not scored; it needs --labels for this time, and an event in it")
        return []
    by_name = {sensor.name: sensor for sensor in job.history.sensors}
    events = paced_events(job.history.for_sensors([by_name[name] for name in spec.inputs.sensors]))
    if not len(events):
        return []
    given = cast(Sequence[Activity], results)
    times = np.array([to_instant(result.time) for result in given])
    first = max(since, int(times[0]))
    at_events = events.time[(events.time >= first) & (labels.at(events.time) >= 0)]
    minutes = labelled_grid(labels, first, job.history.end if spec.inputs.clock else first, MINUTE, _MAX_MINUTES)
    grid_step = max(MINUTE, np.median(np.diff(minutes))) if len(minutes) > 1 else MINUTE
    minutes = minutes[silence_at(events.time, minutes) <= LONGEST_SILENCE]
    instants = np.union1d(at_events, minutes)
    if not len(instants):
        note("activity: not scored; no label covers this time")
        return []

    names = tuple(dict.fromkeys([*spec.labels, *labels.names, *(result.label for result in given)]))
    code, to_code = {name: index for index, name in enumerate(names)}, renamed(labels, names)
    in_force = times.searchsorted(instants, side="right") - 1
    truth, said = to_code[labels.at(instants)], np.array([code[result.label] for result in given])[in_force]
    simple, simple_name = _baseline(bundle, spec, events, labels, to_code, instants, since)

    def f1_scores(per: str, at: NDArray) -> list[Score]:
        rows = instants.searchsorted(at)
        pairs = zip(("weighted", "macro"), f1(truth[rows], said[rows]), f1(truth[rows], simple[rows]), strict=True)
        return [Score(f"{kind} F1 per {per}", ours, theirs, simple_name, "%", True) for kind, ours, theirs in pairs]

    scores = [each for per, at in (("event", at_events), ("minute", minutes)) if len(at) for each in f1_scores(per, at)]
    per, span = ("hour", len(minutes) * grid_step / HOUR) if len(minutes) else ("1,000 events", len(at_events) / 1000)
    ours, theirs, true = (round(float(np.count_nonzero(np.diff(each)) / span), 2) for each in (said, simple, truth))
    confidence = np.array([result.confidence for result in given])[in_force]
    return [
        *scores,
        Score(f"label changes per {per}", ours, theirs, simple_name),
        Score(f"true label changes per {per}", true),
        Score("error of the confidence", calibration_error(confidence, said == truth), unit="points"),
    ]


def f1(truth: NDArray, said: NDArray) -> tuple[float, float]:
    """Weighted and macro, in percent, over the labels that are in `truth`."""
    size = max(truth.max(), said.max()) + 1
    true, given, right = (np.bincount(each, minlength=size) for each in (truth, said, truth[truth == said]))
    each = 200 * right[true > 0] / (true + given)[true > 0]
    return round(float(np.average(each, weights=true[true > 0])), 1), round(float(each.mean()), 1)


def calibration_error(confidence: NDArray, right: NDArray) -> float:
    """How far, in percentage points, the share of right results is from their confidence, over bins of it."""
    bins = np.minimum(confidence * _CONFIDENCE_BINS, _CONFIDENCE_BINS - 1).astype(int)
    return round(100 * float(np.abs(np.bincount(bins, confidence - right)).sum()) / len(bins), 1)


def _baseline(
    bundle: Bundle, spec: Spec, events: Readings, labels: Labels, to_code: NDArray, instants: NDArray, since: int
) -> tuple[NDArray, str]:
    """A forest where the history has labelled time to train one, and else the table that the bundle carries."""
    timezone = bundle.manifest.timezone if spec.inputs.clock else None
    earlier = events.time[(events.time < since) & (labels.at(events.time) >= 0)]
    if len(earlier) < _LEAST_FOR_FOREST:
        return baseline.by_habit(bundle.arrays[f"{NAME}.habits"], events, instants, timezone), baseline.HABIT
    if timezone:  # it is scored in silence too, so it must have seen some
        step = max(MINUTE, (since - int(earlier[0])) * 4 // len(earlier))
        earlier = np.union1d(earlier, labelled_grid(labels, int(earlier[0]), since, step, _MAX_MINUTES))
    return baseline.by_forest(events, earlier, to_code[labels.at(earlier)], instants, timezone), baseline.FOREST
