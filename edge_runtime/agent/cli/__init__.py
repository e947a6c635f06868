"""`kith-agent`, the gateway's command."""

import os

import click

from edge_runtime import __version__
from edge_runtime.command_line import Commands


@click.group(cls=Commands, package="edge_runtime.agent.cli.commands")
@click.version_option(__version__)
def kith_agent() -> None:
    """Run a Kithwatch bundle against the sensors on an MQTT broker."""


def main() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # read when numpy loads; its spare threads would spin
    kith_agent()
