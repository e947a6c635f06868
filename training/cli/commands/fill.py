"""`kith fill`."""

from pathlib import Path

import click

from edge_runtime.command_line import NEW_FILE, set_option
from training.cli.options import config_option, histories_argument


@click.command("fill")
@histories_argument
@config_option
@set_option
@click.option("-o", "--output", required=True, type=NEW_FILE, help="The CSV to write; gzipped if it ends in .gz.")
@click.option("--cells", type=NEW_FILE, help="Also list each filled cell, with its 90% interval, in this CSV.")
def command(
    histories: tuple[Path, ...], configs: tuple[Path, ...], overrides: tuple[str, ...], output: Path, cells: Path | None
) -> None:
    """Fill the gaps of a history, and replace its error codes. Measured values stay as they are."""
    from training.config.site import Site
    from training.outputs import ANY_TABLE, check_tables
    from training.tasks.fill.offline.history import fill_files
    from training.tasks.fill.offline.report import summary, write_cells, write_repaired
    from training.terminal import note

    site = Site.load(configs, overrides)
    check_tables([output, cells], [*histories, *site.own_files()], ANY_TABLE)
    repaired = fill_files(histories, site)
    write_repaired(output, repaired)
    if cells:
        write_cells(cells, repaired)
    for line in summary(repaired):
        note(line)
