"""Scores published activities against labels, per event and per minute, beside a baseline."""

from collections.abc import Sequence
from typing import cast

import numpy as np
from numpy.typing import NDArray

from edge_runtime.bundle.bundle import Bundle
from edge_runtime.bundle.manifest import Score
from edge_runtime.data.history import History
from edge_runtime.data.readings import Readings
from edge_runtime.tasks.activity.spec import NAME, Activity, ActivitySpec
from edge_runtime.tasks.results import Result
from edge_runtime.times import HOUR, MINUTE, to_instant
from training.core.job import Job
from training.history.labels import Labels
from training.tasks.activity import baseline
from training.tasks.activity.given_labels import labels_of, renamed
from training.tasks.activity.instants import LONGEST_SILENCE, labelled_grid, silence_at
from training.tasks.activity.selection import discrete_events
from training.tasks.activity.settings import settings_of
from training.terminal import note

_MAX_MINUTES = 200_000
_LEAST_FOR_FOREST = 1000
_CONFIDENCE_BINS = 10


def evaluate(job: Job, bundle: Bundle, results: Sequence[Result], since: int) -> list[Score]:
    labels = labels_of(job, settings_of(bundle.manifest.config))
    if labels is None or not results:
        note("activity: not scored; it needs --labels for this time, and an event in it")
        return []
    return scores_against(labels, job.history, bundle, results, since)


def scores_against(
    labels: Labels, history: History, bundle: Bundle, results: Sequence[Result], since: int
) -> list[Score]:
    spec = bundle.spec(NAME, ActivitySpec)
    by_name = {sensor.name: sensor for sensor in history.sensors}
    events = discrete_events(history.for_sensors([by_name[name] for name in spec.inputs.sensors]))
    if not len(events) or not results:
        return []
    published = cast(Sequence[Activity], results)
    times = np.array([to_instant(result.time) for result in published])
    first = max(since, int(times[0]))
    at_events = events.time[(events.time >= first) & (labels.at(events.time) >= 0)]
    minutes = labelled_grid(labels, first, history.end if spec.inputs.clock else first, MINUTE, _MAX_MINUTES)
    grid_step = max(MINUTE, np.median(np.diff(minutes))) if len(minutes) > 1 else MINUTE
    minutes = minutes[silence_at(events.time, minutes) <= LONGEST_SILENCE]
    instants = np.union1d(at_events, minutes)
    if not len(instants):
        note("activity: not scored; no label covers this time")
        return []

    if spec.inferred:  # the user's "Cooking" is the inferred "cooking"
        spelling = {name.casefold(): name for name in spec.labels}
        respelt = tuple(spelling.get(name.casefold(), name) for name in labels.names)
        labels = Labels(labels.start, labels.end, labels.label, respelt)
    names = tuple(dict.fromkeys([*spec.labels, *labels.names, *(result.label for result in published)]))
    code = {name: index for index, name in enumerate(names)}
    to_code = renamed(labels, names)
    in_force = times.searchsorted(instants, side="right") - 1
    truth = to_code[labels.at(instants)]
    said = np.array([code[result.label] for result in published])[in_force]
    simple, simple_name = _baseline(bundle, spec, events, labels, to_code, instants, since)

    scores = []
    for per, at in (("event", at_events), ("minute", minutes)):
        rows = instants.searchsorted(at)
        for average in ("weighted", "macro") if len(at) else ():
            ours, theirs = (f1(truth[rows], each[rows], average) for each in (said, simple))
            scores.append(Score(f"{average} F1 per {per}", ours, theirs, simple_name, "%", True))
    per = "hour" if len(minutes) else "1,000 events"
    span = len(minutes) * grid_step / HOUR if len(minutes) else len(at_events) / 1000
    ours, theirs, true = (round(float(np.count_nonzero(np.diff(each)) / span), 2) for each in (said, simple, truth))
    confidence = np.array([result.confidence for result in published])[in_force]
    return [
        *scores,
        Score(f"label changes per {per}", ours, theirs, simple_name),
        Score(f"true label changes per {per}", true),
        Score("error of the confidence", calibration_error(confidence, said == truth), unit="points"),
    ]


def f1(truth: NDArray, said: NDArray, average: str) -> float:
    """In percent, over the labels that are in `truth`."""
    from sklearn.metrics import f1_score

    return round(100 * float(f1_score(truth, said, average=average, labels=np.unique(truth), zero_division=0)), 1)


def calibration_error(confidence: NDArray, right: NDArray) -> float:
    """How far, in percentage points, the share of right results is from their confidence, over bins of it."""
    bins = np.minimum(confidence * _CONFIDENCE_BINS, _CONFIDENCE_BINS - 1).astype(int)
    return round(100 * float(np.abs(np.bincount(bins, confidence - right)).sum()) / len(bins), 1)


def _baseline(
    bundle: Bundle,
    spec: ActivitySpec,
    events: Readings,
    labels: Labels,
    to_code: NDArray,
    instants: NDArray,
    since: int,
) -> tuple[NDArray, str]:
    """A forest where the history has labelled time to train one, and else the table that the bundle carries."""
    timezone = bundle.manifest.timezone if spec.inputs.clock else None
    earlier = events.time[(events.time < since) & (labels.at(events.time) >= 0)]
    if spec.inferred or len(earlier) < _LEAST_FOR_FOREST:
        said = baseline.by_table(bundle.arrays[f"{NAME}.habits"], events, instants, timezone)
        return said, baseline.ROOM if spec.inferred else baseline.HABIT
    if timezone:  # it is scored in silence too, so it must have seen some
        step = max(MINUTE, (since - int(earlier[0])) * 4 // len(earlier))
        earlier = np.union1d(earlier, labelled_grid(labels, int(earlier[0]), since, step, _MAX_MINUTES))
    return baseline.by_forest(events, earlier, to_code[labels.at(earlier)], instants, timezone), baseline.FOREST
