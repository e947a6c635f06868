"""Without a trust file, updates are refused, and the updater is never loaded."""

from contextlib import suppress

from edge_runtime.agent.config import GatewayConfig
from edge_runtime.agent.parts.service import Service
from edge_runtime.agent.parts.status import StatusBoard
from edge_runtime.bundle.bundle import Bundle
from edge_runtime.commands.messages import message_id
from edge_runtime.engine.engine import Engine
from edge_runtime.updates.messages import HANDED_OVER, UpdateStatus, UpdateVerdict, release_topic


class NoUpdates(Service):
    """Stands in for the updater, and says why each release is refused."""

    def __init__(self, config: GatewayConfig, status: StatusBoard) -> None:
        self._config = config
        self._board = status
        self._status = UpdateStatus()

    def starting_bundle(self, named: Bundle | None) -> Bundle | None:
        """An update accepted before the trust file was taken away still holds."""
        if not (self._config.folder / "updates").is_dir():
            return named
        from edge_runtime.updates.slots import Slots

        slots = Slots(self._config.folder)
        bundle = slots.start(named)
        slots.stop()  # nothing will judge its trial
        return bundle

    def on_switch(self, engine: Engine) -> None:
        engine.bundle.shed()

    def topics(self) -> list[str]:
        return [release_topic(self._config.gateway)]

    def on_message(self, topic: str, payload: bytes, retained: bool) -> None:
        if payload:
            reason = "no trust file: the gateway takes no updates; start it with --trust"
            self._status = UpdateStatus(
                refused=UpdateVerdict(release=message_id(payload), state="refused", reason=reason)
            )
            self._board.is_stale = True

    def tick(self) -> None:
        with suppress(OSError):  # there is none, or the disk is read-only
            (self._config.folder / HANDED_OVER).unlink()  # ends the wait of `kith-agent install`

    def status(self) -> dict[str, object]:
        return {"update": self._status}
