from pathlib import Path

import click

from edge_runtime.command_line import NEW_FILE, set_option
from edge_runtime.errors import KithError
from training.cli.options import bundle_argument, config_option


@click.command("amend")
@bundle_argument
@config_option
@set_option
@click.option("-o", "--output", type=NEW_FILE, required=True, metavar="BUNDLE", help="It may be the one that is read.")
def command(bundle_path: Path, configs: tuple[Path, ...], overrides: tuple[str, ...], output: Path) -> None:
    """Change a bundle's limits, rules, budget, sources and sensors, with no training.

    --config is the site's whole file, so a limit or rule that it lacks is taken out. --set alone changes only its
    own key, and takes a limit out if it has no value. Each change is printed.
    """
    from edge_runtime.bundle.bundle import Bundle
    from edge_runtime.files import replacing
    from training.amend.amendment import amend
    from training.amend.settings import needs_training, settings_in, wanted_site
    from training.describe import printable
    from training.outputs import check_bundle
    from training.terminal import note

    if not (configs or overrides):
        raise KithError("say what to change, with --config site.toml or --set KEY=VALUE")
    check_bundle(output, configs)
    bundle = Bundle.read(bundle_path)
    amendment = amend(bundle, wanted_site({} if configs else settings_in(bundle.manifest), configs, overrides))
    if amendment.needs_training:
        raise KithError(f"{needs_training(amendment.needs_training)}; put it back, or run `kith train`")
    with replacing(output) as file:
        file.write(amendment.bundle.to_bytes())
    for line in amendment.changes:
        click.echo(printable(line))
    if not amendment.changes:
        note(f"nothing changed, so {output} is the same bundle")
        return
    note(f"wrote {output}; `kith deploy` sends it to the gateway")
    if overrides:
        note("write the same into site.toml, from which the next training starts")
