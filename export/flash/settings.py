"""A gateway's /etc/kithwatch, with every secret in a file of its own under secrets/."""

from pathlib import Path
from typing import Any

import tomli_w
from paho.mqtt.client import Client

from edge_runtime.agent.config import GatewayConfig
from edge_runtime.errors import KithError
from edge_runtime.mqtt.broker import BrokerSettings
from edge_runtime.settings import typed
from edge_runtime.updates.trust import Trust

_ETC = "/etc/kithwatch"
_PLACES = {"state": "/var/lib/kithwatch", "trust": f"{_ETC}/trust.json", "bundle": f"{_ETC}/site.kith"}
SECRETS = "secrets/"
PASSWORD_VARIABLE = "KITH_GATEWAY_PASSWORD"
"""Not KITH_BROKER_PASSWORD: that is the workstation's own login, which may write to every gateway."""


def gateway_files(table: dict[str, Any], where: str, bundle: bytes, trust: Trust) -> dict[str, bytes]:
    """By their path in that folder. `table` is a gateway.toml whose files are on this machine."""
    config = typed(table, GatewayConfig, where)
    files = {"site.kith": bundle, "trust.json": trust.to_bytes()}
    table = table | _PLACES | {"broker": _carried(config.broker, "broker", files, config.gateway)}
    if config.brokers:
        table["brokers"] = {
            name: _carried(settings, f"brokers.{name}", files) for name, settings in config.brokers.items()
        }
    heading = "# After a change here: sudo systemctl restart kithwatch\n\n"
    return files | {"gateway.toml": (heading + tomli_w.dumps(table)).encode()}


def _carried(broker: BrokerSettings, key: str, files: dict[str, bytes], gateway: str = "") -> dict[str, Any]:
    """The broker's table on the gateway. Adds the files that it names to `files`."""
    broker.client(Client, password_env="")  # refuses what the agent would, while someone is there to read it
    parts = broker.url_parts
    if parts.query:
        raise KithError(f"{key}: a URL's query may hold a token, which would stay on the card; give a password instead")
    url = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path if broker.address.is_websocket else ''}"
    table: dict[str, Any] = {"url": url, "protocol": str(broker.protocol), "qos": broker.qos}
    variable = broker.password_env or (PASSWORD_VARIABLE if gateway else "")
    username, password = broker.login(variable)
    if username := username or (gateway if password else ""):
        table["username"] = username
    if not password and (broker.password_env or broker.password_file or (username and not broker.cert_file)):
        remedy = f"give --password-file, or set {variable}" if gateway else "give its `password_file`"
        raise KithError(f"{key}: the gateway's login has no password; {remedy}")
    # FAT, the boot partition's file system, takes few characters in a name and ignores their case.
    stem = SECRETS + ("broker" if gateway else f"broker-{len(files)}")
    contents = {"password_file": (f"{stem}.password", password.encode())} if password else {}
    for kind in ("ca", "cert", "key"):
        if given := getattr(broker, f"{kind}_file"):
            contents[f"{kind}_file"] = f"{stem}.{kind}.pem", _certificate(given, kind)
    for setting, (name, content) in contents.items():
        files[name] = content
        table[setting] = f"{_ETC}/{name}"
    return table


def _certificate(path: Path, kind: str) -> bytes:
    content = path.read_bytes()
    if kind == "ca" and b"PRIVATE KEY" in content:
        raise KithError(f"{path} holds the CA's private key, which must not go on a card; give its certificate alone")
    return content
