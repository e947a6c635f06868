"""notifications.db: what has been told and what is still to be sent, so that a restart loses and repeats nothing."""

import logging
import sqlite3
from collections.abc import Iterator, MutableMapping
from pathlib import Path
from typing import TypeVar

import msgspec

from edge_runtime.storage.database import open_database, writable_if_possible

log = logging.getLogger(__name__)
T = TypeVar("T")
FORMAT = 1
_SCHEMA = "CREATE TABLE records (kind TEXT, key TEXT, json BLOB NOT NULL, PRIMARY KEY (kind, key)) WITHOUT ROWID"


class Records(MutableMapping[str, T]):
    """One kind of record, in memory. Assign a record again to have a change to it saved."""

    def __init__(self, records: dict[str, T]) -> None:
        self._records = records
        self.unsaved: set[str] = set()

    def __getitem__(self, key: str) -> T:
        return self._records[key]

    def __setitem__(self, key: str, record: T) -> None:
        self._records[key] = record
        self.unsaved.add(key)

    def __delitem__(self, key: str) -> None:
        del self._records[key]
        self.unsaved.add(key)

    def __iter__(self) -> Iterator[str]:
        return iter(self._records)

    def __len__(self) -> int:
        return len(self._records)


class Ledger:
    """All is held in memory too, so a full disk stops no notification. It does no locking of its own."""

    def __init__(self, path: Path) -> None:
        self._database = open_database(path, FORMAT, _SCHEMA, check=True)
        self._kinds: dict[str, Records] = {}
        self.problem = ""

    def records(self, kind: str, record_type: type[T]) -> Records[T]:
        """In the order of their keys."""
        found = {}
        for key, json in self._database.execute("SELECT key, json FROM records WHERE kind = ? ORDER BY key", (kind,)):
            try:
                found[key] = msgspec.json.decode(json, type=record_type)
            except (ValueError, TypeError) as error:
                log.error("a record of the kind %r is damaged (%s) and is left out", kind, error)
        self._kinds[kind] = Records(found)
        return self._kinds[kind]

    @property
    def has_unsaved(self) -> bool:
        return any(records.unsaved for records in self._kinds.values())

    def save(self) -> None:
        """In one transaction. What cannot be saved now is saved by a later call."""
        self._database = writable_if_possible(self._database)
        try:
            with self._database:
                for kind, records in self._kinds.items():
                    for key in records.unsaved:
                        self._write(kind, key, records.get(key))
        except sqlite3.Error as error:
            self.problem = f"Notifications cannot be saved ({error}) and would not survive a restart. Check the disk."
            return
        self.problem = ""
        for records in self._kinds.values():
            records.unsaved.clear()

    def close(self) -> None:
        self.save()
        self._database.close()

    def _write(self, kind: str, key: str, record: object) -> None:
        if record is None:
            self._database.execute("DELETE FROM records WHERE kind = ? AND key = ?", (kind, key))
        else:
            self._database.execute("REPLACE INTO records VALUES (?, ?, ?)", (kind, key, msgspec.json.encode(record)))
