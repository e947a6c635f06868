"""Answers `kith-agent doctor` through the state folder: it cannot open the recording while the agent has it."""

from __future__ import annotations

import logging
from typing import TYPE_CHECKING

from edge_runtime.agent.service import Service
from edge_runtime.data.history import History
from edge_runtime.data.packing import pack_history
from edge_runtime.files import replacing
from edge_runtime.times import NEVER

if TYPE_CHECKING:
    from edge_runtime.agent.agent import Agent

log = logging.getLogger(__name__)
QUESTION, ANSWER = "last-readings.asked", "last-readings"


class LastReadings(Service):
    def __init__(self, agent: Agent) -> None:
        super().__init__(agent)
        self._question = agent.config.folder / QUESTION

    def tick(self) -> None:
        if not self._question.exists():
            return
        agent = self.agent
        self._question.unlink()
        sensors = agent.engine.bundle.manifest.sensors if agent.engine else ()
        agent.recorder.flush()

        def answer() -> None:
            agent.recorder.wait()
            with replacing(agent.config.folder / ANSWER) as file:
                file.write(pack_history(History(sensors, agent.recording.newest_before(NEVER, sensors))))

        agent.worker.run(answer, lambda _: None, lambda error: log.warning("no answer for the doctor: %s", error))


def start(agent: Agent) -> Service:
    return LastReadings(agent)
