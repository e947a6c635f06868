from pathlib import Path

import click

from edge_runtime.command_line import EXISTING_FILE, NEW_FILE, set_option
from training.cli.options import config_option, labels_option


@click.command("train")
@click.argument("histories", metavar="[HISTORY...]", type=EXISTING_FILE, nargs=-1)
@config_option
@click.option("--task", "tasks", multiple=True, metavar="NAME", help="Default: every task that the data supports.")
@labels_option
@set_option
@click.option("-o", "--output", type=NEW_FILE, required=True, metavar="BUNDLE", help="The .kith file to write.")
def command(
    histories: tuple[Path, ...],
    configs: tuple[Path, ...],
    tasks: tuple[str, ...],
    labels: Path | None,
    overrides: tuple[str, ...],
    output: Path,
) -> None:
    """Train on a site's history, and write a checked bundle."""
    from training.site import Site
    from training.train_site import train_site

    train_site(Site.load(configs, overrides), histories, labels, tasks, output)
