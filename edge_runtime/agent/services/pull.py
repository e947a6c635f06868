"""The command `pull`: a page of the recording, sealed."""

import msgspec

from edge_runtime.agent.parts.recorder import Recorder
from edge_runtime.agent.parts.running import Running
from edge_runtime.agent.parts.service import Command, Service
from edge_runtime.commands.messages import Sealed
from edge_runtime.commands.pages import Pull, read_page


class Pulling(Service):
    """Answers `kith pull`."""

    def __init__(self, running: Running, recorder: Recorder) -> None:
        self._running = running
        self._recorder = recorder

    def commands(self) -> dict[str, Command]:
        return {"pull": Command(Pull, self._pull)}

    def _pull(self, asked: Pull) -> Sealed:
        sensors = self._running.engine.bundle.manifest.sensors if self._running.engine else ()
        self._recorder.flush()

        def page() -> bytes:
            self._recorder.wait()
            return msgspec.msgpack.encode(read_page(self._recorder.recording, asked, sensors))

        return Sealed(page)
