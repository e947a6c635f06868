from __future__ import annotations

import sys
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

import click

from edge_runtime.agent.cli.options import gateway_options
from edge_runtime.command_line import EXISTING_FILE

if TYPE_CHECKING:
    from edge_runtime.agent.config import GatewayConfig


@click.command("doctor")
@click.argument("bundle", type=EXISTING_FILE, required=False)
@click.option("--listen", default="10s", metavar="SPAN", help="How long to listen to the brokers. Default: 10s.")
@gateway_options
def command(bundle: Path | None, listen: str, config: GatewayConfig) -> None:
    """Find what is wrong here: platform, disk, clock, brokers, payloads and each sensor. Exits 1 on any FAIL.

    Give it the agent's own options. It can run beside the agent, and publishes nothing. BUNDLE is by default the
    one that the agent runs.
    """
    from edge_runtime.agent.doctor.examination import examine
    from edge_runtime.times import Duration

    try:
        seconds = float(Duration.parse(listen))
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--listen") from None
    count: Counter[str] = Counter()
    for finding in examine(config, bundle, seconds):
        count[finding.level] += 1
        click.echo(str(finding))
    click.echo(f"{count['FAIL']} failed, {count['warn']} to look at, {count['ok']} fine", err=True)
    sys.exit(1 if count["FAIL"] else 0)
