from __future__ import annotations

from typing import TYPE_CHECKING

import click

from edge_runtime.agent.cli.options import gateway_options

if TYPE_CHECKING:
    from edge_runtime.agent.config import GatewayConfig


@click.command("uninstall")
@gateway_options
def command(config: GatewayConfig) -> None:
    """Remove a stopped gateway from Home Assistant, and clear its retained topics and session. Its files stay.

    Give it the agent's own options.
    """
    from edge_runtime.agent.admin.leaving import leave_brokers

    cleared = leave_brokers(config)
    click.echo(f"{config.gateway}: cleared its session and {cleared} topics on {config.broker.address}", err=True)
