"""new_devices.db: the messages of devices that no bundle reads yet, as they came, within a cap for each."""

import logging
import sqlite3
from collections import Counter
from collections.abc import Collection
from contextlib import closing
from pathlib import Path

from edge_runtime.agent.new_devices.messages import MAX_DEVICE_BYTES, MAX_PAYLOAD_BYTES
from edge_runtime.errors import KithError
from edge_runtime.storage.database import is_damage, open_database, set_aside

log = logging.getLogger(__name__)
FORMAT = 1
Row = tuple[int, bytes, bool]
"""A message's time, payload and retain flag."""
_SCHEMA = """
CREATE TABLE messages (topic TEXT NOT NULL, time INTEGER NOT NULL, payload BLOB NOT NULL, retained INTEGER NOT NULL);
CREATE INDEX messages_by_topic ON messages (topic)
"""
_ROW_BYTES = 32
"""What SQLite adds to a message's payload and the two copies of its topic."""
_MOST_UNWRITTEN_BYTES = 64 * 1024
"""Of one device between two writes. Past that its messages are dropped."""
_TRIM = f"""
DELETE FROM messages WHERE rowid IN (
    SELECT rowid FROM (
        SELECT rowid, sum(length(payload) + 2 * length(topic) + {_ROW_BYTES}) OVER (ORDER BY rowid DESC) AS size
        FROM messages WHERE topic = ?
    ) WHERE size > {MAX_DEVICE_BYTES}
)"""


class MessageLog:
    """Used from the agent's thread. The file is made when there is first something to write."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / "new_devices.db"
        self._unwritten: dict[str, list[Row]] = {}
        self._unwritten_bytes = Counter[str]()

    def add(self, topic: str, time: int, payload: bytes, retained: bool) -> None:
        if len(payload) <= MAX_PAYLOAD_BYTES and self._unwritten_bytes[topic] < _MOST_UNWRITTEN_BYTES:
            self._unwritten_bytes[topic] += len(payload) + _ROW_BYTES
            self._unwritten.setdefault(topic, []).append((time, bytes(payload), retained))

    def write(self, topics: Collection[str]) -> None:
        """Keeps only the messages of `topics`. What a failing disk does not take is lost: it is only a head start."""
        unwritten = self._unwritten
        self._unwritten = {}
        self._unwritten_bytes.clear()
        if not (unwritten or self._path.exists()):
            return
        try:
            with closing(self._open()) as database, database:
                for topic in unwritten.keys() & set(topics):
                    rows = ((topic, *row) for row in unwritten[topic])
                    database.executemany("INSERT INTO messages VALUES (?, ?, ?, ?)", rows)
                    database.execute(_TRIM, (topic,))
                for (topic,) in database.execute("SELECT DISTINCT topic FROM messages").fetchall():
                    if topic not in topics:
                        database.execute("DELETE FROM messages WHERE topic = ?", (topic,))
        except sqlite3.Error as error:  # the recorder reports a failing disk
            log.debug("new devices' messages are not written: %s", error)
            if is_damage(error):
                set_aside(self._path, error)

    def read(self, topic: str) -> list[Row]:
        """Oldest first."""
        stored = []
        query = "SELECT time, CAST(payload AS BLOB), retained FROM messages WHERE topic = ? ORDER BY rowid"
        try:
            if self._path.exists():
                with closing(self._open()) as database:
                    stored = [(time, payload, bool(flag)) for time, payload, flag in database.execute(query, (topic,))]
        except sqlite3.Error as error:
            raise KithError(f"cannot read {self._path.name}: {error}") from None
        return stored + self._unwritten.get(topic, [])

    def _open(self) -> sqlite3.Connection:
        return open_database(self._path, FORMAT, _SCHEMA)
