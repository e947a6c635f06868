"""Options that several `kith` commands take."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from edge_runtime.command_line import EXISTING_FILE

Command = Callable[..., None]
config_option = click.option("--config", "configs", type=EXISTING_FILE, multiple=True, help="The site's TOML file.")
_LOGIN = {
    "password_file": "A file that holds the broker's password. Default: KITH_BROKER_PASSWORD.",
    "ca_file": "Your own CA's certificate, for mqtts://.",
    "cert_file": "A client certificate.",
    "key_file": "The client certificate's key.",
}


def broker_options(flag: str = "--broker", required: bool = True) -> Callable[[Command], Command]:
    """Hands the command its `broker: BrokerSettings`, or None where it is not required and not given."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def with_broker(broker: str | None, **rest: Any) -> None:
            from edge_runtime.broker import BrokerSettings

            login = {name: rest.pop(name) for name in _LOGIN}
            command(broker=BrokerSettings(url=broker, **login) if broker else None, **rest)

        for name, text in reversed(_LOGIN.items()):
            click.option(f"--{name.replace('_', '-')}", type=EXISTING_FILE, help=text)(with_broker)
        text = "mqtt://[user@]host:1883, or mqtts:// for TLS."
        envvar = "KITH_BROKER" if required else None
        return click.option(flag, "broker", metavar="URL", required=required, envvar=envvar, help=text)(with_broker)

    return decorate
