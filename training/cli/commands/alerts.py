from __future__ import annotations

import sys
from typing import TYPE_CHECKING

import click

from training.cli.options import broker_options

if TYPE_CHECKING:
    from edge_runtime.alerts.alert import Alert
    from edge_runtime.mqtt.broker import BrokerSettings


@click.command("alerts")
@broker_options()
@click.option("--gateway", metavar="ID", help="Default: all.")
def command(broker: BrokerSettings, gateway: str | None) -> None:
    """List the open alerts, and whatever is muted. Exits 1 if a gateway is offline, as its alerts are then unknown."""
    from edge_runtime.commands.messages import brief
    from training.describe import table
    from training.remote.alerts import mutes_in_words, open_alerts
    from training.remote.gateways import Gateways
    from training.remote.liveness import look_up

    with Gateways(broker) as gateways:
        found = look_up(gateways, [gateway] if gateway else [])
    alerts = open_alerts(broker, gateway)
    doubts = [f"{name} {each.doubt}" for name, each in found.items() if each.doubt]
    for name, each in found.items():
        status = each.gateway.status
        if not (each.doubt or status.bundle):
            doubts.append(f"{name} has no bundle, and watches nothing; deploy one")
        if status.open_alerts and not any(owner == name for owner, _ in alerts):
            doubts.append(
                f"{name} counts {status.open_alerts} open alerts that the broker does not show; check the ACL"
            )
    rows = [
        (name, alert.id, f"{alert.start:%Y-%m-%dT%H:%MZ}", _state(alert), brief(alert.message))
        for name, alert in alerts
    ]
    if rows:
        click.echo(table(("gateway", "alert", "since", "state", "what"), rows))
        if any(alert.settled for _, alert in alerts):
            click.echo("a settled change waits for you: `kith accept ALERT` takes it for the new normal", err=True)
    elif not doubts:
        click.echo("no alert is open")
    for name, each in found.items():
        for line in mutes_in_words(each.gateway.status, listed={alert.id for _, alert in alerts}):
            click.echo(f"{name}: {brief(line)}")
    for doubt in doubts:
        click.echo(brief(doubt), err=True)
    if not all(each.gateway.online for each in found.values()):
        sys.exit(1)


def _state(alert: Alert) -> str:
    words: list[str] = ["settled" if alert.settled else alert.severity]
    if alert.acknowledged:
        words.append("acknowledged")
    if alert.snoozed_until:
        words.append(f"snoozed until {alert.snoozed_until:%Y-%m-%dT%H:%MZ}")
    return ", ".join(words)
