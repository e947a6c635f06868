from __future__ import annotations

import math
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from edge_runtime.command_line import EXISTING_FILE, NEW_FILE, set_option
from training.cli.options import broker_options, bundle_argument, config_option, histories_argument

if TYPE_CHECKING:
    from edge_runtime.mqtt.broker import BrokerSettings


@click.command("replay")
@bundle_argument
@histories_argument
@click.option("-o", "--output", type=NEW_FILE, help="Write a row for each step and sensor: CSV, .gz or .parquet.")
@click.option("--alerts", type=NEW_FILE, help="Write the alerts as a table: CSV, .gz or .parquet.")
@click.option("--task", "tasks", multiple=True, metavar="NAME", help="Run only these. Default: all of the bundle's.")
@click.option("--teach", type=EXISTING_FILE, help="Examples as start,end,sensor,label; each is taught once it is past.")
@broker_options("--to", required=False)
@click.option("--speed", type=click.FloatRange(0, min_open=True), help="With --to: 1 is real time. Default: no pauses.")
@config_option
@set_option
def command(
    bundle_path: Path,
    histories: tuple[Path, ...],
    output: Path | None,
    alerts: Path | None,
    tasks: tuple[str, ...],
    teach: Path | None,
    broker: BrokerSettings | None,
    speed: float | None,
    configs: tuple[Path, ...],
    overrides: tuple[str, ...],
) -> None:
    """Print every result of a bundle on a history, as JSON Lines, or write them as tables.

    With --to, publish the readings to a broker instead, for an agent that runs with `--set clock=data`.
    """
    import msgspec

    from edge_runtime.bundle.bundle import Bundle
    from training.core.loading import load_job, site_of
    from training.core.replay import with_tasks
    from training.outputs import ALERTS, REPLAYED, check_apart, check_tidy
    from training.tables.replaying import replay_tables

    if speed and math.isnan(speed):
        raise click.UsageError("--speed must be a number; 1 is real time")
    if (teach and broker) or (speed and not broker):
        raise click.UsageError("--speed needs --to, and --teach cannot go with it; teach a live agent by `kith teach`")
    if broker and (output or alerts or tasks):
        raise click.UsageError("--to only publishes the readings, so -o, --alerts and --task cannot go with it")
    inputs = [bundle_path, *histories, *configs, *filter(None, [teach])]
    check_tidy(output, REPLAYED, inputs)
    check_tidy(alerts, ALERTS, inputs)
    check_apart([output, alerts])
    bundle = with_tasks(Bundle.read(bundle_path), tasks)
    job = load_job(site_of(bundle, configs, overrides), histories, None, bundle)
    if broker:
        from edge_runtime.mqtt.connection import Connection
        from training.remote.playback import play

        with Connection(broker) as connection:
            play(job.history, connection, speed or math.inf)
        return

    from training.core.replay import replay

    examples = []
    if teach:
        from training.core.teach_file import read_examples

        examples = read_examples(teach, job.site, bundle, job.history)
    if output or alerts:
        from training.history.tidy import write_tidy

        tables = replay_tables(bundle, job, examples)
        if output:
            write_tidy(output, tables.steps.table())
        if alerts:
            write_tidy(alerts, tables.alerts)
        return
    encoder = msgspec.json.Encoder()
    for out in replay(bundle, job.history, examples):
        sys.stdout.buffer.write(encoder.encode_lines(sorted(out.results, key=lambda result: result.time)))
