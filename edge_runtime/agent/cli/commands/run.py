from __future__ import annotations

import gc
import logging
import signal
from pathlib import Path
from typing import TYPE_CHECKING

import click

from edge_runtime.agent.cli.options import gateway_options
from edge_runtime.command_line import EXISTING_FILE

if TYPE_CHECKING:
    from edge_runtime.agent.config import GatewayConfig


@click.command("run")
@click.argument("bundle", type=EXISTING_FILE, required=False)
@gateway_options
def command(bundle: Path | None, config: GatewayConfig) -> None:
    """Read sensors, record them, and publish results and alerts until stopped.

    BUNDLE needs no signature. A later accepted update takes over from it.
    """
    from edge_runtime.agent.agent import Agent
    from edge_runtime.agent.parts.state_folder import owning
    from edge_runtime.bundle.bundle import Bundle
    from edge_runtime.memory import share_one_heap

    share_one_heap()
    gc.freeze()  # what the imports made need never be searched for garbage again
    logging.basicConfig(level=logging.INFO, format="%(levelname)s %(message)s")
    named = Bundle.read(path) if (path := bundle or config.bundle) else None
    with owning(config.folder):
        stops = [signal.SIGTERM, signal.SIGINT]
        if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:
            stops.append(signal.SIGHUP)
        early: list[int] = []  # warming up takes a while, and to die in it counts against a bundle on trial
        for stop in stops:
            signal.signal(stop, lambda number, _: early.append(number))
        agent = Agent(config, named)
        for stop in stops:
            signal.signal(stop, lambda *_: agent.stop())
        if early:
            agent.stop()
        agent.run()
