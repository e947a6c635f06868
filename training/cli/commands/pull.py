from __future__ import annotations

import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from edge_runtime.command_line import NEW_FILE
from edge_runtime.errors import KithError
from edge_runtime.files import PRIVATE
from edge_runtime.times import NEVER, Duration, iso, micros
from training.cli.keys_option import keys_option
from training.cli.options import broker_options, gateway_option

if TYPE_CHECKING:
    from edge_runtime.mqtt.broker import BrokerSettings
    from edge_runtime.teaching.examples import Example
    from export.keys import Keys


@click.command("pull")
@keys_option()
@broker_options()
@gateway_option
@click.option("--since", default="", help="A time in the site's zone, or a span before now such as 7d. Default: all.")
@click.option("--until", default="", help="The same. Default: now.")
@click.option("-o", "--output", type=NEW_FILE, required=True, help="The history to write; gzipped if it ends in .gz.")
@click.option("--labels-to", type=NEW_FILE, help="For taught activities. Default: OUTPUT-labels.csv.")
@click.option("--teach-to", type=NEW_FILE, help="For the other taught examples. Default: OUTPUT-teach.csv.")
def command(
    keys: Keys,
    broker: BrokerSettings,
    gateway: str | None,
    since: str,
    until: str,
    output: Path,
    labels_to: Path | None,
    teach_to: Path | None,
) -> None:
    """Fetch a gateway's recording and taught examples, as files for `kith train`.

    They travel sealed to the site's key, and only you may read the files.
    If it is interrupted, the same command resumes it.
    """
    from edge_runtime.commands.pages import Pull
    from training.history.write import write_long
    from training.outputs import check_tables
    from training.remote.gateways import Gateway, Gateways
    from training.remote.pull import Download, with_contexts
    from training.remote.teaching import fetch_examples
    from training.terminal import note

    stem = Path(output.name.removesuffix(".gz")).stem
    labels_to = labels_to or output.with_name(f"{stem}-labels.csv")
    teach_to = teach_to or output.with_name(f"{stem}-teach.csv")
    check_tables([output, labels_to, teach_to])
    with Gateways(broker, keys) as gateways:
        name = gateways.choose(gateway)
        timezone = gateways.statuses().get(name, Gateway()).status.timezone
        asked = Pull(start=_instant(since, timezone, -NEVER), end=_instant(until, timezone, NEVER))
        if asked.start > asked.end:
            raise KithError("--since is later than --until; swap them")
        download = Download(gateways, name, output, asked, [since, until])
        if download.pages:
            note(f"resuming after page {len(download.pages)}")
        history = download.run(note)
        asked = download.asked
        examples = [each for each in fetch_examples(gateways, name) if each.end >= asked.start]
    examples = [each for each in examples if each.start <= asked.end]
    history = with_contexts(history, examples, asked.start).between(asked.start, asked.end)
    if not len(history.readings):
        raise KithError(f"{name} has recorded nothing{' in that range' * bool(since or until)}; see `kith status`")
    write_long(output, history, PRIVATE)
    note(f"{output}: {len(history.readings):,} readings from {iso(history.start)} to {iso(history.end)}")
    _write_examples(examples, labels_to, teach_to)
    download.discard()


def _instant(text: str, timezone: str, default: int) -> int:
    from training.config.site import Site
    from training.history.typed_time import parse_time

    if not text:
        return default
    try:
        if text.strip()[-1:].isalpha():
            return micros(time.time() - Duration.parse(text))
    except ValueError:
        pass
    return parse_time(text, Site.from_table({"site": {"timezone": timezone}}))


def _write_examples(examples: Sequence[Example], labels_to: Path, teach_to: Path) -> None:
    from training.history.write import write_intervals
    from training.terminal import note

    if taught := [each for each in examples if each.task == "activity"]:
        starts = [each.start for each in taught]
        ends = [each.end + 1 for each in taught]  # a label's end is excluded
        write_intervals(labels_to, starts, ends, mode=PRIVATE, label=[each.label for each in taught])
        note(f"{labels_to}: {len(taught)} taught activities, for `kith train --labels`")
    if taught := [each for each in examples if each.task != "activity"]:
        starts = [each.start for each in taught]
        ends = [each.end for each in taught]
        sensors = [each.sensor for each in taught]
        labels = [each.label for each in taught]
        write_intervals(teach_to, starts, ends, mode=PRIVATE, sensor=sensors, label=labels)
        note(f"{teach_to}: {len(taught)} other examples, for `kith replay --teach`")
