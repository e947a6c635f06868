from __future__ import annotations

import re
from datetime import datetime, time, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from edge_runtime.command_line import EXISTING_FILE, NEW_FILE
from edge_runtime.errors import KithError
from edge_runtime.times import Duration, to_datetime, zone
from training.cli.keys_option import keys_option
from training.cli.options import broker_options, gateway_option

if TYPE_CHECKING:
    from edge_runtime.mqtt.broker import BrokerSettings
    from edge_runtime.teaching.messages import Lesson
    from export.keys import Keys
    from training.config.site import Site
    from training.remote.gateways import Gateways

_ACTIONS = ("label", "table", "listing", "undo", "export", "imported")
_DETAILS = ("sensor", "start", "end", "last", "alert")
_CLOCK = re.compile(r"([01]?\d|2[0-3]):([0-5]\d)(?::([0-5]\d))?")


@click.command("teach")
@click.argument("label", required=False)
@click.option("--sensor", help="The sensor that had the fault. Without one, LABEL is `normal` or an activity.")
@click.option(
    "--start", "--from", metavar="TIME", help="In the site's zone: 2026-01-31 02:10, or 02:10 for the latest."
)
@click.option("--end", "--to", metavar="TIME", help="Included. Default: now.")
@click.option("--last", metavar="SPAN", help="The interval's length, such as 30m, in place of --start.")
@click.option("--alert", metavar="ID", help="Take the interval from an anomaly or fault alert, or from the `latest`.")
@click.option("--file", "table", type=EXISTING_FILE, help="Teach each row of a table of start,end,sensor,label.")
@click.option("--list", "listing", is_flag=True, help="List the gateway's examples.")
@click.option("--undo", metavar="ID", help="Remove an example, or the `latest`.")
@click.option("--export", type=NEW_FILE, help="Save all examples, with their readings.")
@click.option("--import", "imported", type=EXISTING_FILE, help="Give the gateway the examples of an export.")
@click.option("--rename", metavar="OLD=NEW", multiple=True, help="With --import: this gateway's name for a sensor.")
@broker_options()
@gateway_option
@keys_option(required=False)
def command(broker: BrokerSettings, gateway: str | None, keys: Keys | None, **asked: Any) -> None:
    """Tell a gateway what an interval was, or manage what it has been told.

    \b
    kith teach loose_wire --sensor pump/temperature --start 02:10 --end 03:00
    kith teach normal --alert latest
    kith teach cooking --last 20m
    """
    from training.config.site import Site
    from training.remote.gateways import Gateway, Gateways

    if sum(bool(asked[name]) for name in _ACTIONS) != 1:
        raise click.UsageError("give one of LABEL, --file, --list, --undo, --export and --import")
    if (not asked["label"] and any(asked[name] for name in _DETAILS)) or (asked["rename"] and not asked["imported"]):
        raise click.UsageError(
            "--sensor, --start, --end, --last and --alert go with a LABEL, and --rename with --import"
        )
    if keys is None and (asked["listing"] or asked["export"]):
        raise click.UsageError("examples leave a gateway only sealed; give --keys")
    with Gateways(broker, keys) as gateways:
        name = gateways.choose(gateway)
        site = Site.from_table({"site": {"timezone": gateways.statuses().get(name, Gateway()).status.timezone}})
        _act(gateways, name, site, asked)


def _act(gateways: Gateways, gateway: str, site: Site, asked: dict[str, Any]) -> None:
    from edge_runtime.teaching.messages import Teach
    from training.describe import table
    from training.outputs import EXAMPLES, check_output
    from training.remote import teaching

    if asked["label"]:
        start, end = typed_interval(asked["start"], asked["end"], site, datetime.now(zone(site.timezone)))
        words = {name: asked[name] or "" for name in ("label", "sensor", "alert")}
        request = Teach(**words, start=start, end=end, seconds=_seconds(asked["last"]))
        _say("taught", teaching.teach(gateways, gateway, request), site)
    elif asked["table"]:
        _teach_table(gateways, gateway, site, asked["table"])
    elif asked["listing"]:
        rows = [
            (each.id, each.task, each.label, each.sensor, *_local(each, site), each.problem or "in use")
            for each in teaching.list_lessons(gateways, gateway)
        ]
        header = ("example", "task", "label", "sensor", f"start ({site.timezone})", "end", "state")
        click.echo(table(header, rows) if rows else f"{gateway} has no examples")
    elif asked["undo"]:
        _say("undid", teaching.undo(gateways, gateway, asked["undo"]), site)
    elif asked["export"]:
        check_output(asked["export"], EXAMPLES)
        examples = teaching.fetch_examples(gateways, gateway)
        teaching.write_examples(asked["export"], examples)
        click.echo(f"wrote {asked['export']}: {len(examples)} example{'s' * (len(examples) != 1)}")
    else:
        if not all(re.fullmatch(".+=.+", pair) for pair in asked["rename"]):
            raise KithError("--rename takes OLD=NEW, such as pump1/temperature=pump2/temperature")
        names = dict(pair.split("=", 1) for pair in asked["rename"])
        for example in teaching.renamed(teaching.load_examples(asked["imported"]), names):
            _say("imported", teaching.send_example(gateways, gateway, example), site)


def typed_interval(start: str | None, end: str | None, site: Site, now: datetime) -> tuple[datetime | None, ...]:
    """A bare time of day is its latest past occurrence; for an end, its first occurrence after the start."""
    from training.history.typed_time import parse_time

    def moment(text: str | None, after: datetime | None) -> datetime | None:
        if not text:
            return None
        if not (clock := _CLOCK.fullmatch(text.strip())):
            return to_datetime(parse_time(text, site))
        near = (after or now).astimezone(zone(site.timezone))
        hour, minute, second = map(int, clock.groups("0"))
        same_day = datetime.combine(near.date(), time(hour, minute, second), near.tzinfo)
        return same_day + timedelta(days=int(same_day < near) if after else -int(same_day > near))

    if end and not _CLOCK.fullmatch(end.strip()):
        now = moment(end, None) or now
    first = moment(start, None)
    return first, moment(end, first)


def _seconds(text: str | None) -> float | None:
    try:
        return float(Duration.parse(text)) if text else None
    except ValueError as error:
        raise KithError(f"--last: {error}") from None


def _teach_table(gateways: Gateways, gateway: str, site: Site, path: Path) -> None:
    from edge_runtime.teaching.messages import Teach
    from training.history.label_files import read_lessons
    from training.remote.teaching import teach

    for row in read_lessons(path, site):
        request = Teach(label=row.label, sensor=row.sensor, start=to_datetime(row.start), end=to_datetime(row.end))
        try:
            _say("taught", teach(gateways, gateway, request), site)
        except KithError as error:
            raise KithError(
                f"{path}, line {row.line}: {error}. Mend it and run this again: no row counts twice"
            ) from None


def _local(lesson: Lesson, site: Site) -> list[str]:
    return [f"{moment.astimezone(zone(site.timezone)):%Y-%m-%d %H:%M:%S}" for moment in (lesson.start, lesson.end)]


def _say(verb: str, lesson: Lesson, site: Site) -> None:
    from training.describe import printable

    start, end = _local(lesson, site)
    where = f" on {', '.join([lesson.sensor, *lesson.others])}" * bool(lesson.sensor)
    unused = f"; not in use: {lesson.problem}" * bool(lesson.problem)
    click.echo(printable(f"{verb} {lesson.id}: {start} to {end} {site.timezone}{where} was {lesson.label}{unused}"))
