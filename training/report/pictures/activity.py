"""True against recognised activities: over time, and as a confusion matrix."""

from collections.abc import Iterator
from itertools import groupby
from typing import cast

import numpy as np

from edge_runtime.tasks.activity.spec import Activity
from edge_runtime.times import DAY, to_instant
from training.core.holes import holes_in, outside
from training.history.labels import Labels
from training.report.drawing import Figure, Pen, Picture, bar_marker, named_axis, plain
from training.report.pictures import Compared
from training.scoring.evaluation import Evaluation
from training.tasks.activity.given_labels import labels_of
from training.tasks.activity.settings import settings_of

Spell = tuple[int, int, str]
_SHOWN = 3 * DAY
_MOST_SPELLS = 1500
_MOST_CLASSES = 40


def pictures(compared: Compared, pen: Pen) -> Iterator[Picture]:
    subject = compared[0][1]
    if not subject.results["activity"]:
        return
    labels = labels_of(subject.job, settings_of(subject.bundle.manifest.config))
    end = subject.job.history.end
    if labels and len(labels.end) and labels.end[-1] > subject.since:
        end = min(end, int(labels.end[-1]))
    lanes = {"Labelled": labels.spans()} if labels else {}
    for position, (name, evaluation) in enumerate(compared, 1):
        lanes["Recognised" if len(compared) == 1 else f"{position}. {name}"] = _spells(evaluation)
    start = max(subject.since, end - _SHOWN)
    lanes = {lane: [spell for spell in spells if spell[1] > start and spell[0] < end] for lane, spells in lanes.items()}
    start = max([start, *(spells[-_MOST_SPELLS][0] for spells in lanes.values() if len(spells) > _MOST_SPELLS)])
    caption = "The last days: what the labels say, and what was recognised."
    if not labels:
        caption = "What was recognised on the last days. There were no labels to hold it against."
    yield Picture("Activities", caption, [_timeline(lanes, start, end, pen)])
    trained_on = subject.bundle.manifest.trained_on
    was_trained_on = trained_on is not None and trained_on[0] <= subject.since <= trained_on[1]
    if labels and not was_trained_on:
        figures = [each for name, one in compared for each in _confusion(name * (len(compared) > 1), one, labels)]
        caption = "Each row is a true activity: the percentage of the results during it that named each column."
        yield Picture("Which activities are confused", caption, figures)


def _spells(evaluation: Evaluation) -> list[Spell]:
    results = cast(list[Activity], evaluation.results["activity"])
    starts = [(to_instant(next(run).time), label) for label, run in groupby(results, lambda result: result.label)]
    ends = [*(start for start, _ in starts[1:]), evaluation.job.history.end]
    holes = holes_in(evaluation.job.history, evaluation.job.step)
    return [
        (first, last, label)
        for (start, label), end in zip(starts, ends, strict=False)
        for first, last in outside((start, end), holes)
    ]


def _timeline(lanes: dict[str, list[Spell]], start: int, end: int, pen: Pen) -> Figure:
    spells = [
        (label, lane, max(first, start), min(last, end))
        for lane, found in enumerate(lanes.values())
        for first, last, label in found
        if last > start
    ]
    bars = []
    for number, (label, run) in enumerate(groupby(sorted(spells), lambda spell: spell[0])):
        _, lane, first, last = zip(*run, strict=True)
        placed = {"y": lane, "base": pen.times(first), "x": (np.subtract(last, first) // 1000).tolist()}
        named = {"name": plain(label), "hovertext": plain(label), "hoverinfo": "text"}
        bars.append({"type": "bar", "orientation": "h", "width": 0.8, "marker": bar_marker(number), **placed, **named})
    shown = {"type": "date", "range": pen.times([start, end])}
    axes = {"xaxis": shown, "yaxis": named_axis(lanes, range=[len(lanes) - 0.5, -0.5])}
    return Figure("", bars, {"barmode": "overlay", "height": 130 + 44 * len(lanes) + 6 * len(bars), **axes})


def _confusion(name: str, evaluation: Evaluation, labels: Labels) -> Iterator[Figure]:
    results = cast(list[Activity], evaluation.results["activity"])
    truth = labels.at(np.array([to_instant(result.time) for result in results], np.int64))
    names = list(dict.fromkeys([*labels.names, *(result.label for result in results)]))
    code = {label: position for position, label in enumerate(names)}
    counts = np.zeros((len(names), len(names)), int)
    np.add.at(counts, (truth[truth >= 0], np.array([code[result.label] for result in results], int)[truth >= 0]), 1)
    met = counts.sum(0) + counts.sum(1)
    kept = [each for each in np.argsort(-met, kind="stable")[:_MOST_CLASSES].tolist() if met[each]]
    if not kept:
        return
    shares = np.rint(100 * counts / np.maximum(counts.sum(1, keepdims=True), 1)).astype(int)[np.ix_(kept, kept)]
    heatmap = {
        "type": "heatmap",
        "z": shares.tolist(),
        "text": np.where(shares > 0, shares.astype(str), "").tolist(),
        "texttemplate": "%{text}",
        "textfont": {"size": 12, "color": "#171b22"},
        "customdata": counts[np.ix_(kept, kept)].tolist(),
        "hovertemplate": "%{customdata} results<extra></extra>",
        "colorscale": [[0, "#eef2f4"], [1, "#4dbdb6"]],
        "zmin": 0,
        "zmax": 100,
        "showscale": False,
        "xgap": 2,
        "ygap": 2,
    }
    shown = [names[each] for each in kept]
    axes = {
        "xaxis": named_axis(shown, title={"text": "Recognised"}, autotickangles=[0, 90]),
        "yaxis": named_axis(shown, autorange="reversed"),
    }
    yield Figure(name, [heatmap], {"height": 120 + 32 * len(shown), **axes})
