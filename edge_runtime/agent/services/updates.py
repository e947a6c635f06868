"""Updates. Without a trust file they are refused, and the updater is never loaded."""

from __future__ import annotations

from typing import TYPE_CHECKING

from edge_runtime.agent.service import Service
from edge_runtime.agent.services.commands import Commands
from edge_runtime.bundle.bundle import Bundle
from edge_runtime.commands.messages import message_id
from edge_runtime.updates.messages import HANDED_OVER, UpdateStatus, Verdict, release_topic

if TYPE_CHECKING:
    from edge_runtime.agent.agent import Agent


class NoUpdates(Service):
    _status = UpdateStatus()

    def starting_bundle(self, named: Bundle | None) -> Bundle | None:
        """An update accepted before the trust file was taken away still holds."""
        if not (self.agent.config.folder / "updates").is_dir():
            return named
        from edge_runtime.updates.slots import Slots

        slots = Slots(self.agent.config.folder)
        bundle = slots.start(named)
        slots.stop()  # nothing will judge its trial
        return bundle

    def on_switch(self) -> None:
        self.agent.required_engine().bundle.shed()

    def topics(self) -> list[str]:
        return [release_topic(self.agent.config.gateway)]

    def on_message(self, topic: str, payload: bytes, retained: bool) -> None:
        if payload:
            reason = "no trust file: the gateway takes no updates; start it with --trust"
            self._status = UpdateStatus(refused=Verdict(release=message_id(payload), state="refused", reason=reason))
            self.agent.status_is_stale = True

    def tick(self) -> None:
        (self.agent.config.folder / HANDED_OVER).unlink(missing_ok=True)  # ends the wait of `kith-agent install`

    def status(self) -> dict[str, object]:
        return {"update": self._status}


def start(agent: Agent) -> Service:
    trust = next(service.trust for service in agent.services if isinstance(service, Commands))
    if trust is None:
        return NoUpdates(agent)
    from edge_runtime.agent.updating import Updating

    return Updating(agent, trust)
