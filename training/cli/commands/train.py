import os
import sys
from collections import Counter
from pathlib import Path

import click

from edge_runtime.command_line import EXISTING_FILE, set_option
from edge_runtime.errors import KithError
from training.cli.options import checked_tasks, config_option, fleet_options, labels_option, tasks_option


@click.command("train")
@click.argument("histories", metavar="[HISTORY...]", type=EXISTING_FILE, nargs=-1)
@config_option
@tasks_option
@labels_option
@set_option
@click.option("-o", "--output", required=True, metavar="BUNDLE", help="The .kith file to write; a folder for a fleet.")
@click.option("--report/--no-report", default=True, help="Write NAME.report.html beside the bundle. Default: yes.")
@fleet_options
@click.option("--force", is_flag=True, help="Fleet: train also the sites that have not changed.")
def command(
    histories: tuple[Path, ...],
    configs: tuple[Path, ...],
    tasks: tuple[str, ...],
    labels: Path | None,
    overrides: tuple[str, ...],
    output: str,
    report: bool,
    jobs: int | None,
    scheduler: str | None,
    force: bool,
) -> None:
    """Train on a site's history, and write a checked bundle.

    For a fleet, repeat --config and make -o a folder. Each config is a site that names its own history. They train
    in parallel, and unchanged ones are skipped. Exits 1 if any failed.
    """
    checked_tasks(tasks)
    if not (len(configs) > 1 or scheduler or jobs or output.endswith(("/", os.sep)) or Path(output).is_dir()):
        from training.config.site import Site
        from training.fleet.train_site import train_site

        bundle = train_site(Site.load(configs, overrides), histories, labels, tasks, Path(output), report)
        sys.exit(1 if bundle.manifest.failed.keys() & set(tasks) else 0)
    if histories or labels or not configs:
        raise KithError(
            "for one site, give -o a file such as site.kith and one --config at most. In a fleet, each --config is "
            "a site that names its own files under [history], so HISTORY and --labels are left out"
        )
    from training.fleet.fleet import Fleet

    count: Counter[str] = Counter()
    for line in Fleet(Path(output), overrides, tasks, report, force).train(configs, jobs, scheduler):
        count[line.state] += 1
        click.echo(f"{line.site}: {line.state}: {line.detail}")
    click.echo(", ".join(f"{count[state]} {state}" for state in ("trained", "unchanged", "failed")), err=True)
    sys.exit(1 if count["failed"] else 0)
