import tempfile
from pathlib import Path

import click


@click.command("demo")
@click.option("--seconds", type=click.FloatRange(0.1), default=20, show_default=True, help="How long its day takes.")
def command(seconds: float) -> None:
    """Simulate a home, train on it, and watch the real agent raise alerts."""
    from training.demo.show import play_last_day, prepare, running_site

    with tempfile.TemporaryDirectory(prefix="kith-demo-") as scratch:
        prepared = prepare(Path(scratch))
        with running_site(Path(scratch), prepared) as broker:
            play_last_day(prepared, broker, seconds)
    click.echo("\nNext, on your own data: kith train history.csv -o site.kith")
