"""The options that say which gateway this is."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click

from edge_runtime.command_line import EXISTING_FILE, FOLDER, set_option


def gateway_options(command: Callable[..., None]) -> Callable[..., None]:
    """Hands the command its `config: GatewayConfig`."""

    @click.option("--config", "path", type=EXISTING_FILE, envvar="KITH_CONFIG", help="The gateway's TOML file.")
    @click.option("--broker", metavar="URL", help="mqtt://host:1883, mqtts://host:8883, or ws:// and wss://.")
    @click.option("--gateway", metavar="ID", help="This gateway's name in topics. Default: the host name.")
    @click.option("--state", type=FOLDER, help="Where the recording, alerts and examples are kept.")
    @click.option("--trust", type=EXISTING_FILE, help="The site's trust.json. Without it, updates are refused.")
    @set_option
    @wraps(command)
    def with_config(path: Path | None, broker: str | None, overrides: tuple[str, ...], **rest: Any) -> None:
        from edge_runtime.agent.config import load_config

        given = {name: rest.pop(name) for name in ("gateway", "state", "trust")}
        command(config=load_config(path, overrides, broker, **given), **rest)

    return with_config
