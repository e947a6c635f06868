from __future__ import annotations

from typing import TYPE_CHECKING

import click

from training.cli.options import broker_options

if TYPE_CHECKING:
    from edge_runtime.mqtt.broker import BrokerSettings


@click.command("alerts")
@broker_options()
@click.option("--gateway", metavar="ID", help="Default: all.")
def command(broker: BrokerSettings, gateway: str | None) -> None:
    """List the open alerts."""
    from training.describe import table
    from training.remote.alerts import open_alerts

    rows = [
        (
            name,
            alert.id,
            f"{alert.start:%Y-%m-%dT%H:%MZ}",
            alert.severity + ", acknowledged" * alert.acknowledged + ", snoozed" * bool(alert.snoozed_until),
            alert.message,
        )
        for name, alert in open_alerts(broker, gateway)
    ]
    click.echo(table(("gateway", "alert", "since", "state", "what"), rows) if rows else "no alert is open")
