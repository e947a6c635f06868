"""The report's verdicts and tables, in plain words."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from edge_runtime.bundle.bundle import Bundle
from edge_runtime.bundle.manifest import Score
from edge_runtime.data.history import History
from edge_runtime.data.packing import pack_readings
from edge_runtime.times import DAY, SECOND, WEEK, spoken
from training.describe import task_bytes
from training.report.cost import Cost

QUESTIONS = {
    "anomaly": "Is something unusual happening?",
    "faults": "Is a sensor lying?",
    "fill": "What would a silent sensor read?",
    "forecast": "What comes next?",
    "activity": "What are people doing?",
    "care": "Is all well with someone who lives alone?",
}
_LEVEL = 0.02
"""Figures within this share of each other count as the same."""
_SAMPLED_READINGS = 5000


@dataclass(frozen=True)
class Card:
    title: str
    question: str
    figure: str
    unit: str
    lines: list[str]
    word: str = ""
    tone: str = ""


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def figure(value: float | None, unit: str) -> str:
    return "" if value is None else f"{number(value)}{'' if unit == '%' else ' '}{unit}".rstrip()


def task_card(task: str, scores: Sequence[Score], budget: float) -> Card:
    question = QUESTIONS.get(task, "")
    if not scores:
        why = "It needs labels for this time." if task == "activity" else "There was too little to score it on."
        return Card(task, question, "–", "", [why], "not scored")
    score = next((each for each in scores if each.baseline is not None), scores[0])
    lines, word, tone = [score.name], "", ""
    if score.baseline is not None:
        lines.append(f"Baseline ({score.baseline_name}): {figure(score.baseline, score.unit)}")
        word, tone = _beside(score, score.baseline)
    if score.name == "alerts per week":  # a detector that never alerts would beat every baseline
        word, tone = ("within the budget", "good") if score.value <= budget else ("over the budget", "warning")
    return Card(task, question, number(score.value), score.unit, lines, word, tone)


def alerts_card(sources: Sequence[str], span: int, budget: float, trained_on_it: bool) -> Card:
    counts = ", ".join(f"{count} {source}" for source, count in Counter(sources).most_common())
    lines = [f"{len(sources) or 'None'} in the {spoken(span / SECOND)} replayed{f': {counts}' if counts else ''}"]
    lines.append(f"The budget for false ones is {number(budget)} a week.")
    if trained_on_it:
        lines.append("It was trained on that time, so expect more.")
    if span < 0.99 * DAY:
        return Card("alerts", "How many a week?", "–", "", lines, "too short to tell")
    return Card("alerts", "How many a week?", number(len(sources) * WEEK / span), "a week", lines)


def score_rows(scores: Sequence[dict[str, list[Score]]]) -> list[dict[str, object]]:
    """A row for each measure that any of the bundles has, with the best figure marked."""
    by_measure: dict[tuple[str, str], list[Score | None]] = {}
    for position, of_bundle in enumerate(scores):
        for task, found in of_bundle.items():
            for score in found:
                by_measure.setdefault((task, score.name), [None] * len(scores))[position] = score
    rows: list[dict[str, object]] = []
    for (task, name), same in sorted(by_measure.items(), key=lambda item: item[0][0]):
        given = [score for score in same if score]
        best = [False] * len(same)
        if len(given) == 2 and given[0].baseline is not None and _beside(given[0], given[1].value)[1]:
            first_wins = _beside(given[0], given[1].value)[1] == "good"
            best = [first_wins, not first_wins]
        cells = [figure(score.value, score.unit) if score else "–" for score in same]
        baseline = figure(given[0].baseline, given[0].unit)
        rows.append(
            {"task": task, "name": name, "cells": list(zip(cells, best, strict=True))}
            | {"baseline": baseline, "baseline_name": given[0].baseline_name}
        )
    return rows


def cost_facts(bundle: Bundle, history: History, cost: Cost | None) -> dict[str, str]:
    manifest = bundle.manifest
    facts = {"Bundle file": _size(len(bundle.to_bytes()))}
    facts |= {f"Model for {task}, unpacked": _size(task_bytes(bundle, task)) for task in manifest.tasks}
    if cost:
        spent = cost.load * 3600
        facts["Processor time, on this machine"] = f"{number(spent)} s an hour, {100 * cost.load:.2g}% of a core"
    if cost and cost.memory:
        facts["Memory, with Python and onnxruntime"] = _size(cost.memory)
    if len(history.readings) and history.end > history.start:
        a_day, sample = (
            len(history.readings) * DAY / (history.end - history.start),
            history.readings[-_SAMPLED_READINGS:],
        )
        facts["Readings a day"] = number(a_day)
        facts["Recording a day, at least"] = _size(a_day * len(pack_readings(sample)) / len(sample))
    facts["Recording replayed at a restart"] = spoken(bundle.lookback) if bundle.lookback else "none"
    return facts


def _beside(score: Score, other: float) -> tuple[str, str]:
    if abs(score.value - other) <= _LEVEL * abs(other):
        return "level with its baseline", ""
    is_better = (score.value > other) == score.higher_is_better
    return ("beats its baseline", "good") if is_better else ("worse than its baseline", "warning")


def _size(count: float) -> str:
    return f"{count / 2**20:,.1f} MiB" if count >= 2**20 else f"{max(1, count / 1024):,.0f} KiB"
