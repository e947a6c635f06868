"""The connections of `kith serve`. It must start without them too: a dead broker is just what it has to tell of."""

import logging
import threading
from contextlib import ExitStack

from edge_runtime.errors import KithError
from edge_runtime.mqtt.broker import BrokerSettings
from export.keys import Keys
from training.console.live_site import LiveSite, following
from training.serve.notifications.feeds import ANNOUNCEMENTS, Journals, session_for
from training.serve.notifications.notifier import Notifier

log = logging.getLogger(__name__)
_RETRY_S = 3.0
_TURN_S = 1.0


class BrokerLink:
    """A thread that connects, and then reads the gateways' journals. Once made, connections mend themselves."""

    def __init__(self, broker: BrokerSettings, keys: Keys | None, notifier: Notifier) -> None:
        self.broker = broker
        self.site: LiveSite | None = None
        self.problem = ""
        self._keys = keys
        self._notifier = notifier
        self._tried = threading.Event()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="broker", daemon=True)
        self._thread.start()

    def wait_for_first_try(self, seconds: float) -> None:
        self._tried.wait(seconds)

    def close(self) -> None:
        self._stopping.set()
        self._thread.join(_RETRY_S)

    def _run(self) -> None:
        while not self._stopping.is_set():
            try:
                self._follow()
            except KithError as error:
                if str(error) != self.problem and not self._stopping.is_set():
                    log.warning("%s; trying again until it works", error)
                self.problem = str(error)
            except Exception:
                log.exception("the link to the broker failed, and starts again")
            self.site = None
            self._tried.set()
            self._stopping.wait(_RETRY_S)

    def _follow(self) -> None:
        with ExitStack() as connections:
            connections.enter_context(session_for(self._notifier, self.broker)).subscribe(ANNOUNCEMENTS)
            self.site = connections.enter_context(following(self.broker, self._keys))
            self.problem = ""
            self._tried.set()
            journals = Journals(self._notifier, self.site)
            while not self._stopping.wait(_TURN_S):
                journals.read_those_due()
