"""Receives `kith/<gateway>/command/<kind>`, decides whether its sender may ask that, and replies."""

from __future__ import annotations

import logging
import time
from concurrent.futures import Future
from functools import partial
from typing import TYPE_CHECKING, Any

import msgspec

from edge_runtime.agent.config import GatewayConfig
from edge_runtime.agent.parts.brokers import Brokers
from edge_runtime.agent.parts.clock import WallClock
from edge_runtime.agent.parts.failures import Failures
from edge_runtime.agent.parts.service import Command, Service, Services
from edge_runtime.agent.parts.status import StatusBoard
from edge_runtime.alerts.commands import Snooze
from edge_runtime.commands.challenges import Challenges
from edge_runtime.commands.limits import CHUNK_BYTES, MAX_MESSAGE_BYTES, MAX_OPEN_SNOOZE_S
from edge_runtime.commands.messages import CHALLENGE, Reply, Sealed, SignedCommand, brief, message_id
from edge_runtime.errors import KithError
from edge_runtime.settings import typed
from edge_runtime.times import iso
from edge_runtime.worker import Mailbox, Worker

if TYPE_CHECKING:
    from edge_runtime.updates.trust_store import TrustStore

log = logging.getLogger(__name__)
_REFUSALS_LOGGED_A_MINUTE = 20
_POLLS_LOGGED_EVERY_S = 600
_NO_TRUST = "the gateway has no trust file; start it with --trust"


class CommandDesk(Service):
    """Hands each command that it admits to the service that offers it."""

    def __init__(
        self,
        config: GatewayConfig,
        trust: TrustStore | None,
        clock: WallClock,
        brokers: Brokers,
        services: Services,
        worker: Worker,
        mailbox: Mailbox,
        status: StatusBoard,
        failures: Failures,
    ) -> None:
        self._config = config
        self._trust = trust
        self._clock = clock
        self._brokers = brokers
        self._services = services
        self._worker = worker
        self._mailbox = mailbox
        self._status = status
        self._failures = failures
        self._challenges = Challenges()
        self._applied = self._refused = self._logged = 0
        self._last_refusal = ""
        self._minute = 0.0
        self._unlogged_until: dict[str, float] = {}

    def topics(self) -> list[str]:
        return [self._brokers.topic("command", "+")]

    def status(self) -> dict[str, object]:
        counts = {"applied": self._applied, "refused": self._refused, "last_refusal": self._last_refusal}
        return {"commands": {"open": self._config.open_commands, **counts}}

    def on_message(self, topic: str, payload: bytes, retained: bool) -> None:
        kind = topic.rpartition("/")[2]
        request = message_id(payload)
        if retained:  # it would be applied again at every connection
            return
        try:
            table = _table(payload)
            signed = "signed" in table
            if not signed:
                request = brief(table.pop("request", request))
            if kind == CHALLENGE:
                self._send(kind, request, {"challenge": self._challenges.issue(time.monotonic())})
                return
            command, arguments = self._admit(kind, self._verified(kind, payload) if signed else table, signed)
            handle = command.handle if signed else command.handle_unsigned or command.handle
            outcome = handle(arguments)
        except Exception as error:
            self._refuse(kind, request, error)
            return
        self._applied += 1
        if not command.polled or time.monotonic() >= self._unlogged_until.get(kind, 0):
            self._unlogged_until[kind] = time.monotonic() + _POLLS_LOGGED_EVERY_S
            log.info("%s command %s: %s", "signed" if signed else "open", kind, brief(arguments))
        self._answer(kind, request, outcome)

    def _verified(self, kind: str, payload: bytes) -> dict[str, Any]:
        if self._trust is None:
            raise KithError(_NO_TRUST)
        from edge_runtime.updates.trust import Envelope

        envelope = Envelope.from_bytes(payload)
        trust = self._trust.learn(envelope.chain)
        command = trust.verified("command", envelope.signed, SignedCommand)
        if (command.site, command.gateway, command.kind) != (trust.keys.site, self._config.gateway, kind):
            raise KithError(f"misdirected: it was signed as `{command.kind}` for the gateway {command.gateway}")
        self._challenges.spend(command.challenge, command.nonce, time.monotonic())
        return command.arguments

    def _admit(self, kind: str, table: dict[str, Any], signed: bool) -> tuple[Command, object]:
        known = self._services.commands()
        if kind not in known:
            raise KithError(f"this gateway has no such command; it has {', '.join(sorted(known))}")
        if not signed and kind not in self._config.open_commands:
            raise KithError(f"unsigned: give --keys, or add `{kind}` to the gateway's open_commands")
        arguments: object = typed(table, known[kind].arguments, kind)
        if not signed and isinstance(arguments, Snooze) and arguments.seconds > MAX_OPEN_SNOOZE_S:
            raise KithError(f"unsigned: a snooze of more than {MAX_OPEN_SNOOZE_S // 3600} hours needs --keys")
        return known[kind], arguments

    def _answer(self, kind: str, request: str, outcome: object) -> None:
        refuse = partial(self._refuse, kind, request)
        if isinstance(outcome, Future):
            outcome.add_done_callback(lambda done: self._mailbox.post(partial(self._later, kind, request, done)))
        elif not isinstance(outcome, Sealed):
            self._send(kind, request, outcome)
        elif self._trust is None:
            refuse(KithError(_NO_TRUST))
        else:
            from edge_runtime.commands.sealing import seal

            key = self._trust.trust.keys.encryption
            send = partial(self._send_in_parts, kind, request, sealed=True)
            self._worker.run(lambda: seal(outcome.make(), key), send, refuse)

    def _later(self, kind: str, request: str, done: Future) -> None:
        if error := done.exception():
            self._refuse(kind, request, error)
        else:
            self._answer(kind, request, done.result())

    def _send(self, kind: str, request: str, result: object) -> None:
        if len(encoded := msgspec.json.encode(result)) > CHUNK_BYTES:
            self._send_in_parts(kind, request, encoded, sealed=False)
        else:
            self._publish(kind, Reply(request=request, ok=True, result=msgspec.Raw(encoded)))

    def _send_in_parts(self, kind: str, request: str, data: bytes, sealed: bool) -> None:
        starts = range(0, len(data), CHUNK_BYTES)
        for part, start in enumerate(starts):
            piece = data[start : start + CHUNK_BYTES]
            self._publish(
                kind, Reply(request=request, ok=True, data=piece, part=part, parts=len(starts), sealed=sealed)
            )

    def _refuse(self, kind: str, request: str, error: BaseException) -> None:
        if not isinstance(error, KithError):
            self._failures.note("a command", error)
            error = KithError("the gateway failed at it; its log says why")
        self._refused += 1
        self._last_refusal = f"{iso(self._clock.now)} {brief(kind[:40])}: {brief(error)}"
        self._status.is_stale = True
        if time.monotonic() - self._minute >= 60:
            self._minute = time.monotonic()
            self._logged = 0
        if self._logged < _REFUSALS_LOGGED_A_MINUTE:
            self._logged += 1
            log.warning("refused command %s: %s", brief(kind[:40]), brief(error))
        self._publish(kind, Reply(request=request, ok=False, error=brief(error)))

    def _publish(self, kind: str, reply: Reply) -> None:
        self._brokers.publish(self._brokers.topic("reply", kind), msgspec.json.encode(reply), 1)


def _table(payload: bytes) -> dict[str, Any]:
    if len(payload) > MAX_MESSAGE_BYTES:
        raise KithError(f"oversized: a command may be {MAX_MESSAGE_BYTES // 1024} KiB at most")
    try:
        return msgspec.json.decode(payload or b"{}", type=dict)
    except (ValueError, RecursionError):
        raise KithError('a command is a JSON object, such as {"alert": "all"}') from None
