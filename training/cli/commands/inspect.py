from pathlib import Path

import click

from training.cli.options import bundle_argument


@click.command("inspect")
@bundle_argument
@click.option("--json", "as_json", is_flag=True, help="Print the manifest instead.")
def command(bundle_path: Path, as_json: bool) -> None:
    """Check a bundle, and show its tasks, sensors, neighbours, scores and sizes."""
    import msgspec

    from edge_runtime.bundle.bundle import Bundle
    from edge_runtime.engine.engine import Engine
    from edge_runtime.settings import plain
    from training.describe import bundle_summary

    bundle = Bundle.read(bundle_path)
    Engine(bundle)  # runs the self-tests
    if as_json:
        click.echo(msgspec.json.format(msgspec.json.encode({"bundle": bundle.digest, **plain(bundle.manifest)})))
    else:
        click.echo(bundle_summary(bundle, bundle_path.stat().st_size))
