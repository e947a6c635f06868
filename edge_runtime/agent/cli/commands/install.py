from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from edge_runtime.agent.cli.options import gateway_options
from edge_runtime.command_line import EXISTING_FILE

if TYPE_CHECKING:
    from edge_runtime.agent.config import GatewayConfig


@click.command("install")
@click.argument("release", type=EXISTING_FILE)
@gateway_options
def command(release: Path, config: GatewayConfig) -> None:
    """Install a file that `kith sign` wrote, with the checks of any other update. Exits 1 if it is refused.

    Give it the agent's own options. A running agent switches at once; a stopped one at its next start.
    """
    from edge_runtime.agent.admin.installing import install_file

    verdict = install_file(release, config)
    click.echo(f"{config.gateway}: {verdict}")
    sys.exit(1 if verdict.failed else 0)
