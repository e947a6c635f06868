from __future__ import annotations

from typing import TYPE_CHECKING

import click

from training.cli.keys_option import keys_option
from training.cli.options import broker_options, duration, gateway_option

if TYPE_CHECKING:
    from edge_runtime.mqtt.broker import BrokerSettings
    from export.keys import Keys


@click.command("snooze")
@click.argument("alert")
@click.option(
    "--for", "seconds", type=duration, default="1h", show_default=True, help="0 ends it. Over 24h needs --keys."
)
@broker_options()
@gateway_option
@keys_option(required=False)
def command(alert: str, seconds: float, broker: BrokerSettings, gateway: str | None, keys: Keys | None) -> None:
    """Keep an alert's condition quiet for a while. ALERT is an id from `kith alerts`, or `all`.

    A critical alert needs --keys.
    """
    from training.remote.alerts import snooze
    from training.remote.gateways import Gateways

    with Gateways(broker, keys) as gateways:
        reached, until = snooze(gateways, gateways.choose(gateway), alert, seconds)
    if not seconds:
        click.echo(f"ended the snooze of {', '.join(reached)}" if reached else "nothing is snoozed")
        return
    click.echo(f"snoozed {', '.join(reached)} until {until}" if reached else "no alert is open")
