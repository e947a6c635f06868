"""state.db: the little that must outlive a power cut the moment it is said. Used from the agent's own thread."""

import logging
from pathlib import Path
from typing import TypeVar

import msgspec

from edge_runtime.storage.database import open_database, writable_if_possible

log = logging.getLogger(__name__)
T = TypeVar("T")
FORMAT = 1
_SCHEMA = """
CREATE TABLE records (name TEXT PRIMARY KEY, json BLOB NOT NULL);
CREATE TABLE outbox (number INTEGER PRIMARY KEY, json BLOB NOT NULL)
"""


class Store:
    """A service may keep tables of its own in `db`. `with store.db:` commits, and raises sqlite3.Error if it cannot."""

    def __init__(self, folder: Path) -> None:
        self.db = open_database(folder / "state.db", FORMAT, _SCHEMA, check=True)

    def try_the_disk_again(self) -> None:
        """If the disk was full or read-only at the start, `db` stays read-only until this finds it mended."""
        self.db = writable_if_possible(self.db)

    def get(self, name: str, kind: type[T]) -> T | None:
        """None if there is none, or it is damaged: SQLite checks its pages' structure, not what a row holds."""
        row = self.db.execute("SELECT CAST(json AS BLOB) FROM records WHERE name = ?", (name,)).fetchone()
        try:
            return msgspec.json.decode(row[0], type=kind) if row else None
        except msgspec.DecodeError as error:
            log.error("the record %r is damaged (%s) and is started afresh", name, error)
            return None

    def put(self, name: str, record: object) -> None:
        """Commits, together with whatever else was just written to `db`."""
        with self.db:
            self.db.execute("REPLACE INTO records VALUES (?, ?)", (name, msgspec.json.encode(record)))

    def close(self) -> None:
        self.db.close()
