"""site.toml as the pages edit it. It stays the truth: its comments are kept, and nothing invalid is written."""

import hashlib
import threading
import tomllib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Literal

from edge_runtime.errors import KithError
from edge_runtime.files import read_text, replacing
from edge_runtime.settings import MAX_CONFIG_BYTES
from training.config.editing import Keys, edited
from training.config.site import Site

SensorKey = Literal["place", "role", "low", "high", "lasting", "ignore", "watch_only"]
SensorEdits = dict[str, dict[SensorKey, bool | int | float | str | None]]
"""By the sensor's name. None takes the key out."""


def sensor_changes(edits: SensorEdits) -> dict[Keys, object]:
    return {("sensors", name, key): value for name, keys in edits.items() for key, value in keys.items()}


def version_of(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


class SiteFile:
    """Read afresh each time, as its owner may edit it by hand at any moment."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._writing = threading.RLock()

    def text(self) -> str:
        return read_text(self.path, "a config file", MAX_CONFIG_BYTES) if self.path.exists() else ""

    def site(self, text: str | None = None) -> Site:
        """Of the file, or of a `text` that would take its place."""
        if text is None:
            return Site.load([self.path])
        try:
            table = tomllib.loads(text)
        except ValueError as error:
            raise KithError(f"{self.path.name} would not be valid TOML: {error}") from None
        return replace(Site.from_table(table, self.path.name, self.path.parent), configs=(self.path,))

    def with_changes(self, changes: Mapping[Keys, object]) -> str:
        self.site()  # an edit by hand may have broken it
        return edited(self.text(), changes)

    def change(self, changes: Mapping[Keys, object]) -> None:
        with self._writing:
            version = version_of(self.text())
            self.write(self.with_changes(changes), version)

    def check_version(self, version: str) -> None:
        if version != version_of(self.text()):
            raise KithError(f"{self.path.name} was changed after this page read it; look again, and then repeat this")

    def write(self, text: str, version: str) -> None:
        """In place of the text of that `version`, and of no other."""
        self.site(text)
        with self._writing:
            self.check_version(version)
            mode = self.path.stat().st_mode & 0o777 if self.path.exists() else 0o666
            with replacing(self.path.resolve(), mode) as file:
                file.write(text.encode())
