"""The command `pull`: a page of the recording, sealed."""

from __future__ import annotations

from typing import TYPE_CHECKING

import msgspec

from edge_runtime.agent.service import Command, Service
from edge_runtime.commands.messages import Sealed
from edge_runtime.commands.pages import Pull, read_page

if TYPE_CHECKING:
    from edge_runtime.agent.agent import Agent


class Pulling(Service):
    def commands(self) -> dict[str, Command]:
        return {"pull": Command(Pull, self._pull)}

    def _pull(self, asked: Pull) -> Sealed:
        agent = self.agent
        sensors = agent.engine.bundle.manifest.sensors if agent.engine else ()
        agent.recorder.flush()

        def page() -> bytes:
            agent.recorder.wait()
            return msgspec.msgpack.encode(read_page(agent.recording, asked, sensors))

        return Sealed(page)


def start(agent: Agent) -> Service:
    return Pulling(agent)
