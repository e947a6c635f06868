"""The gateways' keys that a site's workstation has accepted. Bundles are sealed to these and to no others."""

from pathlib import Path
from typing import Literal

import msgspec

from edge_runtime.errors import KithError
from edge_runtime.files import replacing
from edge_runtime.updates.sealed_chunks import seal_content_key

_FILE = "gateways.json"


class _StoredKeys(msgspec.Struct, frozen=True):
    format: Literal[1]
    keys: dict[str, str]


class KnownGateways:
    """Anyone on a broker can claim any key for any gateway. So, as with SSH's known hosts, a key is believed once."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / _FILE
        self.is_unused = not self._path.exists()
        """No key has ever been accepted here."""
        try:
            stored = {} if self.is_unused else msgspec.json.decode(self._path.read_bytes(), type=_StoredKeys).keys
        except (OSError, ValueError) as error:
            raise KithError(f"{self._path}: {error}; restore it, or delete it to accept the keys anew") from None
        self.keys: dict[str, str] = stored
        """By gateway."""

    def accept(self, keys: dict[str, str]) -> None:
        for key in keys.values():
            seal_content_key(b"", key)  # refuses what is no key
        self._save(self.keys | keys)

    def forget(self, gateway: str) -> None:
        if gateway not in self.keys:
            raise KithError(f"{self._path} has no key of {gateway}; `kith keys show` lists those that it has")
        self._save({name: key for name, key in self.keys.items() if name != gateway})

    def _save(self, keys: dict[str, str]) -> None:
        with replacing(self._path) as file:
            file.write(msgspec.json.format(msgspec.json.encode(_StoredKeys(1, keys))) + b"\n")
        self.keys = keys
        self.is_unused = False
