from __future__ import annotations

from typing import TYPE_CHECKING

import click

from training.cli.keys_option import keys_option
from training.cli.options import broker_options, duration, gateway_option

if TYPE_CHECKING:
    from edge_runtime.mqtt.broker import BrokerSettings
    from export.keys import Keys


@click.command("maintenance")
@click.argument("seconds", metavar="DURATION", type=duration)
@broker_options()
@gateway_option
@keys_option(required=False)
def command(seconds: float, broker: BrokerSettings, gateway: str | None, keys: Keys | None) -> None:
    """Open no alert for a while, such as 2h. A DURATION of 0 ends it."""
    from training.remote.alerts import maintain
    from training.remote.gateways import Gateways

    with Gateways(broker, keys) as gateways:
        until = maintain(gateways, gateways.choose(gateway), seconds)
    click.echo(f"in maintenance until {until}" if until else "maintenance has ended")
