"""A gateway's trust: the file placed on it, and the newer versions that it has since been shown."""

import logging
import threading
from collections.abc import Sequence
from pathlib import Path

from edge_runtime.commands.limits import MAX_MESSAGE_BYTES
from edge_runtime.errors import KithError
from edge_runtime.files import replacing
from edge_runtime.updates.trust import Signed, Trust

log = logging.getLogger(__name__)


def read_trust(path: Path) -> Trust:
    try:
        with path.open("rb") as file:
            return Trust.from_bytes(file.read(MAX_MESSAGE_BYTES + 1))
    except OSError as error:
        raise KithError(f"{path}: {error.strerror}; `kith keys new` makes a trust file") from None
    except KithError as error:
        raise KithError(f"{path}: not a usable trust file ({error}); copy the site's trust.json again") from None


class TrustStore:
    """Commands and updates share one, from their two threads."""

    def __init__(self, placed: Path, state: Path) -> None:
        self.trust = read_trust(placed)
        self._path = state / "learned-trust.json"
        self._lock = threading.Lock()
        if self._path.exists():
            try:
                self.trust = self.trust.extended(read_trust(self._path).chain)
            except KithError as error:  # placing a new file by hand is how a site recovers from a lost root key
                log.warning("using only %s: the keys learned earlier do not follow from it (%s)", placed, error)
        self._saved = self.trust

    def learn(self, chain: Sequence[Signed]) -> Trust:
        with self._lock:
            self.trust = self.trust.extended(chain)
            if self.trust is not self._saved:
                try:
                    with replacing(self._path) as file:
                        file.write(self.trust.to_bytes())
                    self._saved = self.trust
                except KithError as error:  # a full disk must not keep a revoked key alive
                    log.warning("trust version %d holds only until a restart: %s", self.trust.keys.version, error)
            return self.trust
