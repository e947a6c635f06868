import os
import secrets
import sys
import tempfile
import time
import webbrowser
from contextlib import suppress
from pathlib import Path

import click

from edge_runtime.errors import KithError
from training.console import HOW_TO_GET, is_installed

_STORY_S = 20
_WATCHED_S = 90


@click.command("demo")
@click.option(
    "--seconds",
    type=click.FloatRange(0.1),
    help=f"How long its day takes. Default: {_WATCHED_S} with the console, else {_STORY_S}.",
)
@click.option(
    "--console/--no-console", default=None, help="Open the web console, until Ctrl-C. Default: at a terminal."
)
def command(seconds: float | None, console: bool | None) -> None:
    """Simulate a home, train on it, and watch the real agent raise alerts."""
    if console and not is_installed():
        raise KithError(HOW_TO_GET)
    if console is None and (console := sys.stdin.isatty() and sys.stdout.isatty()) and not is_installed():
        click.echo(f"Running without the console: {HOW_TO_GET}", err=True)
        console = False
    with tempfile.TemporaryDirectory(prefix="kith-demo-") as scratch:
        if console:
            _on_the_console(Path(scratch), seconds or _WATCHED_S)
        else:
            _as_a_story(Path(scratch), seconds or _STORY_S)
    click.echo("\nNext, on your own data: kith train history.csv -o site.kith")


def _as_a_story(folder: Path, seconds: float) -> None:
    from training.demo.show import play_last_day, prepare, running_site

    prepared = prepare(folder)
    with running_site(folder, prepared) as broker:
        play_last_day(prepared, broker, seconds)


def _on_the_console(folder: Path, seconds: float) -> None:
    from export.keys import TRUST_FILE, Keys
    from training.console.server import serving
    from training.demo.show import GATEWAY, play_last_day, prepare, running_site

    prepared = prepare(folder)
    keys = Keys.create(folder / "keys", secrets.token_hex(16))
    with (
        suppress(KeyboardInterrupt),
        running_site(folder, prepared, "--trust", keys.folder / TRUST_FILE) as broker,
        serving(broker, keys) as address,
    ):
        page = f"{address}#/gateway={GATEWAY}"
        play_last_day(prepared, broker, seconds, lambda: _open(page))
        click.echo(f"\nThe day is over. Drag over a chart to teach a fault, at {page}\nCtrl-C ends the demo.")
        while True:
            time.sleep(3600)


def _open(page: str) -> None:
    click.echo(f"\nThe console is at {page}")
    # With no display, the only browsers are those that would take over this terminal.
    if sys.platform != "linux" or os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"):
        webbrowser.open(page)
