"""Puts the report together. Its size does not depend on the length of the history."""

import base64
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import jinja2
import msgspec

from edge_runtime import __version__
from edge_runtime.bundle.bundle import Bundle
from edge_runtime.files import replacing
from edge_runtime.times import NEVER, SECOND, micros, spoken, to_instant
from training.core.job import Job
from training.report import ASSETS, plotly_js, words
from training.report.cost import TIMED_STEPS, WARM_STEPS, measure
from training.report.drawing import Pen, Picture
from training.report.health import examine, findings
from training.report.pictures import coverage, neighbours
from training.report.recent import replay_end, tail
from training.scoring.evaluation import Evaluation
from training.scoring.verdict import Verdict

_ALERTS_LISTED = 200
_NOTES_LISTED = 30


@dataclass(frozen=True)
class Entry:
    """One bundle of the report."""

    name: str
    evaluation: Evaluation
    """What the pictures show. Of several folds, the last."""
    verdict: Verdict | None = None
    """None for a bundle that was trained on this history."""


def write_training_report(path: Path, name: str, bundle: Bundle, job: Job) -> None:
    write_report(path, [Entry(name, replay_end(bundle, job))])


def write_report(path: Path, entries: Sequence[Entry], advice: str = "") -> None:
    """The first entry is the subject, and a second is compared with it. `advice` says which to deploy."""
    pen = Pen(entries[0].evaluation.bundle.manifest.timezone)
    facts, pictures = _subject(entries, pen)
    scripts = [file.read_text("utf-8") for file in (plotly_js(), ASSETS / "plots.js", ASSETS / "report.js")]
    # In a script element, only `<` can end the data.
    figures = msgspec.json.encode([picture.figures for picture in pictures]).decode().replace("<", "\\u003c")
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(ASSETS), autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    page = templates.get_template("report.html").render(
        **facts,
        entries=entries,
        advice=advice,
        pictures=pictures,
        figures=figures,
        scripts=scripts,
        hashes=[base64.b64encode(hashlib.sha256(script.encode()).digest()).decode() for script in scripts],
        version=__version__,
    )
    with replacing(path) as file:
        file.write(page.encode())


def _subject(entries: Sequence[Entry], pen: Pen) -> tuple[dict[str, object], list[Picture]]:
    evaluation, verdict = entries[0].evaluation, entries[0].verdict
    manifest, history = evaluation.bundle.manifest, evaluation.job.history
    budget = manifest.alerts.false_alarms_per_week
    scored_from = to_instant(verdict.start) if verdict else evaluation.since
    health = examine(history)
    pictures = [*neighbours.pictures(evaluation.bundle), coverage.picture(health, pen)]
    for task in sorted(manifest.tasks):
        if find_spec(module := f"training.report.pictures.{task}"):
            having = [(entry.name, entry.evaluation) for entry in entries if task in entry.evaluation.results]
            pictures += import_module(module).pictures(having, pen)
    scores = [entry.verdict.scores if entry.verdict else entry.evaluation.scores for entry in entries]
    sources = [each.source for each in verdict.alerts] if verdict else [each.alert.source for each in evaluation.alerts]
    cards = [words.task_card(task, scores[0].get(task, ()), budget) for task in sorted(manifest.tasks)]
    costs = [_costs(entry.evaluation) for entry in entries]
    notes = [f"{task}: {line}" for task, entry in manifest.tasks.items() for line in entry.notes]
    return {
        "manifest": manifest,
        "step": spoken(manifest.step),
        "readings": f"{len(history.readings):,}",
        "history_span": (pen.minute(history.start), pen.minute(history.end)),
        "scored_from": pen.minute(scored_from),
        "shown_from": pen.minute(evaluation.since),
        "cards": [*cards, words.alerts_card(sources, history.end - scored_from, budget, verdict is None)],
        "untrained": [task for task in words.QUESTIONS if task not in manifest.tasks],
        "findings": list(findings(health, pen, verdict is None)),
        "notes": notes[:_NOTES_LISTED],
        "score_rows": words.score_rows(scores),
        "alerts": [_alert_rows(entry.evaluation, pen) for entry in entries],
        "costs": {name: [each.get(name, "–") for each in costs] for facts in costs for name in facts},
        "number": words.number,
    }, [picture for picture in pictures if picture.figures]


def _costs(evaluation: Evaluation) -> dict[str, str]:
    bundle, history = evaluation.bundle, evaluation.job.history
    steps = WARM_STEPS + TIMED_STEPS
    # A site with only events may well end on a quiet night, so it is timed over some readings at least.
    start = min(history.end - steps * micros(bundle.manifest.step), int(history.readings.time[-200:][0]))
    return words.cost_facts(bundle, history, measure(bundle, tail(history, start)))


def _alert_rows(evaluation: Evaluation, pen: Pen) -> list[tuple[str, str, str, str, str]]:
    return [
        (
            pen.minute(past.opened),
            "to the end" if past.cleared == NEVER else spoken((past.cleared - past.opened) / SECOND),
            past.alert.source,
            past.alert.severity,
            past.alert.message,
        )
        for past in evaluation.alerts[-_ALERTS_LISTED:]
    ]
