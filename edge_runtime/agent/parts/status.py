"""The retained `kith/<gateway>/status`."""

import logging
import time

import msgspec
import numpy as np

from edge_runtime import __version__
from edge_runtime.agent.parts.brokers import Brokers
from edge_runtime.agent.parts.failures import Failures
from edge_runtime.agent.parts.intake import Intake
from edge_runtime.agent.parts.recorder import Recorder
from edge_runtime.agent.parts.running import Running
from edge_runtime.agent.parts.service import Services
from edge_runtime.times import NEVER, iso

log = logging.getLogger(__name__)
_REFRESH_S = 60.0
_REFRESH_IN_TROUBLE_S = 2.0
_NAMES_LISTED = 50


class StatusBoard:
    """Gathers the status from the parts and the services, and sends it when it has changed or is a minute old."""

    def __init__(
        self,
        gateway: str,
        running: Running,
        brokers: Brokers,
        intake: Intake,
        recorder: Recorder,
        failures: Failures,
        services: Services,
    ) -> None:
        self._gateway = gateway
        self._running = running
        self._brokers = brokers
        self._intake = intake
        self._recorder = recorder
        self._failures = failures
        self._services = services
        self.is_stale = False
        """Set it to have the status sent at the next tick."""
        self._started = self._published_at = time.monotonic()
        self._problems: list[str] = []
        self._bad_payloads = 0
        self._most_heard = 0

    def tick(self) -> None:
        problems = self.problems()
        for problem in problems:
            if problem not in self._problems:
                log.warning("%s", problem)
        changed = problems != self._problems
        self._problems = problems
        refresh_s = _REFRESH_S if self._intake.bad_payloads == self._bad_payloads else _REFRESH_IN_TROUBLE_S
        heard = int(np.isfinite(self._running.engine.stream.value).sum()) if self._running.engine else 0
        if heard > self._most_heard:  # a new gateway is watched closely; a flapping sensor sets no record
            changed = True
            self._most_heard = heard
        if changed or self.is_stale or time.monotonic() - self._published_at >= refresh_s:
            self.publish()

    def publish(self) -> None:
        self._published_at = time.monotonic()
        self.is_stale = False
        self._bad_payloads = self._intake.bad_payloads
        self._brokers.publish(self._brokers.topic("status"), msgspec.json.encode(self.fields()), 1, True)

    def problems(self) -> list[str]:
        problems = [
            problem for link in self._brokers.links.values() for problem in link.problems
        ] + self._intake.problems
        problems += [problem for found in self._services.each(lambda service: service.problems()) for problem in found]
        return problems + [problem for problem in (self._recorder.problem, self._failures.problem) if problem]

    def fields(self) -> dict[str, object]:
        engine = self._running.engine
        fields: dict[str, object] = {
            "gateway": self._gateway,
            "time": iso(self._running.clock.now),
            "version": __version__,
            "uptime_s": round(time.monotonic() - self._started),
            "bundle": engine.bundle.digest if engine else None,
            "problems": self.problems(),
            "counters": self.counters(),
            "last_bad_payload": self._intake.last_bad_payload,
        }
        if engine:
            manifest = engine.bundle.manifest
            newest = int(engine.stream.heard.max())
            is_read = np.array([not sensor.ignored for sensor in manifest.sensors])
            missing = np.flatnonzero(np.isnan(engine.stream.value) & is_read)
            fields |= {
                "site": manifest.site,
                "timezone": manifest.timezone,
                "tasks": list(manifest.tasks),
                "sensors": int(is_read.sum()),
                "sensors_missing": len(missing),
                "missing": [manifest.sensors[index].name for index in missing[:_NAMES_LISTED]],
                "last_reading": iso(newest) if newest > -NEVER else None,
            }
        for more in self._services.each(lambda service: service.status()):
            fields |= more
        return fields

    def counters(self) -> dict[str, int]:
        """Since the agent started, except `late`, which is since the engine did."""
        return {
            "readings": self._intake.readings,
            "bad_payloads": self._intake.bad_payloads,
            "late": self._running.engine.stream.late if self._running.engine else 0,
            "unrecorded": self._recorder.unrecorded,
            "shed": sum(link.shed for link in self._brokers.links.values()),
            "seconds_behind": sum(link.seconds_behind for link in self._brokers.links.values()),
            "reconnects": sum(max(0, link.connections - 1) for link in self._brokers.links.values()),
            "engine_errors": self._failures.count["engine"],
            "errors": self._failures.count.total(),
        }
