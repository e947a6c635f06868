"""Starts `kith serve`, and stops it."""

import logging
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager

from edge_runtime.mqtt.broker import BrokerSettings
from edge_runtime.mqtt.connection import Connection
from export.keys import Keys
from training.console.app import Console
from training.console.guard import Guard, is_loopback
from training.console.server import address_of, answering, check_token, listening
from training.serve.folder import ServeFolder
from training.serve.owner.routes import OWNERS_PATHS, OwnersPages
from training.serve.site_server import SiteServer, destinations_of

log = logging.getLogger(__name__)
_TURN_S = 0.5


@contextmanager
def staying_on(
    folder: ServeFolder,
    broker: BrokerSettings | None,
    keys: Keys | None,
    urls: Sequence[str] = (),
    host: str = "127.0.0.1",
    port: int = 0,
    token: str = "",
) -> Iterator[tuple[SiteServer, str]]:
    """Gives the server and the address to open. A mistake is refused before anything is written."""
    check_token(token)
    _check(folder, broker, urls)
    with listening(host, port) as listener:
        folder.make()
        bound, port = listener.getsockname()[:2]
        guarded = OWNERS_PATHS if is_loopback(bound) and not token else ("/",)
        token = token or folder.token()
        with closing(SiteServer(folder, broker, keys, urls)) as server, closing(OwnersPages(server)) as pages:
            app = Console(lambda: server.site, pages.overview).app(Guard(token, port, guarded), pages.routes())
            with answering(listener, app), _taking_turns(server):
                yield server, address_of(listener, token)


def _check(folder: ServeFolder, broker: BrokerSettings | None, urls: Sequence[str]) -> None:
    """At the first start, a broker that cannot be reached is more likely mistyped than away."""
    settings = folder.settings()
    destinations_of(settings, urls)
    if broker := broker or settings.broker:
        connection = Connection(broker)
        if not folder.ledger.exists():
            with connection:
                pass


@contextmanager
def _taking_turns(server: SiteServer) -> Iterator[None]:
    stopping = threading.Event()

    def run() -> None:
        failure = ""
        while not stopping.wait(_TURN_S):
            try:
                server.take_turn()
            except Exception as error:  # the next alert matters more than this fault
                if repr(error) != failure:
                    log.exception("a turn failed; going on")
                failure = repr(error)

    thread = threading.Thread(target=run, name="turns", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join()
