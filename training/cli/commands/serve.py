from __future__ import annotations

import logging
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from edge_runtime.command_line import EXISTING_FILE, FOLDER
from edge_runtime.errors import KithError
from training.cli.keys_option import folder_option, passphrase
from training.cli.options import broker_options, host_option, port_option
from training.serve import HOW_TO_GET, is_installed

if TYPE_CHECKING:
    from edge_runtime.mqtt.broker import BrokerSettings
    from export.keys import Keys
    from training.serve.folder import ServeFolder

_NOTIFY_VARIABLE = "KITH_NOTIFY"


@click.command("serve")
@broker_options(required=False, envvar="KITH_BROKER")
@click.option("--config", type=EXISTING_FILE, help="The site's TOML file. Default: DIR/site.toml.")
@folder_option(required=False)
@click.option("--dir", "root", type=FOLDER, help="Where it keeps its files. Default: the config's folder, or this one.")
@click.option(
    "--notify",
    "urls",
    multiple=True,
    metavar="URL",
    envvar=_NOTIFY_VARIABLE,
    help=f"An Apprise URL. May be repeated. Others can see a command line, but not {_NOTIFY_VARIABLE} or serve.toml.",
)
@port_option
@host_option
def command(
    broker: BrokerSettings | None,
    config: Path | None,
    folder: Path | None,
    root: Path | None,
    urls: tuple[str, ...],
    port: int,
    host: str,
) -> None:
    """Stay on: the console, notifications, a watch on the gateways, and retraining when it is due.

    In an empty folder and with no options, the address that it prints sets a site up.
    """
    if not is_installed():
        raise KithError(HOW_TO_GET)
    from training.serve.folder import ServeFolder
    from training.serve.running import staying_on

    os.environ.pop(_NOTIFY_VARIABLE, None)  # child processes have no need of it
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    place = ServeFolder.of(root, config, folder)
    keys = _unlocked(place, is_named=folder is not None)
    token = os.environ.get("KITH_CONSOLE_TOKEN", "")
    with suppress(KeyboardInterrupt), staying_on(place, broker, keys, urls, host, port, token) as (server, address):
        if server.broker and not server.couriers:
            click.echo("Nobody is notified yet: give --notify, or add a URL under Settings.", err=True)
        click.echo("The console is at this address:", err=True)
        click.echo(address)
        while True:
            time.sleep(3600)


def _unlocked(folder: ServeFolder, is_named: bool) -> Keys | None:
    from edge_runtime.updates.trust_store import read_trust
    from export.keys import TRUST_FILE, Keys
    from training.serve.folder import read_secret

    if not (is_named or (folder.keys / TRUST_FILE).exists()):
        return None
    read_trust(folder.keys / TRUST_FILE)  # a wrong folder is said before the passphrase is asked for
    is_kept = folder.passphrase_file.exists() and "KITH_PASSPHRASE" not in os.environ
    return Keys.unlock(folder.keys, read_secret(folder.passphrase_file) if is_kept else passphrase())
