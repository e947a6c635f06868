"""Reports a sensor whose live values do not fit its history."""

import hashlib
import sqlite3
from contextlib import suppress

import msgspec
import numpy as np

from edge_runtime.agent.parts.alert_desk import AlertDesk
from edge_runtime.agent.parts.brokers import Brokers
from edge_runtime.agent.parts.running import Running
from edge_runtime.agent.parts.service import Service
from edge_runtime.data.misfit import MisfitWatch
from edge_runtime.data.source import Source
from edge_runtime.engine.engine import Engine
from edge_runtime.storage.store import Store
from edge_runtime.tasks.results import Concern
from edge_runtime.times import MINUTE, NEVER, SECOND

_KEY = "gateway/misfit/"
_RECORD = "misfits"
_JUDGE_EVERY = MINUTE
_SAVE_EVERY = 60 * MINUTE
_LONGEST_SAMPLE = 10 * MINUTE
"""A longer gap between ticks is a clock's jump."""


class _Saved(msgspec.Struct):
    sensors: str
    """A digest of the sensors and sources that the evidence is about."""
    watched: list[bool]
    evidence: list[list[float]]


class Misfits(Service):
    """Samples the engine's values at each tick, and keeps the evidence across restarts."""

    def __init__(
        self, sources: dict[str, Source], running: Running, brokers: Brokers, store: Store, alerts: AlertDesk
    ) -> None:
        self._sources = sources
        self._running = running
        self._brokers = brokers
        self._store = store
        self._alerts = alerts
        self._watch: MisfitWatch | None = None
        self._digest = ""
        self._sampled_at = self._judged_at = self._saved_at = -NEVER

    def on_switch(self, engine: Engine) -> None:
        sensors = engine.bundle.manifest.sensors
        digest = hashlib.sha256(msgspec.json.encode([sensors, self._sources])).hexdigest()
        if digest == self._digest:
            return
        self._watch = MisfitWatch(sensors)
        self._digest = digest
        saved = self._store.get(_RECORD, _Saved)
        if saved and saved.sensors == digest:
            self._watch.watched = np.array(saved.watched)
            self._watch.evidence = np.array(saved.evidence)
        elif reported := self._reported():
            self._say(dict.fromkeys(reported, ""))

    def tick(self) -> None:
        watch = self._watch
        engine = self._running.engine
        if watch is None or engine is None or not watch.watched.any():
            return
        now = self._running.now
        if 0 < now - self._sampled_at <= _LONGEST_SAMPLE:
            # Only what came over the wire lately is evidence, and a gateway off the broker hears nothing.
            watch.sample(engine.stream.value, (now - self._sampled_at) / SECOND * self._brokers.main.connected)
        self._sampled_at = now
        if abs(now - self._judged_at) >= _JUDGE_EVERY:
            self._judged_at = now
            reported = self._reported()
            verdicts = watch.verdicts(reported)
            news = {name: verdict for name, verdict in verdicts.items() if bool(verdict) != (name in reported)}
            if news or not watch.watched.any() or abs(now - self._saved_at) >= _SAVE_EVERY:
                self._say(news)
                self.close()

    def status(self) -> dict[str, object]:
        return {"misfits": sorted(self._reported())}

    def close(self) -> None:
        if self._watch:
            self._saved_at = self._running.now
            store = self._store
            with suppress(sqlite3.Error), store.db:  # the alert desk reports a failing disk
                store.put(_RECORD, _Saved(self._digest, self._watch.watched.tolist(), self._watch.evidence.tolist()))

    def _reported(self) -> set[str]:
        conditions = self._alerts.policy.state.conditions
        return {key.removeprefix(_KEY) for key in conditions if key.startswith(_KEY)}

    def _say(self, verdicts: dict[str, str]) -> None:
        self._alerts.take(
            [
                Concern(key=_KEY + name, time=self._running.now, active=bool(message), message=message, sensors=(name,))
                for name, message in verdicts.items()
            ]
        )
