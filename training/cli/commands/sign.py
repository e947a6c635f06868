from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from edge_runtime.command_line import EXISTING_FILE, NEW_FILE
from edge_runtime.files import replacing
from training.cli.keys_option import keys_option
from training.cli.options import force_option, gateways_option
from training.outputs import RELEASE, check_output

if TYPE_CHECKING:
    from export.keys import Keys


@click.command("sign")
@click.argument("bundle", type=EXISTING_FILE)
@keys_option()
@gateways_option
@force_option
@click.option("-o", "--output", type=NEW_FILE, required=True, help="The release file to write.")
def command(bundle: Path, keys: Keys, chosen: tuple[str, ...], force: bool, output: Path) -> None:
    """Write a signed release to a file, for `kith-agent install` on a gateway that no broker reaches."""
    from export.releases import read_bundle, release_file, sign_release
    from training.remote.gateways import checked_id

    check_output(output, RELEASE, [bundle])
    content = read_bundle(bundle)
    with replacing(output) as file:
        file.write(release_file(sign_release(keys, content, [*map(checked_id, chosen)], force), content))
    click.echo(f"Wrote {output}. On the gateway, run: kith-agent install {output.name}", err=True)
