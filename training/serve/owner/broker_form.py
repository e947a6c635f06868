"""The broker's address and login. They are kept only once they have worked, and the password is never given back."""

import tempfile
from pathlib import Path
from urllib.parse import unquote

import msgspec
from msgspec.structs import replace

from edge_runtime.errors import KithError
from edge_runtime.mqtt.broker import PASSWORD_VARIABLE, BrokerSettings
from edge_runtime.mqtt.connection import Connection
from training.serve.folder import write_secret
from training.serve.site_server import SiteServer


class BrokerForm(msgspec.Struct, frozen=True, kw_only=True):
    """What the owner typed."""

    url: str
    username: str = ""
    password: str = ""
    """Empty keeps the stored one, but only for the same address and user."""
    ca: str = ""
    """A certificate in PEM. Empty keeps the stored one, for the same address."""


def shown_url(broker: BrokerSettings) -> str:
    """With no login, and no query, which may hold a token."""
    parts = broker.url_parts
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path if broker.address.is_websocket else ''}"


def broker_view(server: SiteServer) -> dict[str, object] | None:
    if (broker := server.broker) is None:
        return None
    return {
        "url": shown_url(broker),
        "username": broker.username or unquote(broker.url_parts.username or ""),
        "is_fixed": broker is not server.settings.broker,
        "connected": bool(server.site and server.site.connected),
    }


def connect(server: SiteServer, form: BrokerForm) -> None:
    stored = server.settings.broker
    if server.broker is not stored:
        raise KithError("the broker was given with --broker or KITH_BROKER; start `kith serve` without it")
    typed = BrokerSettings(url=form.url.strip())
    address = typed.address
    parts = typed.url_parts
    url = shown_url(typed) + (f"?{parts.query}" if parts.query else "")
    username = form.username.strip() or unquote(parts.username or "")
    password = form.password or unquote(parts.password or "")
    if password and not username:
        raise KithError("a password needs a user name")
    if stored and stored.address == address:
        stored_username, stored_password = stored.login(PASSWORD_VARIABLE)
        password = password or (stored_password or "" if username == stored_username else "")
        broker = replace(stored, url=url, username=username, password_file=None)
    else:
        broker = BrokerSettings(url=url, username=username)
    secrets = {"password_file": ("broker-password", password), "ca_file": ("broker-ca.pem", form.ca)}
    with tempfile.TemporaryDirectory(dir=server.folder.state) as scratch:
        tried = _with_files(broker, secrets, Path(scratch))
        with Connection(tried):
            pass
    broker = _with_files(broker, secrets, server.folder.state)
    if not password:
        (server.folder.state / "broker-password").unlink(missing_ok=True)
    table = msgspec.to_builtins(broker, enc_hook=str) | {"url": url}
    server.folder.change_settings({("broker", key): table.get(key) for key in BrokerSettings.__struct_fields__})
    server.apply_settings()
    if broker == stored:  # but the files that it names may be new
        server.reconnect()


def _with_files(broker: BrokerSettings, secrets: dict[str, tuple[str, str]], folder: Path) -> BrokerSettings:
    """`secrets` has a file's name and its text, by the setting that names it."""
    for setting, (name, text) in secrets.items():
        if text:
            write_secret(folder / name, text)
            broker = replace(broker, **{setting: folder / name})
    return broker
