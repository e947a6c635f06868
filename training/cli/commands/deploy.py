from __future__ import annotations

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from edge_runtime.command_line import EXISTING_FILE
from edge_runtime.errors import KithError
from training.cli.keys_option import keys_option
from training.cli.options import broker_options, duration, force_option, gateways_option
from training.cli.verdicts import REFUSED, Progress, exit_status, timeout_option

if TYPE_CHECKING:
    from edge_runtime.mqtt.broker import BrokerSettings
    from export.keys import Keys
    from training.remote.gateways import Gateways
    from training.remote.rollout import Rollout, Verdicts


@click.command("deploy")
@click.argument("bundle", type=EXISTING_FILE)
@keys_option()
@broker_options()
@gateways_option
@click.option("--canary", "canaries", metavar="ID", multiple=True, help="Goes first. May be repeated.")
@click.option("--soak", type=duration, default="0", metavar="SPAN", help="Watch the canaries at least this long.")
@click.option(
    "--unsealed", is_flag=True, help="For gateways whose key is unknown. Whoever may subscribe can read the bundle."
)
@force_option
@timeout_option
def command(
    bundle: Path,
    keys: Keys,
    broker: BrokerSettings,
    chosen: tuple[str, ...],
    canaries: tuple[str, ...],
    soak: float,
    unsealed: bool,
    force: bool,
    timeout: float,
) -> None:
    """Sign a bundle, seal it to each gateway's key, publish it, and wait for each gateway's verdict.

    The others follow the canaries only if those pass their trial; otherwise the canaries are rolled back.
    Exits 1 if a gateway refuses or its key is not accepted, and 3 if one gives no verdict:
    it will catch up when it is next online.
    """
    from export.releases import read_bundle
    from training.remote.gateways import Gateways
    from training.remote.rollout import Rollout

    content = read_bundle(bundle)
    with Gateways(broker, keys) as gateways:
        rollout = Rollout(gateways, timeout, Progress())
        choose = rollout.targets if unsealed else rollout.recipients
        deploy = partial(rollout.deploy_unsealed if unsealed else rollout.deploy, content, force=force)
        others = [name for name in choose(chosen) if name not in canaries]
        if canaries and not _canaries_pass(gateways, rollout, deploy, choose(canaries), soak):
            status = REFUSED
        else:
            status = exit_status(deploy(others)) if others else 0
    sys.exit(status)


def _canaries_pass(
    gateways: Gateways, rollout: Rollout, deploy: Callable[[list[str]], Verdicts], canaries: list[str], soak: float
) -> bool:
    known = gateways.statuses()
    if away := [name for name in canaries if name not in known or not known[name].online]:
        raise KithError(f"the canary {away[0]} is not online; choose one that `kith status` shows online")
    before = {name: known[name].status for name in canaries}
    verdicts = deploy(canaries)
    click.echo("Watching the canaries until their trial ends.", err=True)
    if not (trouble := rollout.watch_canaries(verdicts, before, soak)):
        return True
    click.echo(f"Stopped, because {trouble}. No other gateway was sent the bundle.")
    exit_status(rollout.roll_back(rollout.ways_back(verdicts, before)))
    return False
