from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from training.cli.keys_option import folder_option, keys_option, passphrase
from training.cli.options import broker_options, gateways_option
from training.cli.verdicts import NO_VERDICT, Progress, timeout_option

if TYPE_CHECKING:
    from edge_runtime.mqtt.broker import BrokerSettings
    from export.keys import Keys
    from export.known_gateways import KnownGateways


@click.group("keys")
def command() -> None:
    """Make, rotate and show a site's keys, and accept its gateways'."""


@command.command()
@folder_option()
def new(folder: Path) -> None:
    """Make a site's root, release and encryption keys, and its trust.json."""
    from export.keys import TRUST_FILE, Keys

    Keys.create(folder, passphrase(new=True))
    click.echo(
        f"Made the site's keys. Start each gateway with a copy of {folder / TRUST_FILE}, which is no secret.\n"
        "Back the folder up. Only rotating needs root-*.key, so that file is safest kept offline.",
        err=True,
    )


@command.command()
@folder_option()
@click.option("--root", is_flag=True, help="Replace the key that signs new keys.")
@click.option("--release", is_flag=True, help="Replace the key that signs releases and commands.")
@click.option("--encryption", is_flag=True, help="Replace the key that recordings are sealed to.")
def rotate(folder: Path, **chosen: bool) -> None:
    """Replace keys, and so revoke the old ones. With none named, all three are replaced."""
    from export.keys import ROLES, Keys

    keys = Keys.rotate(folder, passphrase(), [role for role in ROLES if chosen[role]] or ROLES)
    click.echo(
        f"Made trust version {keys.trust.keys.version}. A gateway trusts the old keys until it hears of this: "
        "run `kith keys publish` now.",
        err=True,
    )


@command.command()
@keys_option()
@broker_options()
@gateways_option
@timeout_option
def publish(keys: Keys, broker: BrokerSettings, chosen: tuple[str, ...], timeout: float) -> None:
    """Tell the gateways of rotated keys. Exits 3 if one has not confirmed them."""
    from training.remote.gateways import Gateways
    from training.remote.rollout import Rollout

    with Gateways(broker, keys) as gateways:
        rollout = Rollout(gateways, timeout, Progress())
        behind = rollout.publish_trust(names := rollout.targets(chosen))
    for name in names:
        said = "not confirmed; it waits on the broker" if name in behind else "confirmed"
        click.echo(f"{name}: trust version {keys.trust.keys.version} {said}")
    sys.exit(NO_VERDICT if behind else 0)


@command.command()
@click.argument("gateway")
@click.argument("key")
@folder_option()
def accept(gateway: str, key: str, folder: Path) -> None:
    """Seal GATEWAY's bundles to KEY from now on. `kith-agent doctor` prints it on the gateway."""
    from training.remote.gateways import checked_id

    _known_gateways(folder).accept({checked_id(gateway): "".join(key.lower().split())})
    click.echo(f"Accepted. A bundle that was sealed to an earlier key of {gateway} must be deployed again.", err=True)


@command.command()
@click.argument("gateway")
@folder_option()
def forget(gateway: str, folder: Path) -> None:
    """Seal no more bundles to GATEWAY's key, as when it was retired or its card was lost."""
    _known_gateways(folder).forget(gateway)
    click.echo(f"Forgotten. A deploy that names {gateway} will accept whichever key it then shows.", err=True)


@command.command("passphrase")
@folder_option()
def change_passphrase(folder: Path) -> None:
    """Encrypt the keys with a new passphrase, from KITH_NEW_PASSPHRASE or a prompt."""
    from export.keys import Keys

    Keys.change_passphrase(folder, passphrase(), passphrase(new=True, variable="KITH_NEW_PASSPHRASE"))
    click.echo("Changed. Backups still open with the old passphrase; if that has leaked, rotate the keys.", err=True)


@command.command()
@folder_option()
def show(folder: Path) -> None:
    """Print the site's id, trust version and public keys, and the gateways' keys that were accepted."""
    from edge_runtime.updates.trust_store import read_trust
    from export.keys import TRUST_FILE, publics

    keys = read_trust(folder / TRUST_FILE).keys
    click.echo(f"site {keys.site}, trust version {keys.version}")
    for role, each in publics(keys).items():
        click.echo(f"{role:<11}{' '.join(each)}")
    for name, key in sorted(_known_gateways(folder).keys.items()):
        click.echo(f"{'gateway':<11}{key} {name}")


def _known_gateways(folder: Path) -> KnownGateways:
    from edge_runtime.updates.trust_store import read_trust
    from export.keys import TRUST_FILE
    from export.known_gateways import KnownGateways

    read_trust(folder / TRUST_FILE)  # refuses a folder that holds no keys
    return KnownGateways(folder)
