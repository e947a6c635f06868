"""Runs the console in the background, for `kith console` and the demo alike."""

import re
import secrets
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn

from edge_runtime.errors import KithError
from edge_runtime.mqtt.broker import BrokerSettings
from export.keys import Keys
from training.console.app import console_app
from training.console.fleet import fleet_on
from training.console.guard import Guard, is_loopback

_TOKEN = re.compile(r"[A-Za-z0-9_-]{16,200}")


@contextmanager
def serving(
    broker: BrokerSettings, keys: Keys | None, host: str = "127.0.0.1", port: int = 0, token: str = ""
) -> Iterator[str]:
    """Gives the address to open. Port 0 is any free one. Beyond loopback, a token is made if none is given."""
    if token and not _TOKEN.fullmatch(token):
        raise KithError("KITH_CONSOLE_TOKEN must be 16 to 200 letters, digits, - and _; unset it to have one made")
    with _listening(host, port) as listener, fleet_on(broker, keys) as fleet:
        bound, port = listener.getsockname()[:2]
        token = token or ("" if is_loopback(bound) else secrets.token_urlsafe(24))
        config = uvicorn.Config(
            console_app(fleet, Guard(token, port)),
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
        shown = socket.gethostname() if bound in ("0.0.0.0", "::") else f"[{bound}]" if ":" in bound else bound
        try:
            yield f"http://{shown}:{port}/" + (f"?token={token}" if token else "")
        finally:
            server.should_exit = True
            thread.join()


def _listening(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, TypeError) as error:
        why = str(getattr(error, "strerror", None) or error).partition(" (")[0]
        raise KithError(f"cannot listen on {host}:{port} ({why}); choose another --port or --host") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
