"""Runs the console in the background, for `kith console`, `kith serve` and the demo alike."""

import re
import secrets
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn
from starlette.applications import Starlette

from edge_runtime.errors import KithError
from edge_runtime.mqtt.broker import BrokerSettings
from export.keys import Keys
from training.console.app import Console
from training.console.guard import Guard, is_loopback
from training.console.live_site import following

_TOKEN = re.compile(r"[A-Za-z0-9_-]{16,200}")


@contextmanager
def serving(
    broker: BrokerSettings, keys: Keys | None, host: str = "127.0.0.1", port: int = 0, token: str = ""
) -> Iterator[str]:
    """Gives the address to open. Port 0 is any free one. Beyond loopback, a token is made if none is given."""
    check_token(token)
    with listening(host, port) as listener, following(broker, keys) as site:
        bound, port = listener.getsockname()[:2]
        token = token or ("" if is_loopback(bound) else new_token())
        with answering(listener, Console(lambda: site).app(Guard(token, port))):
            yield address_of(listener, token)


def new_token() -> str:
    return secrets.token_urlsafe(24)


def check_token(token: str) -> None:
    if token and not _TOKEN.fullmatch(token):
        raise KithError("KITH_CONSOLE_TOKEN must be 16 to 200 letters, digits, - and _; unset it to have one made")


def listening(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, TypeError) as error:
        why = str(getattr(error, "strerror", None) or error).partition(" (")[0]
        raise KithError(f"cannot listen on {host}:{port} ({why}); choose another --port or --host") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def address_of(listener: socket.socket, token: str) -> str:
    host, port = listener.getsockname()[:2]
    if host in ("0.0.0.0", "::"):
        host = socket.gethostname()
    elif ":" in host:
        host = f"[{host}]"
    return f"http://{host}:{port}/" + (f"?token={token}" if token else "")


@contextmanager
def answering(listener: socket.socket, app: Starlette) -> Iterator[None]:
    config = uvicorn.Config(
        app,
        log_level="error",
        lifespan="off",
        ws="none",
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=2,
    )
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=([listener],), name="console", daemon=True)
    thread.start()
    try:
        yield
    finally:
        server.should_exit = True
        thread.join()
