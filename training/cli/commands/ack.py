from __future__ import annotations

from typing import TYPE_CHECKING

import click

from training.cli.keys_option import keys_option
from training.cli.options import broker_options, gateway_option

if TYPE_CHECKING:
    from edge_runtime.mqtt.broker import BrokerSettings
    from export.keys import Keys


@click.command("ack")
@click.argument("alert")
@click.option("--undo", is_flag=True, help="Mark it as not seen again.")
@broker_options()
@gateway_option
@keys_option(required=False)
def command(alert: str, undo: bool, broker: BrokerSettings, gateway: str | None, keys: Keys | None) -> None:
    """Mark an open alert as seen. ALERT is an id from `kith alerts`, or `all`."""
    from training.remote.alerts import acknowledge
    from training.remote.gateways import Gateways

    with Gateways(broker, keys) as gateways:
        reached = acknowledge(gateways, gateways.choose(gateway), alert, undo)
    done = "no longer acknowledged:" if undo else "acknowledged"
    click.echo(f"{done} {', '.join(reached)}" if reached else "no alert is open")
