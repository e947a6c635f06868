"""Says so when the broker is there and no reading comes."""

import sqlite3
import time
from contextlib import suppress

from edge_runtime.agent.parts.alert_desk import AlertDesk
from edge_runtime.agent.parts.brokers import Brokers
from edge_runtime.agent.parts.intake import Intake
from edge_runtime.agent.parts.running import Running
from edge_runtime.agent.parts.service import Service
from edge_runtime.engine.silence import SILENT
from edge_runtime.storage.recording import Recording
from edge_runtime.storage.store import Store
from edge_runtime.tasks.results import Concern
from edge_runtime.times import MINUTE, spoken

_KEY = "gateway/no_data"
_RECORD = "no_data"
_NEW_SITE_S = 600.0
"""A gateway that has never heard anything is most likely listening to the wrong topics."""
_SAVES = 20
"""On the way to an alert. A power cut then costs a twentieth of the wait at most."""


class NoData(Service):
    """It adds up the connected time, also over restarts, and counts no retained value: no nightly reboot hides it."""

    def __init__(
        self,
        patience_s: float,
        running: Running,
        brokers: Brokers,
        intake: Intake,
        recording: Recording,
        store: Store,
        alerts: AlertDesk,
    ) -> None:
        self._patience_s = patience_s
        self._running = running
        self._brokers = brokers
        self._intake = intake
        self._store = store
        self._alerts = alerts
        self._is_new = recording.span() is None
        self._quiet_since, self._quiet_s = store.get(_RECORD, tuple[int, float]) or (running.now, 0.0)
        self._saved_s = self._quiet_s
        self._ticked_at = time.monotonic()
        self._message = ""

    def tick(self) -> None:
        before = self._ticked_at
        self._ticked_at = time.monotonic()
        now = self._running.now
        if self._intake.heard_live:
            self._intake.heard_live = False
            self._quiet_s = 0.0
            self._quiet_since = now
            self._message = ""
            if _KEY in self._alerts.policy.state.conditions:
                self._alerts.take([Concern(key=_KEY, time=now, active=False)])
        elif self._running.engine and self._brokers.main.connected and not self._message:
            self._quiet_s += self._ticked_at - before
            is_new = self._is_new and not self._intake.readings
            patience = min(self._patience_s, _NEW_SITE_S) if is_new else self._patience_s
            if self._quiet_s >= patience:
                self._message = f"The broker is connected but no reading came for {spoken(patience)}; check the topics."
                if not self._is_told_as_silence():
                    self._alerts.take([Concern(key=_KEY, time=now, active=True, message=self._message)])
        if self._quiet_s < self._saved_s or self._quiet_s - self._saved_s > self._patience_s / _SAVES:
            self.close()

    def problems(self) -> list[str]:
        return [self._message] if self._message else []

    def close(self) -> None:
        if self._quiet_s != self._saved_s:
            self._saved_s = self._quiet_s
            with suppress(sqlite3.Error):  # the alert desk reports a failing disk
                self._store.put(_RECORD, (self._quiet_since, self._quiet_s))

    def _is_told_as_silence(self) -> bool:
        """One sensor's battery that died last month says nothing about the others."""
        conditions = self._alerts.policy.state.conditions
        silences = (each for key, each in conditions.items() if key.startswith(SILENT) and each.alert)
        return any(each.since >= self._quiet_since - MINUTE for each in silences)
