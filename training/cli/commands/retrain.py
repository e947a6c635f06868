from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from edge_runtime.command_line import EXISTING_FILE, FOLDER, set_option
from edge_runtime.errors import KithError
from training.cli.keys_option import keys_option
from training.cli.options import broker_options, checked_tasks, fleet_options, tasks_option

if TYPE_CHECKING:
    from edge_runtime.mqtt.broker import BrokerSettings
    from export.keys import Keys


@click.command("retrain")
@click.option("--config", "configs", type=EXISTING_FILE, multiple=True, required=True, help="The site's TOML file.")
@keys_option()
@broker_options()
@click.option("--gateway", "named", metavar="ID", multiple=True, help="One for each --config. Default: the only one.")
@click.option("--dir", "rounds_folder", type=FOLDER, help="For what rounds keep. Default: `rounds` beside the config.")
@tasks_option
@set_option
@click.option("--dry-run", is_flag=True, help="Train and compare, but send nothing.")
@click.option("--json", "as_json", is_flag=True, help="Print a JSON object for each site instead of a sentence.")
@fleet_options
def command(
    configs: tuple[Path, ...],
    keys: Keys,
    broker: BrokerSettings,
    named: tuple[str, ...],
    rounds_folder: Path | None,
    tasks: tuple[str, ...],
    overrides: tuple[str, ...],
    dry_run: bool,
    as_json: bool,
    jobs: int | None,
    scheduler: str | None,
) -> None:
    """Run one round: pull what is new, train, compare with the running bundle, and deploy if the new one is better.

    It says what it did in a sentence, and exits 0 whether or not it deployed, or 1 if the round failed. It is safe to
    run from cron, and to kill. For many sites, repeat --config: north.toml is then for the gateway `north`.
    """
    import msgspec

    from training.describe import printable
    from training.fleet.fleet import named_sites
    from training.remote.gateways import Gateways
    from training.remote.rollout import Rollout
    from training.retrain.rounds import RoundOptions
    from training.retrain.sites import retrain_sites

    if named and not len(named) == len(set(named)) == len(configs):
        raise KithError("give one --gateway for each --config, in the same order, and no gateway twice")
    options = RoundOptions(overrides, checked_tasks(tasks), dry_run)
    has_failed = False
    with Gateways(broker, keys) as gateways:
        if named and not dry_run:  # naming a gateway accepts its key, as in `kith deploy`
            Rollout(gateways, 0, lambda *_: None).recipients(named)
        if named or len(configs) == 1:
            sites = dict(zip(named or [gateways.choose(None)], configs, strict=True))
        else:
            sites = named_sites(configs)
        for ended in retrain_sites(gateways, sites, rounds_folder, options, jobs, scheduler):
            has_failed |= ended.outcome == "failed"
            click.echo(msgspec.json.encode(ended) if as_json else printable(f"{ended.gateway}: {ended.reason}"))
    sys.exit(1 if has_failed else 0)
