"""The site's keys, as `kith keys new` makes them, and the way of the root key off this machine."""

import io
import zipfile
from pathlib import Path
from typing import Annotated

import msgspec

from edge_runtime.errors import KithError
from export.keys import TRUST_FILE, Keys
from training.serve.folder import write_secret
from training.serve.site_server import SiteServer

_SHORTEST_PASSPHRASE = 10


class PassphraseForm(msgspec.Struct, frozen=True):
    """It is kept as one line of a file."""

    passphrase: Annotated[str, msgspec.Meta(max_length=1000, pattern=r"\A[^\r\n]*\Z")]


class SiteKeys:
    """`kith serve` keeps the passphrase, to start unattended. So the root key should not stay beside it."""

    def __init__(self, server: SiteServer) -> None:
        self._server = server
        self._folder = server.folder
        self._is_backed_up = False

    def view(self) -> dict[str, object]:
        return {
            "exist": self._server.keys is not None,
            "shortest_passphrase": _SHORTEST_PASSPHRASE,
            "root_is_exposed": bool(self._root_keys()) and self._folder.passphrase_file.exists(),
        }

    def create(self, form: PassphraseForm) -> None:
        if (self._folder.keys / TRUST_FILE).exists():
            raise KithError(f"{self._folder.keys} already holds a site's keys; start `kith serve` again to use them")
        if len(form.passphrase) < _SHORTEST_PASSPHRASE:
            raise KithError(f"the passphrase needs {_SHORTEST_PASSPHRASE} characters at least")
        write_secret(self._folder.passphrase_file, form.passphrase)
        self._server.keys = Keys.create(self._folder.keys, form.passphrase)
        self._server.reconnect()

    def backup(self) -> bytes:
        """A zip of the keys, each still encrypted with the passphrase."""
        if self._server.keys is None:
            raise KithError("there are no keys yet")
        with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
            for path in [self._folder.keys / TRUST_FILE, *sorted(self._folder.keys.glob("*.key"))]:
                archive.write(path, f"keys/{path.name}")
        self._is_backed_up = True
        return packed.getvalue()

    def remove_root(self) -> None:
        if not self._is_backed_up:
            raise KithError("download the backup first: it will hold the only copy of the root key")
        for path in self._root_keys():
            path.unlink()

    def _root_keys(self) -> list[Path]:
        return list(self._folder.keys.glob("root-*.key"))
