from __future__ import annotations

import tempfile
from pathlib import Path
from typing import Any

import click

from edge_runtime.command_line import EXISTING_FILE, set_option
from edge_runtime.errors import KithError
from export.flash.wheels import MACHINES, PYTHONS
from training.cli.keys_option import folder_option


@click.command("flash")
@click.argument("bundle", type=EXISTING_FILE)
@folder_option()
# KITH_BROKER is not read: it holds the workstation's own login.
@click.option(
    "--broker", "url", metavar="URL", help="As the gateway reaches it: mqtt://[user@]host, mqtts:// or wss://."
)
@click.option("--gateway", metavar="ID", required=True, help="Its name in topics, and by default its user name.")
@click.option("--password-file", type=EXISTING_FILE, help="This gateway's own. Default: KITH_GATEWAY_PASSWORD.")
@click.option("--ca-file", type=EXISTING_FILE, help="Your own CA's certificate, for mqtts://.")
@click.option("--cert-file", type=EXISTING_FILE, help="This gateway's client certificate.")
@click.option("--key-file", type=EXISTING_FILE, help="That certificate's key.")
@click.option("--config", type=EXISTING_FILE, help="A gateway.toml with further settings.")
@set_option
@click.option("--merge", "own", type=EXISTING_FILE, multiple=True, help="Your own user-data or firstrun.sh.")
@click.option("--arch", "architecture", type=click.Choice(list(MACHINES)), help="Default: arm64.")
@click.option("--python", type=click.Choice(PYTHONS), help="A smaller package for one. Default: it runs on both.")
@click.option("--package", type=EXISTING_FILE, help="A .deb from an earlier run. Needs no network.")
@click.option("-o", "--output", type=click.Path(path_type=Path), required=True, metavar="DIR", help="Any folder.")
def command(
    bundle: Path,
    folder: Path,
    gateway: str,
    config: Path | None,
    overrides: tuple[str, ...],
    own: tuple[Path, ...],
    architecture: str | None,
    python: str | None,
    package: Path | None,
    output: Path,
    **broker: Any,
) -> None:
    """Write a gateway's .deb, its settings, and first-boot files for Raspberry Pi OS.

    DIR may be the mounted boot partition of a card that Raspberry Pi Imager wrote: the first-boot files in it are
    merged. Of the keys only the public trust.json is read, so no passphrase is asked for.
    """
    from edge_runtime.agent.config import gateway_table
    from edge_runtime.updates.trust_store import read_trust
    from export.flash.card import FOLDER, check_folder, write_card
    from export.flash.first_boot import CMDLINE, first_boot_files
    from export.flash.package import architecture_of, build_package, package_name
    from export.flash.settings import SECRETS, gateway_files
    from export.keys import TRUST_FILE
    from export.releases import read_bundle
    from training.terminal import note

    table = gateway_table(config, overrides, broker, gateway=gateway)
    if not isinstance(table.get("broker"), dict) or "url" not in table["broker"]:
        raise KithError("give --broker, with the address by which the gateway reaches it")
    where = str(config or "the gateway's settings")
    settings = gateway_files(table, where, read_bundle(bundle), read_trust(folder / TRUST_FILE))
    check_folder(output)
    first_boot = first_boot_files(output, list(own))
    if package and (architecture or python):
        raise KithError("--package is built already; leave out --arch and --python")
    with tempfile.TemporaryDirectory() as scratch:
        if package:
            name = package_name(architecture_of(package))
        else:
            note("fetching the locked wheels and building the package")
            package = build_package(Path(scratch), architecture or "arm64", [python] if python else PYTHONS)
            name = package.name
        write_card(output, name, package.read_bytes(), settings, first_boot)
    note(f"wrote {output / name} ({(output / name).stat().st_size / 1e6:.1f} MB), {FOLDER}/, {', '.join(first_boot)}")
    if any(host in table["broker"]["url"] for host in ("localhost", "127.0.0.1", "[::1]")):
        note("the broker's address is the gateway's own, so the broker must run on the gateway")
    if any(name.startswith(SECRETS) for name in settings):
        note(f"{output / FOLDER} holds this gateway's login until the gateway has installed it")
    if (output / CMDLINE).exists():
        note("eject the card and start the gateway")
    else:
        note(f"copy these to a Debian gateway and run there: sudo sh {FOLDER}/install.sh")
        note("for a Raspberry Pi, give -o the card's boot partition, so that Imager's settings are merged")
