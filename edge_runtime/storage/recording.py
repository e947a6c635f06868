"""recording.db: every reading that the gateway heard, in compressed chunks. Safe to use from any thread."""

import logging
import sqlite3
import threading
import zlib
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import groupby
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np

from edge_runtime.data.history import History, held_at, newest_of_each
from edge_runtime.data.packing import pack_readings, unpack_readings
from edge_runtime.data.readings import NO_READINGS, Readings
from edge_runtime.data.sensors import Sensor
from edge_runtime.errors import KithError
from edge_runtime.settings import Section
from edge_runtime.storage.database import is_damage, open_database, set_aside, writable_if_possible
from edge_runtime.times import DAY, HOUR, NEVER, SECOND, Duration, micros

log = logging.getLogger(__name__)
FORMAT = 1
_SCHEMA = """
CREATE TABLE layouts (id INTEGER PRIMARY KEY, sensors BLOB NOT NULL UNIQUE);
CREATE TABLE chunks (
    id INTEGER PRIMARY KEY AUTOINCREMENT, layout INTEGER NOT NULL, first INTEGER NOT NULL, last INTEGER NOT NULL,
    held BLOB, readings BLOB NOT NULL
);
CREATE INDEX chunks_by_time ON chunks (last, first)
"""
_CHECKPOINT_TABLE = "CREATE TABLE IF NOT EXISTS checkpoint (id INTEGER PRIMARY KEY, chunk INTEGER, packed BLOB)"
"""One row. It is made on first use, since a file of the first release lacks it and is otherwise the same."""
_BULK_BYTES = 2**19
_HELD_EVERY = HOUR
"""This often a chunk also keeps each sensor's newest reading, so that a door shut for a month has a value."""
_EXPIRED_AT_ONCE = 8
"""Chunks that one write may drop for their age, so that a clock that is briefly years ahead costs little."""


class RecordingSettings(Section, frozen=True, kw_only=True):
    """The `[recording]` table of gateway.toml."""

    keep: Duration = Duration(90 * DAY / SECOND)
    max_mib: Annotated[float, msgspec.Meta(ge=0.1)] = 1024
    flush: Duration = Duration(30)
    """The most that a power cut can cost."""


class Recording:
    """Chunks are numbered in the order of writing, which after a jump of the clock is not that of their times."""

    def __init__(self, folder: Path, settings: RecordingSettings) -> None:
        self._path = folder / "recording.db"
        self._settings = settings
        self._db = open_database(self._path, FORMAT, _SCHEMA)
        self._lock = threading.RLock()
        self._held: History | None = None
        self._held_at = -NEVER

    def span(self) -> tuple[int, int] | None:
        """The oldest and newest instant recorded."""
        rows = self._query("SELECT min(first), max(last) FROM chunks")
        return rows[0] if rows and rows[0][0] is not None else None

    def append(self, sensors: tuple[Sensor, ...], readings: Readings, checkpoint: bytes = b"") -> None:
        """Commits a chunk and its checkpoint together, and drops the oldest chunks past the limits.

        Either may be empty. Raises sqlite3.Error if the disk refuses.
        """
        with self._lock:
            self._db = writable_if_possible(self._db)
            if len(readings) and (self._held is None or self._held.sensors != sensors):
                self._held = History(sensors, self._last_words_before(NEVER, sensors))
                self._held_at = -NEVER
            try:
                with self._db:
                    snapshot_at = self._insert_chunk(sensors, readings) if len(readings) else self._held_at
                    if checkpoint:
                        self._db.execute(_CHECKPOINT_TABLE)
                        statement = "REPLACE INTO checkpoint SELECT 0, max(id), ? FROM chunks"
                        self._db.execute(statement, (zlib.compress(checkpoint, 1),))
            except sqlite3.Error as error:
                self._restart_if_damaged(error)
                raise
            if self._held and len(readings):
                self._held = History(sensors, _last_words(self._held.readings, readings))
                self._held_at = snapshot_at

    def checkpoint(self) -> bytes:
        """Empty if there is none, it is damaged, or chunks were written after it without one."""
        if not self._query("SELECT 1 FROM sqlite_master WHERE name = 'checkpoint'"):
            return b""
        query = "SELECT CAST(packed AS BLOB) FROM checkpoint WHERE chunk IS (SELECT max(id) FROM chunks)"
        try:
            return b"".join(zlib.decompress(packed or b"") for (packed,) in self._query(query))
        except zlib.error:
            return b""

    def chunks(self, start: int, end: int) -> Iterator[History]:
        """From `start` to `end`, both included, as it arrived. Each piece has the sensors that it was recorded with."""
        return (chunk for _, chunk in self.numbered_chunks(start, end, 0))

    def in_bulk(self, start: int, end: int) -> Iterator[History]:
        """As `chunks`, with small ones joined. A week is 20,000 chunks, and one by one they take seconds."""
        query = "SELECT id, layout, length(readings) FROM chunks WHERE last >= ? AND first <= ? ORDER BY +id"
        listed = self._query(query, start, end)
        lots = np.cumsum([size for *_, size in listed]) // _BULK_BYTES
        for (layout, _), lot in groupby(zip(listed, lots.tolist(), strict=True), lambda each: (each[0][1], each[1])):
            numbers = [row[0] for row, _ in lot]
            among = ",".join(map(str, numbers))
            rows = self._query(f"SELECT CAST(readings AS BLOB) FROM chunks WHERE id IN ({among}) ORDER BY id")
            try:
                described = self._query("SELECT CAST(sensors AS BLOB) FROM layouts WHERE id = ?", layout)
                found = [History(_sensors(each), unpack_readings(*(row[0] for row in rows))) for (each,) in described]
            except (KithError, msgspec.DecodeError):  # only the damaged one is lost
                found = [chunk for number in numbers if (chunk := self._chunk(number, "readings"))]
            yield from (_within(piece, start, end) for piece in found)

    def numbered_chunks(self, start: int, end: int, after: int) -> Iterator[tuple[int, History]]:
        """As `chunks`, from just past the one numbered `after`. Numbers only grow."""
        query = "SELECT id FROM chunks WHERE last >= ? AND first <= ? AND +id > ? ORDER BY +id"
        for (number,) in self._query(query, start, end, after):
            if chunk := self._chunk(number, "readings"):
                yield number, _within(chunk, start, end)

    def start_within(self, start: int, size: int) -> int:
        """`start`, or a later instant from which the recording takes no more than `size` bytes."""
        for last, taken in self._query(
            "SELECT last, length(readings) FROM chunks WHERE last >= ? ORDER BY last", start
        )[::-1]:
            if (size := size - taken) < 0:
                return last
        return start

    def state_at(self, instant: int, sensors: Sequence[Sensor]) -> Readings:
        """The values that were being held at `instant`, as retained readings at that instant."""
        return held_at(newest_of_each(self._last_words_before(instant, sensors)), instant, sensors)

    def read(self, start: int, end: int, sensors: Sequence[Sensor]) -> History:
        """The state at `start`, then the readings up to `end` in time order."""
        pieces = [chunk.for_sensors(sensors).readings for chunk in self.chunks(start, end)]
        return History(tuple(sensors), Readings.joined([self.state_at(start, sensors), *pieces]).in_time_order())

    def close(self) -> None:
        with self._lock:
            self._db.close()

    def newest_before(self, instant: int, sensors: Sequence[Sensor]) -> Readings:
        """Each sensor's last reading, whether or not it could be heard since."""
        rows = self._last_words_before(instant, sensors)
        return rows[~rows.is_mark]

    def _last_words_before(self, instant: int, sensors: Sequence[Sensor]) -> Readings:
        query = "SELECT id FROM chunks WHERE last < ? AND held IS NOT NULL ORDER BY last DESC LIMIT 1"
        since = next((number for (number,) in self._query(query, instant)), 0)
        later = self._query("SELECT id FROM chunks WHERE id >= ? AND first < ? ORDER BY id", since, instant)
        newest = NO_READINGS
        for number, column in [(since, "held"), *((number, "readings") for (number,) in later)]:
            if chunk := self._chunk(number, column):
                readings = chunk.for_sensors(sensors).readings
                newest = _last_words(newest, readings[readings.time < instant])
        return newest

    def _insert_chunk(self, sensors: tuple[Sensor, ...], readings: Readings) -> int:
        """Gives the time of the last chunk that has the held values."""
        assert self._held
        first = int(readings.time.min())
        last = int(readings.time.max())
        with_held = abs(last - self._held_at) >= _HELD_EVERY
        held = pack_readings(self._held.readings) if with_held else None
        layout = (msgspec.json.encode(sensors),)
        is_new = self._db.execute("INSERT OR IGNORE INTO layouts (sensors) VALUES (?)", layout).rowcount
        self._db.execute(
            "INSERT INTO chunks (layout, first, last, held, readings) "
            "SELECT id, ?, ?, ?, ? FROM layouts WHERE sensors = ?",
            (first, last, held, pack_readings(readings), *layout),
        )
        if is_new:  # each retraining brings one
            self._db.execute("DELETE FROM layouts WHERE id NOT IN (SELECT layout FROM chunks)")
        self._trim(last)
        return last if with_held else self._held_at

    def _chunk(self, number: int, column: str) -> History | None:
        blobs = f"CAST(sensors AS BLOB), CAST({column} AS BLOB)"  # one flipped bit makes a blob text or a number
        query = f"SELECT {blobs} FROM chunks JOIN layouts ON layouts.id = layout WHERE chunks.id = ?"
        for layout, packed in self._query(query, number):
            try:
                return History(_sensors(layout), unpack_readings(packed))
            except (KithError, msgspec.DecodeError) as error:
                log.error("a chunk of %s is skipped: %s", self._path, error)
        return None

    def _trim(self, now: int) -> None:
        drop = "DELETE FROM chunks WHERE id IN (SELECT id FROM chunks WHERE last < ? ORDER BY last LIMIT ?)"
        self._db.execute(drop, (now - micros(self._settings.keep), _EXPIRED_AT_ONCE))
        used = "SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, "
        while self._db.execute(used + "pragma_page_size").fetchone()[0] > self._settings.max_mib * 2**20:
            if not self._db.execute("DELETE FROM chunks WHERE id = (SELECT min(id) FROM chunks)").rowcount:
                break

    def _query(self, query: str, *values: int) -> list[Any]:
        with self._lock:
            try:
                return self._db.execute(query, values).fetchall()
            except sqlite3.Error as error:
                if not self._restart_if_damaged(error):
                    raise
                return []

    def _restart_if_damaged(self, error: sqlite3.Error) -> bool:
        if is_damage(error):
            self._db.close()
            set_aside(self._path, error)
            self._db = open_database(self._path, FORMAT, _SCHEMA)
            self._held_at = -NEVER
        return is_damage(error)


@lru_cache(maxsize=2)
def _sensors(layout: bytes) -> tuple[Sensor, ...]:
    return msgspec.json.decode(layout, type=tuple[Sensor, ...])


def _within(piece: History, start: int, end: int) -> History:
    inside = (piece.readings.time >= start) & (piece.readings.time <= end)
    return piece if inside.all() else History(piece.sensors, piece.readings[inside])


def _last_words(earlier: Readings, later: Readings) -> Readings:
    """Each sensor's last reading, and then its last mark if that came after it."""
    rows = Readings.joined([earlier, later])
    newest = newest_of_each(rows)
    return Readings.joined([newest_of_each(rows[~rows.is_mark]), newest[newest.is_mark]])
