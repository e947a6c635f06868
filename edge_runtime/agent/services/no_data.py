"""Says so when the broker is there and no reading comes."""

import time

from edge_runtime.agent.parts.alert_desk import AlertDesk
from edge_runtime.agent.parts.brokers import Brokers
from edge_runtime.agent.parts.intake import Intake
from edge_runtime.agent.parts.running import Running
from edge_runtime.agent.parts.service import Service
from edge_runtime.engine.silence import SILENT
from edge_runtime.storage.recording import Recording
from edge_runtime.tasks.results import Concern
from edge_runtime.times import MINUTE, NEVER, spoken

_KEY = "gateway/no_data"
_NEW_SITE_S = 600.0
"""A gateway that has never heard anything is most likely listening to the wrong topics."""


class NoData(Service):
    """It adds up the connected time, and counts no retained value: a broker that restarts each night hides nothing."""

    def __init__(
        self,
        patience_s: float,
        running: Running,
        brokers: Brokers,
        intake: Intake,
        recording: Recording,
        alerts: AlertDesk,
    ) -> None:
        self._patience_s = patience_s
        self._running = running
        self._brokers = brokers
        self._intake = intake
        self._alerts = alerts
        recorded = recording.span()
        self._is_new, self._quiet_since = recorded is None, recorded[1] if recorded else -NEVER
        self._quiet_s, self._ticked_at = 0.0, time.monotonic()
        self._message = ""

    def tick(self) -> None:
        before = self._ticked_at
        self._ticked_at = time.monotonic()
        if self._intake.heard_live:
            self._intake.heard_live, self._quiet_s, self._message = False, 0.0, ""
            self._quiet_since = self._running.now
            if _KEY in self._alerts.policy.state.conditions:
                self._alerts.take([Concern(key=_KEY, time=self._running.now, active=False)])
        elif self._running.engine and self._brokers.main.connected and not self._message:
            self._quiet_s += self._ticked_at - before
            is_new = self._is_new and not self._intake.readings
            patience = min(self._patience_s, _NEW_SITE_S) if is_new else self._patience_s
            if self._quiet_s >= patience:
                self._message = f"The broker is connected but no reading came for {spoken(patience)}; check the topics."
                if not self._is_told_as_silence():
                    self._alerts.take([Concern(key=_KEY, time=self._running.now, active=True, message=self._message)])

    def problems(self) -> list[str]:
        return [self._message] if self._message else []

    def _is_told_as_silence(self) -> bool:
        """One sensor's battery that died last month says nothing about the others."""
        conditions = self._alerts.policy.state.conditions
        silences = (each for key, each in conditions.items() if key.startswith(SILENT) and each.alert)
        return any(each.since >= self._quiet_since - MINUTE for each in silences)
