"""How `kith deploy` and `kith rollback` tell of their progress and end."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from training.cli.options import duration

if TYPE_CHECKING:
    from edge_runtime.updates.messages import UpdateVerdict
    from training.remote.rollout import Verdicts

REFUSED = 1
NO_VERDICT = 3
timeout_option = click.option(
    "--timeout", type=duration, default="5m", metavar="SPAN", help="How long to wait with no news. Default: 5m."
)


class Progress:
    """A line for each stage that a gateway passes through, and for each quarter of a transfer."""

    def __init__(self) -> None:
        self._told: dict[str, tuple[str, str, int]] = {}

    def __call__(self, gateway: str, verdict: UpdateVerdict) -> None:
        if self._told.get(gateway) != (stage := (verdict.release, verdict.state, verdict.percent // 25)):
            self._told[gateway] = stage
            if verdict.state in ("fetching", "checking"):
                click.echo(f"{gateway}: {verdict}", err=True)
            else:
                click.echo(f"{gateway}: {verdict}")


def exit_status(verdicts: Verdicts) -> int:
    for gateway in (name for name, verdict in verdicts.items() if verdict is None):
        click.echo(f"{gateway}: no verdict; the release waits on the broker, and `kith status` will show its fate")
    if any(verdict and verdict.failed for verdict in verdicts.values()):
        return REFUSED
    return 0 if all(verdicts.values()) else NO_VERDICT
