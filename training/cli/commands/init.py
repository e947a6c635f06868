import re
from pathlib import Path
from typing import TYPE_CHECKING

import click

from edge_runtime.command_line import EXISTING_FILE, set_option
from edge_runtime.errors import KithError
from training.cli.options import broker_options

if TYPE_CHECKING:
    from edge_runtime.mqtt.broker import BrokerSettings


@click.command("init")
@click.argument("histories", metavar="[HISTORY...]", type=EXISTING_FILE, nargs=-1)
@broker_options(required=False)
@click.option("--also", "others", multiple=True, metavar="NAME=URL", help="A further broker, such as a LoRaWAN server.")
@click.option(
    "--seconds", type=click.FloatRange(0.1, 86400), default=60.0, show_default=True, help="How long to listen."
)
@click.option("--topic", "filters", multiple=True, metavar="FILTER", help="Listen only to these. Default: #.")
@click.option(
    "--rebirth", is_flag=True, help="Ask the Sparkplug nodes that are heard for their births. It is a command."
)
@click.option("--diagnostics", is_flag=True, help="Keep link quality, battery levels, device settings and the like.")
@set_option
@click.option("--force", is_flag=True, help="Replace the file if it exists.")
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, allow_dash=True, path_type=Path),
    default="site.toml",
    show_default=True,
    help="The file to write, or - for standard output.",
)
def command(
    histories: tuple[Path, ...],
    broker: "BrokerSettings | None",
    others: tuple[str, ...],
    seconds: float,
    filters: tuple[str, ...],
    rebirth: bool,
    diagnostics: bool,
    overrides: tuple[str, ...],
    force: bool,
    output: Path,
) -> None:
    """Draft a commented site.toml from history files, from listening to a broker, or both."""
    from edge_runtime.files import replacing
    from training.config.site import Site
    from training.discover import drafting
    from training.discover.listen import check_filters, listen
    from training.outputs import CONFIG, check_output

    brokers = ({"": broker} if broker else {}) | dict(map(_further_broker, others))
    if not histories and not brokers:
        raise KithError("name a history file, give --broker URL, or both")
    check_filters(filters, "--topic")
    if to_file := str(output) != "-":
        check_output(output, CONFIG, histories)
        if output.exists() and not force:
            raise KithError(f"{output} exists and may hold your edits; choose another file with -o, or give --force")
    site = Site.load((), overrides)
    if unused := sorted(site.table.keys() - {"site", "history"}):
        raise KithError(f"--set {unused[0]}: `kith init` takes site.* and history.*; write other keys into the draft")
    history = drafting.history_sensors(histories, site)
    heard = listen(brokers, filters or ["#"], seconds, rebirth) if brokers else None
    survey = drafting.survey_brokers(heard, diagnostics) if heard else None
    draft = drafting.make_draft(site, histories, history, survey, output.parent, diagnostics)
    if to_file:
        with replacing(output) as file:
            file.write(draft.text().encode())
    else:
        click.echo(draft.text(), nl=False)
    drafting.summarise(draft, str(output) if to_file else "the draft")


def _further_broker(given: str) -> tuple[str, "BrokerSettings"]:
    from edge_runtime.mqtt.broker import BrokerSettings

    name, _, url = given.partition("=")
    if not url or not re.fullmatch(r"[A-Za-z0-9_]+", name):
        raise KithError("--also takes NAME=URL, such as lora=mqtts://user@host:8883")
    # The main broker's password goes to no other.
    return name, BrokerSettings(url=url, password_env=f"KITH_BROKER_PASSWORD_{name.upper()}")
