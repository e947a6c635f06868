"""Raises an alert when the gateway itself cannot do its job. Nobody reads a status that seemed fine yesterday."""

import time

from edge_runtime.agent.parts.alert_desk import GATEWAY, AlertDesk
from edge_runtime.agent.parts.brokers import Brokers
from edge_runtime.agent.parts.failures import Failures
from edge_runtime.agent.parts.recorder import Recorder
from edge_runtime.agent.parts.running import Running
from edge_runtime.agent.parts.service import Service
from edge_runtime.mqtt.link import Link
from edge_runtime.tasks.results import Concern
from edge_runtime.times import MINUTE

_LINK_PATIENCE_S = 300.0
"""Longer than a broker or a router takes to restart."""
_CLEAR_AFTER = 2 * MINUTE
_LINK = f"{GATEWAY}broker/"


class SelfCheck(Service):
    """Watches the disk, each broker and the engine's own faults. A trouble ends only when the part is seen to work."""

    def __init__(
        self, running: Running, brokers: Brokers, recorder: Recorder, alerts: AlertDesk, failures: Failures
    ) -> None:
        self._running = running
        self._brokers = brokers
        self._recorder = recorder
        self._alerts = alerts
        self._failures = failures
        self._link_fine_at = dict.fromkeys(brokers.links, time.monotonic())

    def tick(self) -> None:
        if self._running.on_data_time:
            return  # a replay's alerts are those of its readings
        raised = self._alerts.raised(GATEWAY)
        troubles: dict[str, str | None] = {
            key: "" for key in raised if key.startswith(_LINK)
        }  # may be gone from config
        troubles |= {_LINK + (name or "main"): self._link_trouble(link) for name, link in self._brokers.links.items()}
        troubles[f"{GATEWAY}disk"] = self._disk_trouble()
        troubles[f"{GATEWAY}twin"] = self._twin_trouble()
        troubles[f"{GATEWAY}engine"] = self._engine_trouble()
        now = self._running.now
        concerns = [
            Concern(key=key, time=now, active=bool(trouble), message=trouble, clear_after=_CLEAR_AFTER)
            for key, trouble in troubles.items()
            if trouble is not None and bool(trouble) != (key in raised)
        ]
        if concerns:
            self._alerts.take(concerns)

    # Each of these gives a sentence, or "" if all is well, or None if it cannot tell yet.

    def _disk_trouble(self) -> str | None:
        if problem := self._recorder.problem or self._alerts.disk_problem:
            return f"The gateway's disk is full or failing: {problem}."
        return "" if self._recorder.has_written else None

    def _link_trouble(self, link: Link) -> str | None:
        if link.connected and not link.problems:
            self._link_fine_at[link.name] = time.monotonic()
            return ""
        if link.has_twin or time.monotonic() - self._link_fine_at[link.name] < _LINK_PATIENCE_S:
            return None
        return f"The gateway is not hearing all of its sensors: {(link.problems or ['no connection'])[0]}."

    def _twin_trouble(self) -> str | None:
        links = self._brokers.links.values()
        if any(link.has_twin for link in links):
            return "Another gateway seems to have the same id, as from a cloned card, and both lose readings."
        return "" if all(link.connected for link in links) else None

    def _engine_trouble(self) -> str:
        problem = self._failures.problem if self._failures.count["engine"] else ""
        return problem and f"The gateway may miss alerts because of an {problem}."
