"""Puts the report together. Its size does not depend on the length of the history."""

from collections.abc import Sequence
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from edge_runtime.bundle.bundle import Bundle
from edge_runtime.times import spoken, to_instant
from training.core.job import Job
from training.report import words
from training.report.close_ups import CloseUp, CloseUps
from training.report.cost_words import cost_facts
from training.report.drawing import Pen, Picture
from training.report.entry import Entry
from training.report.findings import HistoryFlaw, findings
from training.report.headline import headline
from training.report.health import Health, examine
from training.report.pictures import coverage, neighbours
from training.report.recent import replay_end
from training.report.shell import write_page
from training.scoring.comparison import BundleComparison
from training.scoring.printing import catch_cells, deciding_rows, outcome
from training.scoring.review import review
from training.scoring.verdict import raised_in

_NOTES_LISTED = 30


def write_training_report(path: Path, name: str, bundle: Bundle, job: Job) -> list[HistoryFlaw]:
    evaluation = replay_end(bundle, job)
    return write_report(path, [Entry(name, bundle.digest, evaluation, evaluation.expected)])


def write_report(path: Path, entries: Sequence[Entry], comparison: BundleComparison | None = None) -> list[HistoryFlaw]:
    """The first entry is the subject, and a second is compared with it. Gives what is wrong with the data."""
    subject = entries[0]
    pen = Pen(subject.manifest.timezone)
    health = examine(subject.evaluation.job)
    found = findings(health, pen, None if subject.verdict else subject.manifest)
    pictures = _pictures(entries, health, pen)
    incidents, alerts = _close_ups(entries, pen)
    close_ups = [*incidents, *(row for rows, _ in alerts for row in rows)]
    write_page(
        path,
        "report.html",
        pictures,
        close_ups,
        **_facts(entries, pen),
        entries=entries,
        advice=comparison.sentence(*(entry.name for entry in entries)) if comparison else "",
        deciding=deciding_rows(comparison) if comparison else [],
        conclusion=headline(subject, found),
        findings=found,
        incidents=incidents,
        alerts=alerts,
    )
    return found


def _pictures(entries: Sequence[Entry], health: Health, pen: Pen) -> list[Picture]:
    pictures = [*neighbours.pictures(entries[0].evaluation.bundle), coverage.picture(health, pen)]
    for task in sorted(entries[0].manifest.tasks):
        if find_spec(module := f"training.report.pictures.{task}"):
            having = [(entry.name, entry.evaluation) for entry in entries if task in entry.evaluation.results]
            pictures += import_module(module).pictures(having, pen)
    return [picture for picture in pictures if picture.figures]


def _close_ups(entries: Sequence[Entry], pen: Pen) -> tuple[list[CloseUp], list[tuple[list[CloseUp], int]]]:
    """The subject's incidents. Then for each bundle its alerts, and how many it had in all."""
    incidents: list[CloseUp] = []
    alerts = []
    for entry in entries:
        close_ups = CloseUps(entry, pen)
        raised = entry.verdict.alerts if entry.verdict else raised_in(review(entry.evaluation))
        alerts.append((close_ups.of_alerts(raised), len(raised)))
        if entry is entries[0] and entry.verdict:
            known = entry.verdict.known_incidents
            other = entries[-1]
            theirs = other.verdict.known_incidents if other.verdict and other is not entry else []
            notes = {(each.start, each.end, each.sensors): f"{other.name}: {outcome(each)}" for each in theirs}
            incidents = close_ups.of_incidents(
                known, raised, [notes.get((each.start, each.end, each.sensors), "") for each in known]
            )
    return incidents, alerts


def _facts(entries: Sequence[Entry], pen: Pen) -> dict[str, object]:
    subject = entries[0]
    manifest = subject.manifest
    verdict = subject.verdict
    history = subject.evaluation.job.history
    is_too_short = verdict is not None and verdict.alerts_per_week is None
    costs = [cost_facts(entry.evaluation) for entry in entries]
    notes = [f"{task}: {line}" for task, entry in manifest.tasks.items() for line in entry.notes]
    return {
        "manifest": manifest,
        "step": spoken(manifest.step),
        "readings": f"{len(history.readings):,}",
        "history_span": (pen.minute(history.start), pen.minute(history.end)),
        "scored_from": pen.minute(to_instant(verdict.start)) if verdict else "",
        "shown_from": pen.minute(subject.evaluation.since),
        "cards": [
            words.task_card(task, subject.scores.get(task, ()), manifest, is_too_short)
            for task in sorted(manifest.tasks)
        ],
        "untrained": [task for task in words.QUESTIONS if task not in manifest.tasks],
        "notes": [*(manifest.expectation.notes if manifest.expectation else ()), *notes][:_NOTES_LISTED],
        "fixed_limits": catch_cells(verdict.incidents["fixed limits"]) if verdict and verdict.incidents else None,
        "score_rows": words.score_rows([entry.scores for entry in entries], [entry.manifest for entry in entries]),
        "costs": {name: [each.get(name, "–") for each in costs] for facts in costs for name in facts},
    }
