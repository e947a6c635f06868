"""Guards the last value of sensors that will not say it again: against a power cut, and against a stale broker."""

import time

import numpy as np

from edge_runtime.agent.parts.brokers import Brokers
from edge_runtime.agent.parts.intake import Intake
from edge_runtime.agent.parts.recorder import Recorder
from edge_runtime.agent.parts.running import Running
from edge_runtime.agent.parts.service import Service
from edge_runtime.agent.parts.write_budget import WriteBudget
from edge_runtime.alerts.alert import Change
from edge_runtime.engine.engine import Engine

_ASK_EVERY_S = 10.0
"""Under a wildcard, asking for one retained message brings them all."""


class LastStates(Service):
    """Has the checkpoint written early when an alert opens or clears, or a sensor that reports on change does.

    At the alert of a limit or a silence, it also asks the broker for that sensor's retained message. If that differs
    after a later gap, it is known to be news, and may clear the alert.
    """

    def __init__(self, running: Running, brokers: Brokers, intake: Intake, recorder: Recorder) -> None:
        self._running = running
        self._brokers = brokers
        self._intake = intake
        self._recorder = recorder
        self._budget = WriteBudget()
        self._on_change = np.zeros(0, np.intp)
        self._written = np.zeros(0)
        self._has_news = False
        self._to_ask: set[str] = set()
        self._asked_at = -_ASK_EVERY_S

    def on_switch(self, engine: Engine) -> None:
        sensors = engine.bundle.manifest.sensors
        self._on_change = np.flatnonzero([not sensor.period and sensor.kind != "event" for sensor in sensors])
        self._written = engine.stream.value[self._on_change]

    def on_alert(self, change: Change) -> None:
        self._has_news |= change.is_news
        if change.is_news and not {"limit", "silent"}.isdisjoint(change.alert.sources):
            self._to_ask.update(change.alert.sensors)
            self._ask_for_copies()

    def tick(self) -> None:
        if (engine := self._running.engine) is None:
            return
        values = engine.stream.value[self._on_change]
        has_changed = not np.array_equal(values, self._written, equal_nan=True)
        if self._has_news or (has_changed and self._budget.spend()):
            self._has_news = False
            self._written = values
            self._recorder.write()
        self._ask_for_copies()

    def _ask_for_copies(self) -> None:
        if self._to_ask and self._brokers.main.connected and time.monotonic() - self._asked_at >= _ASK_EVERY_S:
            self._asked_at = time.monotonic()
            for broker, decoder in self._intake.decoders.items():
                for topic in sorted(decoder.topics_of(self._to_ask)):
                    self._brokers.links[broker].ask_retained(topic)
            self._to_ask.clear()
