from __future__ import annotations

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from training.cli.keys_option import folder_option
from training.cli.options import broker_options, gateways_option

if TYPE_CHECKING:
    from edge_runtime.mqtt.broker import BrokerSettings
    from training.remote.gateways import Gateway, Status


@click.command("status")
@broker_options()
@gateways_option
@folder_option(required=False)
@click.option("--json", "as_json", is_flag=True, help="Print each gateway's whole status, as JSON Lines.")
def command(broker: BrokerSettings, chosen: tuple[str, ...], folder: Path | None, as_json: bool) -> None:
    """Show every gateway's bundle, last verdict, health and mutes. Exits 1 if one is offline.

    With --keys, which needs no passphrase here, it also names gateways that lack a release or keys made there.
    """
    from edge_runtime.commands.messages import brief
    from training.remote.gateways import Gateways
    from training.remote.liveness import look_up

    with Gateways(broker) as gateways:
        found = look_up(gateways, chosen)
    for name, each in found.items():
        gateway = each.gateway
        behind = _behind(name, gateway.status, folder) if folder else []
        if as_json:
            click.echo(json.dumps(gateway.fields | {"gateway": name, "online": gateway.online, "behind": behind}))
        else:
            click.echo(f"{name}: {'online' if gateway.online else 'offline'}")
            for heading, text in [*_rows(gateway), *(("behind", text) for text in behind)]:
                click.echo(f"  {heading:<9}{brief(text)}")
        if each.doubt:
            click.echo(brief(f"{name} {each.doubt}"), err=True)
    if not all(each.gateway.online for each in found.values()):
        sys.exit(1)


def _rows(gateway: Gateway) -> list[tuple[str, str]]:
    from training.core.listing import listed
    from training.remote.alerts import mutes_in_words

    status = gateway.status
    update = status.update
    previous = f", before it {update.previous[:12]}" if update.previous else ""
    heard = f"{status.sensors - status.sensors_missing} of {status.sensors} sensors have a value"
    new = listed(device.get("topic", "") for device in status.new_devices or ())
    health = f"{heard}; open alerts: {status.open_alerts}"
    if status.settled_alerts:
        health += f", of which {status.settled_alerts} settled"
    if not gateway.online:
        health = f"unknown; at its last status, {health}"
    elif not status.problems:
        health = f"no problems; {health}"
    return [
        ("agent", f"{status.version}, as of {status.time}"),
        ("bundle", f"{status.bundle[:12]}{previous}" if status.bundle else "none yet"),
        ("update", str(update.verdict or ("none yet" if update.site else "off: the gateway has no trust file"))),
        *([("since", str(update.refused))] if update.refused else []),
        ("health", health),
        *(("problem", problem) for problem in status.problems),
        *([("new", f"{new}; see `kith devices`")] if new else []),
        *(("muted", line) for line in mutes_in_words(status)),
    ]


def _behind(name: str, status: Status, folder: Path) -> list[str]:
    from edge_runtime.updates.trust_store import read_trust
    from export.keys import TRUST_FILE
    from export.releases import ReleaseLog

    keys = read_trust(folder / TRUST_FILE).keys
    update = status.update
    if update.site != keys.site:
        return [f"it does not trust {folder}"]
    behind = []
    if update.trust_version < keys.version:
        behind.append(f"it has trust version {update.trust_version} of {keys.version}; run `kith keys publish`")
    if update.sequence < ReleaseLog.read(folder).newest.get(name, 0):
        behind.append("it has not taken in the last release signed for it; if it is online, deploy again")
    return behind
