from __future__ import annotations

import sys
from typing import TYPE_CHECKING

import click

from training.cli.keys_option import keys_option
from training.cli.options import broker_options, gateway_option
from training.cli.verdicts import Progress, exit_status, timeout_option

if TYPE_CHECKING:
    from edge_runtime.mqtt.broker import BrokerSettings
    from export.keys import Keys


@click.command("approve")
@click.argument("digest", default="")
@keys_option()
@broker_options()
@gateway_option
@timeout_option
def command(digest: str, keys: Keys, broker: BrokerSettings, gateway: str | None, timeout: float) -> None:
    """Let a gateway switch to the update that waits for approval.

    With DIGEST, or its first few digits, no other bundle is approved.
    """
    from training.remote.gateways import Gateways
    from training.remote.rollout import Rollout

    with Gateways(broker, keys) as gateways:
        status = exit_status(Rollout(gateways, timeout, Progress()).approve(gateways.choose(gateway), digest.lower()))
    sys.exit(status)
