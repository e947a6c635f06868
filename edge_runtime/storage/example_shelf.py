"""examples.db: every example with its raw readings, in the order taught. Safe to use from any thread."""

import logging
import sqlite3
import threading
from pathlib import Path
from typing import Any

import msgspec

from edge_runtime.errors import KithError
from edge_runtime.storage.database import open_database, writable_if_possible
from edge_runtime.teaching.messages import MAX_EXAMPLE_BYTES, Lesson

log = logging.getLogger(__name__)
FORMAT = 1
MAX_EXAMPLES = 1000
MAX_SHELF_BYTES = 512 * 2**20
_SCHEMA = """
CREATE TABLE examples (
    number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, lesson BLOB NOT NULL, packed BLOB NOT NULL
)
"""


class Shelf:
    """A change is on disk when its method returns."""

    def __init__(self, folder: Path) -> None:
        self._db = open_database(folder / "examples.db", FORMAT, _SCHEMA)
        self._lock = threading.Lock()

    def lessons(self) -> list[Lesson]:
        """SQLite checks its pages' structure, not what a row holds, so a damaged one is passed over."""
        lessons = []
        for number, lesson in self._run("SELECT number, CAST(lesson AS BLOB) FROM examples ORDER BY number"):
            try:
                lessons.append(msgspec.json.decode(lesson, type=Lesson))
            except ValueError as error:
                log.error("example number %d is damaged (%s) and is not used; teach it again", number, error)
        return lessons

    def packed(self, example_id: str) -> bytes:
        for (packed,) in self._run("SELECT packed FROM examples WHERE id = ?", example_id):
            return packed
        raise KithError(f"there is no example {example_id[:40]!r}; `kith teach --list` shows them")

    def put(self, lesson: Lesson, packed: bytes) -> None:
        """An example that is here already becomes the newest."""
        query = "SELECT count(*), total(length(packed)) FROM examples WHERE id != ?"
        ((count, size),) = self._run(query, lesson.id)
        if len(packed) > MAX_EXAMPLE_BYTES:
            raise KithError(f"an example may be {MAX_EXAMPLE_BYTES // 2**20} MiB at most; choose a shorter interval")
        if count >= MAX_EXAMPLES or size + len(packed) > MAX_SHELF_BYTES:
            limit = f"{MAX_EXAMPLES} examples and {MAX_SHELF_BYTES // 2**20} MiB"
            raise KithError(f"a gateway keeps {limit} at most; undo some that are no longer needed")
        statement = "REPLACE INTO examples (id, lesson, packed) VALUES (?, ?, ?)"
        self._run(statement, lesson.id, msgspec.json.encode(lesson), packed)

    def remove(self, example_id: str) -> None:
        self._run("DELETE FROM examples WHERE id = ?", example_id)

    def close(self) -> None:
        with self._lock:
            self._db.close()

    def _run(self, statement: str, *values: object) -> list[Any]:
        try:
            with self._lock:
                self._db = writable_if_possible(self._db)
                with self._db:
                    return self._db.execute(statement, values).fetchall()
        except sqlite3.Error as error:
            raise KithError(f"the gateway cannot use its file of examples ({error}); check the disk") from None
