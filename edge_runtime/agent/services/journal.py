"""Keeps each change of activity and each cleared alert, so that a console opened later can show them."""

from __future__ import annotations

import logging
import sqlite3
import time
from collections import deque
from typing import TYPE_CHECKING, cast

import msgspec

from edge_runtime.agent.parts.running import Running
from edge_runtime.agent.parts.service import Command, Service
from edge_runtime.agent.viewing.messages import AskJournal, Journal, Spell
from edge_runtime.alerts.alert import Alert, Change
from edge_runtime.commands.messages import Sealed
from edge_runtime.data.readings import Readings
from edge_runtime.engine.engine import Engine
from edge_runtime.storage.store import Store
from edge_runtime.tasks.results import Result
from edge_runtime.times import micros, to_instant

if TYPE_CHECKING:
    from edge_runtime.tasks.activity.spec import Activity

log = logging.getLogger(__name__)
_KEPT = {"spells": 20_000, "cleared": 1000}
_GIVEN = {"spells": 5000, "cleared": 200}
_WRITE_EVERY_S = 300
"""To spare the SD card. It is the most that a power cut can cost."""


class Journalling(Service):
    """Answers the command `journal`, from two tables of its own in the store."""

    def __init__(self, keep_s: float, running: Running, store: Store) -> None:
        self._keep_s = keep_s
        self._running = running
        self._store = store
        self._unwritten: dict[str, deque[tuple[int, bytes]]] = {kind: deque(maxlen=_KEPT[kind]) for kind in _KEPT}
        self._written_at = time.monotonic()
        self._has_activity = False
        self._label = ""

    def on_switch(self, engine: Engine) -> None:
        self._has_activity = "activity" in engine.tasks

    def on_readings(self, readings: Readings, results: list[Result]) -> None:
        if self._has_activity:
            for result in cast("list[Activity]", results):
                if result.task == "activity" and result.label != self._label:
                    self._label = result.label
                    instant = to_instant(result.time)
                    spell = Spell(time=instant, label=self._label, confidence=result.confidence, sensors=result.sensors)
                    self._unwritten["spells"].append((instant, msgspec.json.encode(spell)))

    def on_alert(self, change: Change) -> None:
        if change.alert.state == "cleared":
            self._unwritten["cleared"].append((to_instant(change.alert.time), msgspec.json.encode(change.alert)))

    def tick(self) -> None:
        if time.monotonic() - self._written_at >= _WRITE_EVERY_S:
            self.close()

    def close(self) -> None:
        self._written_at = time.monotonic()
        oldest = self._running.now - micros(self._keep_s)
        try:
            for kind, rows in self._unwritten.items():
                if rows:
                    with self._store.db as db:
                        db.execute(f"CREATE TABLE IF NOT EXISTS {kind} (time INTEGER NOT NULL, json BLOB NOT NULL)")
                        newest = f"(SELECT max(rowid) FROM {kind})"
                        db.executemany(f"INSERT INTO {kind} VALUES (?, ?)", rows)
                        db.execute(f"DELETE FROM {kind} WHERE time < ? OR rowid <= {newest} - ?", (oldest, _KEPT[kind]))
                    rows.clear()
        except sqlite3.Error as error:  # the recorder reports a failing disk; these are tried again
            log.debug("the journal is not written: %s", error)

    def commands(self) -> dict[str, Command]:
        return {"journal": Command(AskJournal, self._journal, polled=True)}

    def _journal(self, asked: AskJournal) -> Sealed:
        spells = self._newest("spells", asked.end)
        cleared = self._newest("cleared", asked.end)

        def make() -> bytes:
            earlier = sum(instant <= asked.start for instant, _ in spells)
            journal = Journal(
                spells=[msgspec.json.decode(row, type=Spell) for _, row in spells[max(0, earlier - 1) :]],
                cleared=[msgspec.json.decode(row, type=Alert) for instant, row in cleared if instant >= asked.start],
            )
            return msgspec.msgpack.encode(journal)

        return Sealed(make)

    def _newest(self, kind: str, end: int) -> list[tuple[int, bytes]]:
        """Up to `end`, oldest first."""
        db = self._store.db
        rows = [row for row in self._unwritten[kind] if row[0] <= end]
        if db.execute("SELECT 1 FROM sqlite_master WHERE name = ?", (kind,)).fetchone():
            rows += db.execute(f"SELECT * FROM {kind} WHERE time <= ? ORDER BY rowid DESC LIMIT ?", (end, _GIVEN[kind]))
        return sorted(rows, key=lambda row: row[0])[-_GIVEN[kind] :]
