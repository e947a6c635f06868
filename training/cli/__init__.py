"""`kith`, the workstation's command."""

import sys
from importlib.util import find_spec

import click

from edge_runtime import __version__
from edge_runtime.command_line import Commands

_WORKSTATION_LIBRARIES = ("torch", "onnx", "polars", "rich")


@click.group(cls=Commands, package="training.cli.commands")
@click.version_option(__version__)
def kith() -> None:
    """Train models on a site's sensor history, and send them to its gateways."""


def main() -> None:
    if not all(map(find_spec, _WORKSTATION_LIBRARIES)):
        click.echo(
            "Error: this is the gateway install, which has only `kith-agent`. For `kith`, install Kithwatch "
            'again with its extra `train`: in its checkout, run: pip install ".[train]"',
            err=True,
        )
        sys.exit(2)
    kith()
