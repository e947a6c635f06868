"""Options that several `kith` commands take."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from edge_runtime.command_line import EXISTING_FILE
from edge_runtime.errors import KithError

Command = Callable[..., None]
config_option = click.option("--config", "configs", type=EXISTING_FILE, multiple=True, help="The site's TOML file.")
histories_argument = click.argument("histories", metavar="HISTORY...", type=EXISTING_FILE, nargs=-1, required=True)
bundle_argument = click.argument("bundle_path", metavar="BUNDLE", type=EXISTING_FILE)
labels_option = click.option("--labels", type=EXISTING_FILE, help="Activities as start,end,label.")
gateway_option = click.option("--gateway", metavar="ID", help="Default: the only one on the broker.")
gateways_option = click.option(
    "--gateway", "chosen", metavar="ID", multiple=True, help="May be repeated. Default: all of the site's."
)
force_option = click.option(
    "--force", is_flag=True, help="Gateways take it even if it is slower, raises more alerts, or has failed before."
)
port_option = click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8377,
    show_default=True,
    help="The console's. 0 takes any free one.",
)
host_option = click.option(
    "--host", default="127.0.0.1", show_default=True, help="The console's. Any address but loopback needs a token."
)
tasks_option = click.option(
    "--task", "tasks", multiple=True, metavar="NAME", help="Default: every task that the data supports."
)
_LOGIN = {
    "password_file": "A file that holds the broker's password. Default: KITH_BROKER_PASSWORD.",
    "ca_file": "Your own CA's certificate, for mqtts://.",
    "cert_file": "A client certificate.",
    "key_file": "The client certificate's key.",
}


def checked_tasks(tasks: tuple[str, ...]) -> tuple[str, ...]:
    from edge_runtime.tasks import TASKS

    if unknown := [name for name in tasks if name not in TASKS]:
        raise KithError(f"--task {unknown[0]}: the tasks are {', '.join(sorted(TASKS))}; repeat --task for several")
    return tasks


def fleet_options(command: Command) -> Command:
    text = "Fleet: train on this Dask cluster, such as tcp://host:8786."
    command = click.option("--scheduler", metavar="ADDRESS", help=text)(command)
    text = "Fleet: sites at once. Default: one a core."
    return click.option("--jobs", type=click.IntRange(1), metavar="N", help=text)(command)


def duration(text: str) -> float:
    """A click type: seconds, from text such as 90s, 10m or 2h."""
    from edge_runtime.times import Duration

    return float(Duration.parse(text))


def broker_options(flag: str = "--broker", required: bool = True, envvar: str = "") -> Callable[[Command], Command]:
    """Hands the command its `broker: BrokerSettings`, or None where it is not required and not given."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def with_broker(broker: str | None, **rest: Any) -> None:
            from edge_runtime.mqtt.broker import BrokerSettings

            login = {name: rest.pop(name) for name in _LOGIN}
            command(broker=BrokerSettings(url=broker, **login) if broker else None, **rest)

        for name, text in reversed(_LOGIN.items()):
            click.option(f"--{name.replace('_', '-')}", type=EXISTING_FILE, help=text)(with_broker)
        text = "mqtt://[user@]host:1883, mqtts:// for TLS, or ws:// and wss:// for WebSockets."
        variable = "KITH_BROKER" if required else envvar or None
        return click.option(flag, "broker", metavar="URL", required=required, envvar=variable, help=text)(with_broker)

    return decorate
