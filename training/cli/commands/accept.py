from __future__ import annotations

from typing import TYPE_CHECKING

import click

from training.cli.keys_option import keys_option
from training.cli.options import broker_options, gateway_option

if TYPE_CHECKING:
    from edge_runtime.mqtt.broker import BrokerSettings
    from export.keys import Keys


@click.command("accept")
@click.argument("alert")
@broker_options()
@gateway_option
@keys_option(required=False)
def command(alert: str, broker: BrokerSettings, gateway: str | None, keys: Keys | None) -> None:
    """Take a lasting change for the new normal. ALERT is an id from `kith alerts`, or `settled` for all that are."""
    from training.remote.alerts import accept
    from training.remote.gateways import Gateways

    with Gateways(broker, keys) as gateways:
        reached = accept(gateways, gateways.choose(gateway), alert)
    click.echo(f"accepted {', '.join(reached)}" if reached else "no alert has settled")
