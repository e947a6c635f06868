"""Answers `kith-agent doctor` through the state folder: it cannot open the recording while the agent has it."""

import logging
from pathlib import Path

from edge_runtime.agent.parts.recorder import Recorder
from edge_runtime.agent.parts.running import Running
from edge_runtime.agent.parts.service import Service
from edge_runtime.data.history import History
from edge_runtime.data.packing import pack_history
from edge_runtime.files import replacing
from edge_runtime.times import NEVER
from edge_runtime.worker import Worker

log = logging.getLogger(__name__)
QUESTION = "last-readings.asked"
ANSWER = "last-readings"


class LastReadings(Service):
    """Looks for the doctor's question at each tick, and leaves each sensor's newest reading as the answer."""

    def __init__(self, folder: Path, running: Running, recorder: Recorder, worker: Worker) -> None:
        self._folder = folder
        self._running = running
        self._recorder = recorder
        self._worker = worker
        self._question = self._folder / QUESTION

    def tick(self) -> None:
        if not self._question.exists():
            return
        self._question.unlink()
        sensors = self._running.engine.bundle.manifest.sensors if self._running.engine else ()
        self._recorder.flush()

        def answer() -> None:
            self._recorder.wait()
            with replacing(self._folder / ANSWER) as file:
                file.write(pack_history(History(sensors, self._recorder.recording.newest_before(NEVER, sensors))))

        self._worker.run(answer, lambda _: None, lambda error: log.warning("no answer for the doctor: %s", error))
