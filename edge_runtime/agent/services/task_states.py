"""Keeps what the tasks have learned on the gateway across restarts, updates and jumps of the clock."""

import logging
import sqlite3
from contextlib import suppress

from msgspec.structs import replace

from edge_runtime.agent.parts.running import Running
from edge_runtime.agent.parts.service import Service
from edge_runtime.alerts.alert import Change
from edge_runtime.engine.engine import Engine
from edge_runtime.storage.store import Store
from edge_runtime.tasks.state import TaskState
from edge_runtime.times import HOUR, NEVER

log = logging.getLogger(__name__)
_RECORD = "task_states"
_SAVE_EVERY = HOUR
"""Seldom, to spare the card: after a power cut, warming learns the time since then again."""


class TaskStates(Service):
    """The state of a task that the running bundle lacks is kept too, for a rollback to find."""

    def __init__(self, running: Running, store: Store) -> None:
        self._running = running
        self._store = store
        self._states = store.get(_RECORD, dict[str, TaskState]) or {}
        self._saved_at = -NEVER

    def before_switch(self, old: Engine) -> None:
        self._save(old)

    def prepare(self, engine: Engine, shift: int) -> None:
        # After a boot with the clock behind, a state from the future would stop all learning until then.
        latest = self._running.now if self._running.now > -NEVER else NEVER
        states = {task: replace(each, time=min(each.time + shift, latest)) for task, each in self._states.items()}
        for task in engine.restore_state(states):
            log.warning("what %s had learned on this gateway cannot be read, so it starts from its training", task)

    def on_switch(self, engine: Engine) -> None:
        self._saved_at = self._running.now

    def on_alert(self, change: Change) -> None:
        """Saves at the next tick, so that a power cut cannot part an alert from the state behind it."""
        if change.is_news:
            self._saved_at = -NEVER

    def tick(self) -> None:
        if self._running.engine and abs(self._running.now - self._saved_at) >= _SAVE_EVERY:
            self._save(self._running.engine)

    def close(self) -> None:
        if self._running.engine:
            self._save(self._running.engine)

    def _save(self, engine: Engine) -> None:
        self._saved_at = self._running.now
        if states := engine.save_state():
            self._states = self._states | states
            with suppress(sqlite3.Error):  # the alert desk reports a failing disk
                self._store.put(_RECORD, self._states)
