from __future__ import annotations

import os
import time
from contextlib import suppress
from typing import TYPE_CHECKING

import click

from edge_runtime.errors import KithError
from training.cli.keys_option import keys_option
from training.cli.options import broker_options, host_option, port_option
from training.console import HOW_TO_GET, is_installed

if TYPE_CHECKING:
    from edge_runtime.mqtt.broker import BrokerSettings
    from export.keys import Keys


@click.command("console")
@broker_options()
@keys_option(required=False)
@port_option
@host_option
def command(broker: BrokerSettings, keys: Keys | None, port: int, host: str) -> None:
    """Serve the web console: gateways, sensors, charts, alerts and teaching.

    Without --keys it shows only what gateways publish. The token, where one is needed, is KITH_CONSOLE_TOKEN or
    else a new one; it is part of the address printed.
    """
    if not is_installed():
        raise KithError(HOW_TO_GET)
    from training.console.server import serving

    token = os.environ.get("KITH_CONSOLE_TOKEN", "")
    with suppress(KeyboardInterrupt), serving(broker, keys, host, port, token) as address:
        click.echo("The console is at this address until Ctrl-C:", err=True)
        click.echo(address)
        while True:
            time.sleep(3600)
