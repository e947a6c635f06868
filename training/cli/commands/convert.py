"""`kith convert`."""

from pathlib import Path

import click

from edge_runtime.command_line import NEW_FILE, set_option
from edge_runtime.errors import KithError
from training.cli.options import config_option, histories_argument


@click.command("convert")
@histories_argument
@config_option
@set_option
@click.option("-o", "--output", required=True, type=NEW_FILE, help="The CSV to write; gzipped if it ends in .gz.")
@click.option("--labels-to", type=NEW_FILE, help="Also write the activity labels that a CASAS log carries.")
def command(
    histories: tuple[Path, ...],
    configs: tuple[Path, ...],
    overrides: tuple[str, ...],
    output: Path,
    labels_to: Path | None,
) -> None:
    """Write what was read from history files as time,sensor,value."""
    from training.config.site import Site
    from training.history.read import read_history
    from training.history.summary import describe
    from training.history.write import write_intervals, write_long
    from training.outputs import check_tables

    site = Site.load(configs, overrides)
    check_tables([output, labels_to], [*histories, *site.own_files()])
    loaded = read_history(histories, site, mask_codes=True)
    if labels_to and not loaded.labels:
        raise KithError("--labels-to: only CASAS logs carry labels, and these files have none; leave the option out")
    describe(loaded, site)
    write_long(output, loaded.history)
    if labels_to and (labels := loaded.labels):
        write_intervals(
            labels_to, labels.start.tolist(), labels.end.tolist(), label=[each for *_, each in labels.spans()]
        )
