from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from edge_runtime.command_line import EXISTING_FILE, NEW_FILE, set_option
from edge_runtime.errors import KithError
from training.cli.options import bundle_argument, config_option, histories_argument, labels_option

if TYPE_CHECKING:
    from edge_runtime.bundle.bundle import Bundle
    from training.core.job import Job
    from training.scoring.evaluation import Evaluation
    from training.scoring.verdict import Verdict


@click.command("evaluate")
@bundle_argument
@histories_argument
@labels_option
@click.option("--incidents", type=EXISTING_FILE, help="Known incidents as start,end, to see which alerts catch them.")
@click.option("--folds", type=click.IntRange(1, 20), help="Train the bundle's settings again, by forward chaining.")
@click.option("--against", type=EXISTING_FILE, metavar="BUNDLE", help="Score this one too, on the same time.")
@click.option("--report", type=NEW_FILE, metavar="FILE.html", help="Also write verdicts and pictures as one web page.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead of tables.")
@config_option
@set_option
def command(
    bundle_path: Path,
    histories: tuple[Path, ...],
    labels: Path | None,
    incidents: Path | None,
    folds: int | None,
    against: Path | None,
    report: Path | None,
    as_json: bool,
    configs: tuple[Path, ...],
    overrides: tuple[str, ...],
) -> None:
    """Score a bundle beside baselines, and list the alerts that it would have raised.

    Only the time after its training history is scored.
    """
    import msgspec

    from edge_runtime.bundle.bundle import Bundle
    from training.core.loading import load_job, site_of
    from training.history.label_files import read_intervals
    from training.outputs import REPORT, check_output
    from training.scoring.evaluation import unseen_from
    from training.terminal import note

    paths = [bundle_path, *filter(None, [against])]
    if report:
        check_output(report, REPORT, [*paths, *histories, *configs, *filter(None, [labels, incidents])])
    bundles = [Bundle.read(path) for path in paths]
    jobs = [load_job(site_of(bundle, configs, overrides), histories, labels, bundle) for bundle in bundles]
    known = [(row.start, row.end) for row in read_intervals(incidents, jobs[0].site, ())] if incidents else None
    if folds and len({frozenset(sensor.name for sensor in job.history.sensors) for job in jobs}) > 1:
        raise KithError(f"{against} has other sensors, so its folds would fall elsewhere; compare on later history")
    since = 0 if folds else max(map(unseen_from, bundles, jobs))
    if any(job.history.end < since for job in jobs):
        raise KithError(f"{against} and {bundle_path} share no time that is new to both; give later history")
    outcomes = [_score(bundle, job, folds, since, known) for bundle, job in zip(bundles, jobs, strict=True)]

    verdicts = [verdict for _, verdict in outcomes]
    if known and (outside := len(known) - verdicts[0].incidents["this bundle"].incidents):
        note(f"{incidents}: {outside} of {len(known)} incidents are outside the time scored, and are not counted")
    if as_json:
        compared = {"against": verdicts[1]} if against else {}
        click.echo(msgspec.json.encode(msgspec.structs.asdict(verdicts[0]) | compared))
    else:
        headings = [f"{path}: " if against else "" for path in paths]
        click.echo("\n\n".join(head + each.as_text() for head, each in zip(headings, verdicts, strict=True)))
    if report:
        from training.report.page import Entry, write_report

        names = [path.name if len({each.name for each in paths}) == len(paths) else str(path) for path in paths]
        write_report(report, [Entry(name, *outcome) for name, outcome in zip(names, outcomes, strict=True)])
        click.echo(f"wrote {report}", err=True)


def _score(
    bundle: Bundle, job: Job, folds: int | None, since: int, incidents: list[tuple[int, int]] | None
) -> tuple[Evaluation, Verdict]:
    """The last evaluation, and the verdict on them all. Earlier folds' results are not kept."""
    from training.scoring.evaluation import evaluate
    from training.scoring.folds import forward_chain
    from training.scoring.verdict import verdict_of

    last: list[Evaluation] = []

    def evaluations() -> Iterator[Evaluation]:
        for evaluation in forward_chain(bundle, job, folds) if folds else [evaluate(bundle, job, since)]:
            last[:] = [evaluation]
            yield evaluation

    verdict = verdict_of(evaluations(), incidents)
    return last[0], verdict
