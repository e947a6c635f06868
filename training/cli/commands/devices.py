from __future__ import annotations

import time
from pathlib import Path
from typing import TYPE_CHECKING

import click

from edge_runtime.command_line import EXISTING_FILE
from edge_runtime.errors import KithError
from training.cli.keys_option import keys_option
from training.cli.options import broker_options, duration, gateway_option

if TYPE_CHECKING:
    from edge_runtime.mqtt.broker import BrokerSettings
    from export.keys import Keys
    from training.remote.gateways import Gateways


@click.command("devices")
@keys_option()
@broker_options()
@gateway_option
@click.option("--accept", "accepted", metavar="TOPIC", multiple=True, help="Write its sensors into --config.")
@click.option("--replacement/--new", default=None, help="Whether an accepted device takes the place of a silent one.")
@click.option("--decline", "declined", metavar="TOPIC", multiple=True, help="Delete its messages, and never list it.")
@click.option("--config", type=EXISTING_FILE, help="The site's TOML file, for --accept.")
@click.option("--listen", type=duration, default="0", metavar="SPAN", help="First have the gateway look for so long.")
def command(
    keys: Keys,
    broker: BrokerSettings,
    gateway: str | None,
    accepted: tuple[str, ...],
    replacement: bool | None,
    declined: tuple[str, ...],
    config: Path | None,
    listen: float,
) -> None:
    """List the new and renamed devices that a gateway has noticed, and accept or decline them.

    The next `kith retrain` takes in those that were accepted.
    """
    from training.describe import printable
    from training.discover.accepting import accept
    from training.remote.gateways import Gateways
    from training.remote.new_devices import decline
    from training.terminal import note

    if accepted and not config:
        raise KithError("--accept writes into the site's file; name it with --config")
    if both := set(accepted) & set(declined):
        raise KithError(f"{min(both)} is both accepted and declined; choose one")
    with Gateways(broker, keys) as gateways:
        name = gateways.choose(gateway)
        if listen:
            _listen(gateways, name, listen)
        if accepted and config:
            for line in accept(gateways, name, config, accepted, replacement):
                click.echo(printable(line))
            note("the next `kith retrain` takes them in")
        if declined:
            decline(gateways, name, declined)
            click.echo(printable(f"declined {', '.join(declined)}"))
        if not (accepted or declined):
            _show(gateways, name)


def _listen(gateways: Gateways, gateway: str, seconds: float) -> None:
    from training.remote.new_devices import list_devices
    from training.terminal import note

    note("listening; make the device report now")
    end = time.monotonic() + seconds
    while (left := end - time.monotonic()) > 0:
        list_devices(gateways, gateway, listen=True)  # again and again, as one spell of listening is short
        time.sleep(min(left, 10))


def _show(gateways: Gateways, gateway: str) -> None:
    from edge_runtime.agent.new_devices.messages import MAX_DEVICES
    from edge_runtime.times import to_datetime
    from training.describe import printable, table
    from training.remote.new_devices import list_devices
    from training.terminal import note

    found = list_devices(gateways, gateway)
    rows = [
        (
            device.topic,
            f"{to_datetime(device.first_seen):%Y-%m-%dT%H:%MZ}",
            f"{device.messages:,}" + ", too many to record" * device.is_too_busy,
            device.replaces + (" (renamed)" if device.is_renamed else ""),
        )
        for device in found.devices
        if not device.is_followed
    ]
    if rows:
        click.echo(table(("topic", "first seen", "messages", "likely replaces"), rows))
    else:
        note(f"{gateway} has noticed no new device; it looks every 3 hours, or now with --listen 1m")
    if len(rows) >= MAX_DEVICES:
        note(f"a gateway lists {MAX_DEVICES} at most; accept or decline some to make room")
    if found.problem:
        note(printable(f"it could not look for more: {found.problem}"))
