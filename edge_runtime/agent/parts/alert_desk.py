"""Keeps the alert policy on disk, and announces what it decides."""

import logging
import sqlite3
from collections.abc import Sequence

from edge_runtime.agent.parts.brokers import Brokers
from edge_runtime.agent.parts.outbox import AlertOutbox
from edge_runtime.agent.parts.running import Running
from edge_runtime.agent.parts.service import Service, Services
from edge_runtime.agent.parts.status import StatusBoard
from edge_runtime.agent.parts.write_budget import WriteBudget
from edge_runtime.alerts.alert import Change
from edge_runtime.alerts.policy import AlertPolicy
from edge_runtime.alerts.state import PolicyState
from edge_runtime.engine.engine import Engine
from edge_runtime.storage.store import Store
from edge_runtime.tasks.results import Concern, Contact

log = logging.getLogger(__name__)
GATEWAY = "gateway/"
"""Starts the key of a concern that a service raises, and not the engine."""
_RECORD = "alerts"


class AlertDesk(Service):
    """Takes every concern. An alert is on disk before it is told, unless the disk fails: then telling matters more."""

    def __init__(
        self, running: Running, brokers: Brokers, store: Store, status: StatusBoard, services: Services
    ) -> None:
        self._running = running
        self._store = store
        self._status = status
        self._services = services
        state = store.get(_RECORD, PolicyState) or PolicyState()
        # Nobody saw whether the gateway's own troubles lasted. The timers of the others pause instead.
        state.conditions = {
            key: condition
            for key, condition in state.conditions.items()
            if condition.alert or not key.startswith(GATEWAY)
        }
        self.policy = AlertPolicy("", state)
        self.remembers_until = state.saved_at
        """An alert of this gateway's that is newer than this, and is not known, was lost with its disk."""
        self.outbox = AlertOutbox(brokers, store.db)
        self.disk_problem = ""
        self._has_unsaved = False
        self._saved_as_ending = self._ending()
        self._saved_as_settled = self._settled()
        self._budget = WriteBudget()

    def take(self, concerns: Sequence[Concern], contacts: Sequence[Contact] = ()) -> None:
        changes = self.policy.feed(concerns, self._running.now, contacts)
        if any(change.is_news for change in changes) or (changes and self._settled() != self._saved_as_settled):
            self.announce(changes)
        elif concerns or contacts or changes:
            self._has_unsaved = True  # words that follow a condition are not worth a write each
            for change in changes:
                self._tell_services(change)
            if any(concern.active and concern.key in self._saved_as_ending for concern in concerns):
                self._save()  # or a power cut would bring back an end that has been taken back

    def catch_up(self, engine: Engine, verdicts: Sequence[Concern], contacts: Sequence[Contact]) -> None:
        """Brings the alerts in line with a new engine, given its last word on each condition."""
        self.policy.use(engine.bundle)
        names = {sensor.name for sensor in engine.bundle.manifest.sensors if not sensor.ignored}

        def is_gone(concern: Concern) -> bool:
            if concern.sensors and names.isdisjoint(concern.sensors):
                return True
            return not (concern.key.startswith(GATEWAY) or engine.watches(concern.key))

        now = self._running.now
        self.announce(self.policy.retire(is_gone, now) + self.policy.catch_up(verdicts, now, contacts))

    def raised(self, prefix: str) -> set[str]:
        """The keys that start with `prefix`, of the conditions that hold as far as the policy knows."""
        conditions = self.policy.state.conditions.items()
        return {key for key, condition in conditions if key.startswith(prefix) and condition.ended is None}

    def announce(self, changes: list[Change]) -> None:
        """Call after any change to `policy`."""
        for change in changes:
            if change.is_news:
                self.outbox.add(change.alert)
                log.info("alert %s %s: %s", change.alert.id, change.alert.state, change.alert.message)
        self._save()
        self.outbox.deliver()
        for change in changes:
            self._tell_services(change)
        self._status.is_stale = True

    def on_online(self) -> None:
        self.outbox.start_over()

    def tick(self) -> None:
        delivered = self.outbox.drop_delivered()
        if delivered or self.disk_problem or (self._has_unsaved and self._budget.spend()):
            self._save()
        self.outbox.deliver()

    def status(self) -> dict[str, object]:
        return {
            "open_alerts": len(self.policy.state.incidents),
            "settled_alerts": len(self._settled()),
            "alerts_waiting": self.outbox.unsent,
            "alerts_dropped": self.outbox.dropped,
        }

    def problems(self) -> list[str]:
        return [self.disk_problem] if self.disk_problem else []

    def close(self) -> None:
        self.outbox.drop_delivered(settled_after_s=0)
        self._save()

    def _tell_services(self, change: Change) -> None:
        self._services.each(lambda service: service.on_alert(change))

    def _settled(self) -> set[str]:
        return {alert.id for alert in self.policy.open_alerts if alert.settled}

    def _ending(self) -> set[str]:
        conditions = self.policy.state.conditions.items()
        return {key for key, condition in conditions if condition.ended is not None or condition.awaits_report}

    def _save(self) -> None:
        self._store.try_the_disk_again()
        self.policy.state.saved_at = self._running.now
        try:
            with self._store.db as database:
                self.outbox.write(database)
                self._store.put(_RECORD, self.policy.state)
        except sqlite3.Error as error:
            self.disk_problem = f"alerts cannot be saved ({error}) and would not survive a restart; check the disk"
            return
        self.outbox.written()
        self.disk_problem = ""
        self._has_unsaved = False
        self._saved_as_ending = self._ending()
        self._saved_as_settled = self._settled()
