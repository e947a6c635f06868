"""The retained `kith/<gateway>/status`."""

from __future__ import annotations

import logging
import time
from typing import TYPE_CHECKING

import msgspec
import numpy as np

from edge_runtime import __version__
from edge_runtime.times import NEVER, iso

if TYPE_CHECKING:
    from edge_runtime.agent.agent import Agent

log = logging.getLogger(__name__)
_REFRESH_S, _REFRESH_IN_TROUBLE_S = 60.0, 2.0
_NAMES_LISTED = 50


class StatusBoard:
    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        self._started = self._published_at = time.monotonic()
        self._problems: list[str] = []
        self._bad_payloads = 0
        self._most_heard = 0

    def tick(self) -> None:
        agent, problems = self._agent, self.problems()
        for problem in problems:
            if problem not in self._problems:
                log.warning("%s", problem)
        changed, self._problems = problems != self._problems, problems
        refresh_s = _REFRESH_S if agent.intake.bad_payloads == self._bad_payloads else _REFRESH_IN_TROUBLE_S
        heard = int(np.isfinite(agent.engine.stream.value).sum()) if agent.engine else 0
        if heard > self._most_heard:  # a new gateway is watched closely; a flapping sensor sets no record
            changed, self._most_heard = True, heard
        if changed or agent.status_is_stale or time.monotonic() - self._published_at >= refresh_s:
            self.publish()

    def publish(self) -> None:
        self._published_at, self._agent.status_is_stale = time.monotonic(), False
        self._bad_payloads = self._agent.intake.bad_payloads
        self._agent.publish(self._agent.topic("status"), msgspec.json.encode(self.fields()), 1, True)

    def problems(self) -> list[str]:
        agent = self._agent
        problems = [problem for link in agent.links.values() for problem in link.problems] + agent.intake.problems
        problems += [problem for found in agent.each_service("problems") for problem in found]
        return problems + [problem for problem in (agent.recorder.problem, agent.failures.problem) if problem]

    def fields(self) -> dict[str, object]:
        agent, engine = self._agent, self._agent.engine
        fields: dict[str, object] = {
            "gateway": agent.config.gateway,
            "time": iso(agent.clock.now),
            "version": __version__,
            "uptime_s": round(time.monotonic() - self._started),
            "bundle": engine.bundle.digest if engine else None,
            "problems": self.problems(),
            "counters": self.counters(),
            "last_bad_payload": agent.intake.last_bad_payload,
        }
        if engine:
            manifest, newest = engine.bundle.manifest, int(engine.stream.heard.max())
            missing = np.flatnonzero(np.isnan(engine.stream.value))
            fields |= {
                "site": manifest.site,
                "timezone": manifest.timezone,
                "tasks": list(manifest.tasks),
                "sensors": len(manifest.sensors),
                "sensors_missing": len(missing),
                "missing": [manifest.sensors[index].name for index in missing[:_NAMES_LISTED]],
                "last_reading": iso(newest) if newest > -NEVER else None,
            }
        for more in agent.each_service("status"):
            fields |= more
        return fields

    def counters(self) -> dict[str, int]:
        """Since the agent started, except `late`, which is since the engine did."""
        agent = self._agent
        return {
            "readings": agent.intake.readings,
            "bad_payloads": agent.intake.bad_payloads,
            "late": agent.engine.stream.late if agent.engine else 0,
            "unrecorded": agent.recorder.unrecorded,
            "shed": sum(link.shed for link in agent.links.values()),
            "seconds_behind": sum(link.seconds_behind for link in agent.links.values()),
            "reconnects": sum(max(0, link.connections - 1) for link in agent.links.values()),
            "engine_errors": agent.failures.count["engine"],
            "errors": agent.failures.count.total(),
        }
