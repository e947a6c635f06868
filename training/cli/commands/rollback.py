from __future__ import annotations

import sys
from typing import TYPE_CHECKING

import click

from edge_runtime.errors import KithError
from training.cli.keys_option import keys_option
from training.cli.options import broker_options, gateways_option
from training.cli.verdicts import Progress, exit_status, timeout_option

if TYPE_CHECKING:
    from edge_runtime.mqtt.broker import BrokerSettings
    from export.keys import Keys


@click.command("rollback")
@keys_option()
@broker_options()
@gateways_option
@timeout_option
def command(keys: Keys, broker: BrokerSettings, chosen: tuple[str, ...], timeout: float) -> None:
    """Undo the last deploy: return to the last good bundle, or call off an update that has not yet taken effect."""
    from training.remote.gateways import Gateways
    from training.remote.rollout import Rollout

    with Gateways(broker, keys) as gateways:
        rollout = Rollout(gateways, timeout, Progress())
        digests = {name: rollout.way_back(name) for name in rollout.targets(chosen)}
        if stuck := [name for name, digest in digests.items() if not digest]:
            message = f"no earlier bundle is held by {', '.join(stuck)}; `kith deploy` an older file to go further back"
            if chosen or len(stuck) == len(digests):
                raise KithError(message)
            click.echo(message, err=True)
        status = exit_status(rollout.roll_back({name: digest for name, digest in digests.items() if digest}))
    sys.exit(status)
