"""The folder that `kith serve` works in. docs/serve.md lists its files."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from edge_runtime.errors import KithError
from edge_runtime.files import PRIVATE, read_text, replacing
from edge_runtime.settings import MAX_CONFIG_BYTES, read_toml, typed
from training.config.editing import Keys, edited
from training.console.server import check_token, new_token
from training.serve.settings import ServeSettings

_HEADING = "# What is local to `kith serve`; see docs/serve.md. It holds secrets, so keep it to yourself.\n"


@dataclass(frozen=True)
class ServeFolder:
    """The config and the keys may lie elsewhere."""

    root: Path
    config: Path
    keys: Path

    @classmethod
    def of(cls, root: Path | None, config: Path | None = None, keys: Path | None = None) -> "ServeFolder":
        root = (root or (config.parent if config else Path())).absolute()
        return cls(root, (config or root / "site.toml").absolute(), (keys or root / "keys").absolute())

    @property
    def settings_file(self) -> Path:
        return self.root / "serve.toml"

    @property
    def state(self) -> Path:
        return self.root / "serve"

    @property
    def ledger(self) -> Path:
        return self.state / "notifications.db"

    @property
    def passphrase_file(self) -> Path:
        return self.state / "passphrase"

    @property
    def first_bundle(self) -> Path:
        return self.state / "first.kith"

    def make(self) -> None:
        try:
            self.root.mkdir(0o700, parents=True, exist_ok=True)
            self.state.mkdir(0o700, exist_ok=True)
        except OSError as error:
            raise KithError(f"cannot use the folder {self.root}: {error.strerror}; give another with --dir") from None

    def settings(self) -> ServeSettings:
        table = read_toml(self.settings_file) if self.settings_file.exists() else {}
        return typed(table, ServeSettings, str(self.settings_file))

    def change_settings(self, changes: Mapping[Keys, object]) -> None:
        exists = self.settings_file.exists()
        self.settings()  # an edit by hand may have broken it
        text = edited(read_text(self.settings_file, "a config file", MAX_CONFIG_BYTES) if exists else _HEADING, changes)
        typed(tomllib.loads(text), ServeSettings, self.settings_file.name)
        write_secret(self.settings_file, text)

    def token(self) -> str:
        """It is kept, so that a browser stays let in over restarts."""
        path = self.state / "token"
        if not (path.exists() and (token := read_secret(path))):
            write_secret(path, token := new_token())
        check_token(token)
        return token


def read_secret(path: Path) -> str:
    return read_text(path, "a secret", MAX_CONFIG_BYTES).rstrip("\r\n")


def write_secret(path: Path, text: str) -> None:
    with replacing(path, PRIVATE) as file:
        file.write(text.encode())
