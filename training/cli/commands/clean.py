"""`kith clean`."""

from pathlib import Path

import click

from edge_runtime.command_line import NEW_FILE, set_option
from training.cli.options import config_option, histories_argument


@click.command("clean")
@histories_argument
@config_option
@set_option
@click.option("-o", "--output", required=True, type=NEW_FILE, help="time,sensor,raw,value,flag: CSV, .gz or .parquet.")
@click.option("--same-layout", type=NEW_FILE, help="Also write the clean values in the input's layout, to this CSV.")
@click.option("--report", type=NEW_FILE, metavar="FILE.html", help="Also write a picture of each flagged stretch.")
@click.option("--sensor", "sensors", multiple=True, metavar="NAME", help="Only these; * is a wildcard. Default: all.")
def command(
    histories: tuple[Path, ...],
    configs: tuple[Path, ...],
    overrides: tuple[str, ...],
    output: Path,
    same_layout: Path | None,
    report: Path | None,
    sensors: tuple[str, ...],
) -> None:
    """Flag a history's bad readings, replace them, and fill its gaps.

    It needs no labels or config. Each raw value is kept beside its flag, which is empty for a good reading.
    """
    from training.clean.cleaning import clean_files
    from training.clean.summary import summary
    from training.config.site import Site
    from training.history.tidy import write_tidy
    from training.outputs import ANY_TABLE, CLEANED, REPORT, check_apart, check_output, check_tables, check_tidy
    from training.tasks.fill.offline.report import write_repaired
    from training.terminal import note

    site = Site.load(configs, overrides)
    inputs = [*histories, *site.own_files()]
    check_tidy(output, CLEANED, inputs)
    check_tables([same_layout], inputs, ANY_TABLE)
    if report:
        check_output(report, REPORT, inputs)
    check_apart([output, same_layout, report])
    cleaning = clean_files(histories, site, sensors)
    write_tidy(output, cleaning.table, cleaning.repair.loaded.layout)
    if same_layout:
        write_repaired(same_layout, cleaning.repair)
    if report:
        from training.report.cleaning import write_cleaning_report

        write_cleaning_report(report, histories[0].name, cleaning)
    for line in summary(cleaning):
        note(line)
