from pathlib import Path

import click

from edge_runtime.command_line import EXISTING_FILE, set_option
from training.cli.options import bundle_argument, config_option, histories_argument, labels_option


@click.command("evaluate")
@bundle_argument
@histories_argument
@labels_option
@click.option("--incidents", type=EXISTING_FILE, help="Known incidents as start,end, to see which alerts catch them.")
@click.option("--folds", type=click.IntRange(1, 20), help="Train the bundle's settings again, by forward chaining.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead of tables.")
@config_option
@set_option
def command(
    bundle_path: Path,
    histories: tuple[Path, ...],
    labels: Path | None,
    incidents: Path | None,
    folds: int | None,
    as_json: bool,
    configs: tuple[Path, ...],
    overrides: tuple[str, ...],
) -> None:
    """Score a bundle beside baselines, and list the alerts that it would have raised.

    Only the time after its training history is scored.
    """
    import msgspec

    from edge_runtime.bundle import Bundle
    from training.evaluation import evaluate, forward_chain, unseen_from
    from training.history.labels import read_intervals
    from training.loading import load_job, site_of
    from training.verdict import verdict_of

    bundle = Bundle.read(bundle_path)
    job = load_job(site_of(bundle, configs, overrides), histories, labels, bundle)
    known = [(row.start, row.end) for row in read_intervals(incidents, job.site, ())] if incidents else None
    evaluations = forward_chain(bundle, job, folds) if folds else [evaluate(bundle, job, unseen_from(bundle, job))]
    verdict = verdict_of(evaluations, known)
    click.echo(msgspec.json.encode(verdict) if as_json else verdict.as_text())
