"""The workstation's client for a site's gateways: their status, their commands and their sealed history."""

import re
import secrets
import threading
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from types import TracebackType
from typing import Any

import msgspec

from edge_runtime.alerts.commands import HeldBack, ShownSnooze
from edge_runtime.commands.limits import CHUNK_BYTES, MAX_REPLY_BYTES
from edge_runtime.commands.messages import CHALLENGE, Reply, SignedCommand, brief, message_id
from edge_runtime.commands.pages import Page, Pull
from edge_runtime.commands.sealing import unseal
from edge_runtime.data.history import History
from edge_runtime.data.topic_names import ROOT
from edge_runtime.errors import KithError
from edge_runtime.mqtt.broker import BrokerSettings
from edge_runtime.mqtt.connection import Connection
from edge_runtime.mqtt.message import Message
from edge_runtime.mqtt.topics import GATEWAY_ID, topic
from edge_runtime.times import NEVER
from edge_runtime.updates.messages import UpdateStatus
from export.keys import Keys
from training.remote.pulled_history import history_of, read_page

ANSWER_S = 30.0
_RETAINED = ("status", "availability", "update/release")


class NoAnswer(KithError):
    """The gateway did not reply in time. It may still have acted."""


class Status(msgspec.Struct, frozen=True):
    """The fields of a gateway's status that the workstation acts on. Nobody signs them."""

    bundle: str | None = None
    version: str = ""
    time: str = ""
    timezone: str = "UTC"
    problems: list[str] = []
    open_alerts: int = 0
    settled_alerts: int = 0
    maintenance_until: str | None = None
    snoozes: list[ShownSnooze] = []
    held_back: list[HeldBack] = []
    model_stale: bool = False
    sensors: int = 0
    sensors_missing: int = 0
    new_devices: list[dict[str, str]] | None = None
    """Each has `topic` and `replaces`. It is None where the gateway does not look for them."""
    counters: dict[str, int] = {}
    update: UpdateStatus = UpdateStatus()


@dataclass(frozen=True)
class Gateway:
    """What the broker last said of one gateway."""

    online: bool = False
    status: Status = field(default_factory=Status)
    fields: dict[str, Any] = field(default_factory=dict)
    """The whole status, as it came."""


class Gateways:
    """A context manager, safe to use from several threads. With keys, every command is signed."""

    def __init__(self, broker: BrokerSettings, keys: Keys | None = None) -> None:
        self.broker = broker
        self.keys = keys
        self.connection = Connection(broker, self._heard)
        self._changed = threading.Condition()
        self._gateways: dict[str, Gateway] = {}
        self._releases: dict[str, bytes] = {}
        self._replies: dict[tuple[str, str], dict[int, Reply]] = {}

    def __enter__(self) -> "Gateways":
        self.connection.__enter__()
        try:
            self.connection.subscribe(*(topic("+", leaf) for leaf in (*_RETAINED, "reply/+")))
        except BaseException:
            self.connection.close()
            raise
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        self.connection.__exit__(kind, error, trace)

    def statuses(self) -> dict[str, Gateway]:
        """Every gateway that the broker remembers, by id. It stays current while this client is open."""
        self.connection.wait_for_retained()
        with self._changed:
            return dict(sorted(self._gateways.items()))

    def look_up(self, names: Iterable[str]) -> None:
        """Asks by name for those that `statuses` lacks. AWS IoT Core sends nothing retained to a wildcard."""
        known = self.statuses()
        self.connection.ask_retained(*(topic(name, leaf) for name in names if name not in known for leaf in _RETAINED))

    def releases(self) -> dict[str, bytes]:
        """The release that the broker holds for each gateway."""
        self.connection.wait_for_retained()
        with self._changed:
            return dict(self._releases)

    def choose(self, gateway: str | None) -> str:
        """The gateway named, or else the only one there is."""
        if gateway:
            return checked_id(gateway)
        known = self.statuses()
        online = [name for name, each in known.items() if each.online] or list(known)
        if len(online) != 1:
            found = f"has the gateways {', '.join(online)}" if online else "knows of no gateway"
            raise KithError(f"the broker {self.connection.address} {found}; name one with --gateway")
        return online[0]

    def wait_for_change(self, seconds: float) -> None:
        with self._changed:
            self._changed.wait(seconds)

    def command(self, gateway: str, kind: str, arguments: object = None, seconds: float = ANSWER_S) -> Any:
        """The gateway's reply: JSON's own types, or bytes if it was sealed. A refusal is a KithError.

        `arguments` is a dict or a msgspec record. It is sent once: only the caller knows if a repeat is harmless.
        """
        data, sealed = self._exchange(gateway, kind, arguments, seconds)
        return self.unseal(data) if sealed else _json(data, Any)

    def answers(self, gateway: str, seconds: float) -> bool:
        """Whether it is there now. Asking for a challenge changes nothing, and needs no key."""
        try:
            self._ask_openly(gateway, CHALLENGE, {}, seconds)
        except NoAnswer:
            return False
        return True

    def history(self, gateway: str, start: int = -NEVER, end: int = NEVER) -> History:
        """The recording from `start` to `end`, both included, led by the values held at `start`."""
        return history_of(page for page, _ in self.pages(gateway, Pull(start=start, end=end)))

    def pages(self, gateway: str, asked: Pull) -> Iterator[tuple[Page, bytes]]:
        """Each page of the recording, and the sealed bytes that it came as."""
        while True:
            sealed, _ = self._exchange(gateway, "pull", asked, 2 * ANSWER_S)
            page = read_page(self.unseal(sealed), asked)
            yield page, sealed
            if not page.more:
                return
            asked = msgspec.structs.replace(asked, after=page.after)

    def unseal(self, sealed: bytes) -> bytes:
        if self.keys is None:
            raise KithError("the reply is sealed; give --keys")
        return unseal(sealed, self.keys.encryption)

    def _exchange(self, gateway: str, kind: str, arguments: object, seconds: float) -> tuple[bytes, bool]:
        table = msgspec.to_builtins(arguments or {})
        if self.keys is None:
            return self._ask_openly(gateway, kind, table, seconds)
        token = _json(self._ask_openly(gateway, CHALLENGE, {}, seconds)[0], dict[str, str]).get("challenge", "")
        site = self.keys.trust.keys.site
        nonce = secrets.token_hex(8)
        command = SignedCommand(site=site, gateway=gateway, kind=kind, challenge=token, nonce=nonce, arguments=table)
        payload = self.keys.trust.wrap("command", command, self.keys.release)
        return self._ask(gateway, kind, message_id(payload), payload, seconds)

    def _ask_openly(self, gateway: str, kind: str, table: dict[str, Any], seconds: float) -> tuple[bytes, bool]:
        request = secrets.token_hex(8)
        return self._ask(gateway, kind, request, msgspec.json.encode(table | {"request": request}), seconds)

    def _ask(self, gateway: str, kind: str, request: str, payload: bytes, seconds: float) -> tuple[bytes, bool]:
        key = checked_id(gateway), request
        with self._changed:
            parts = self._replies[key] = {}
        try:
            self.connection.publish(topic(gateway, "command", kind), payload)
            self._await(gateway, kind, parts, seconds)
        finally:
            with self._changed:
                del self._replies[key]
        first = parts[0]
        if not first.ok:
            raise KithError(f"{gateway} refused `{kind}`: {brief(first.error)}")
        if not first.parts:
            return msgspec.json.encode(first.result), False
        return b"".join(parts[number].data for number in sorted(parts)), first.sealed

    def _await(self, gateway: str, kind: str, parts: dict[int, Reply], seconds: float) -> None:
        """A long reply has `seconds` for each of its parts."""
        count = 0
        since = time.monotonic()
        with self._changed:
            while 0 not in parts or len(parts) < parts[0].parts:
                if len(parts) > count:
                    count = len(parts)
                    since = time.monotonic()
                known = self._gateways.get(gateway)
                waited = time.monotonic() - since
                if known and not known.online and waited > 1:
                    raise NoAnswer(f"the gateway {gateway} is offline")
                if waited > seconds or (known is None and waited > 5):
                    remedy = "check the broker's ACL" if known else "`kith status` lists the gateways"
                    raise NoAnswer(f"the gateway {gateway} did not answer `{kind}`; {remedy}")
                self._changed.wait(0.5)

    def _heard(self, message: Message) -> None:
        gateway, _, leaf = message.topic.removeprefix(ROOT).partition("/")
        with self._changed:
            try:
                self._take(checked_id(gateway), leaf, message.payload)
            except KithError:  # anyone may have sent it, and this is the network's thread
                return
            self._changed.notify_all()

    def _take(self, gateway: str, leaf: str, payload: bytes) -> None:
        known = self._gateways.get(gateway, Gateway())
        if leaf == "update/release":
            self._releases[gateway] = payload
        elif leaf.startswith("reply/"):
            reply = _json(payload, Reply)
            parts = self._replies.get((gateway, reply.request))
            if (
                parts is not None
                and 0 <= reply.part < MAX_REPLY_BYTES // CHUNK_BYTES
                and len(reply.data) <= CHUNK_BYTES
            ):
                parts.setdefault(reply.part, reply)
        elif not payload:
            self._gateways.pop(gateway, None)
        elif leaf == "availability":
            self._gateways[gateway] = Gateway(payload == b"online", known.status, known.fields)
        else:
            self._gateways[gateway] = Gateway(known.online, _json(payload, Status), _json(payload, dict))


def checked_id(gateway: str) -> str:
    if not re.match(GATEWAY_ID, gateway):
        raise KithError(f"{gateway!r} is no gateway id; `kith status` lists the gateways")
    return gateway


def _json(data: bytes, kind: Any) -> Any:
    try:
        return msgspec.json.decode(data, type=kind)
    except (ValueError, RecursionError) as error:
        raise KithError(f"the gateway's reply cannot be read ({error})") from None
