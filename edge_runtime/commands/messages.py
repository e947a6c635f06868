"""Commands and their replies. They need no cryptography, so this is cheap to load."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import msgspec

from edge_runtime.commands.limits import MAX_MESSAGE_BYTES, MAX_REASON_CHARACTERS

CHALLENGE = "challenge"
"""The kind of command that anyone may send, to get the token that a signed command must quote."""


def message_id(payload: bytes) -> str:
    """How a verdict or reply names the message that it is about, even one that could not be read."""
    return hashlib.sha256(payload[: MAX_MESSAGE_BYTES + 1]).hexdigest()[:16]


def brief(reason: object) -> str:
    """One printable line. Reasons quote what strangers sent, and end up in logs and terminals."""
    return "".join(char if char.isprintable() else " " for char in str(reason)[:MAX_REASON_CHARACTERS])


class SignedCommand(msgspec.Struct, frozen=True, kw_only=True):
    """What the release key signs. The challenge and the nonce make it good once."""

    site: str
    gateway: str
    kind: str
    challenge: str
    nonce: str
    arguments: dict[str, Any]


class Reply(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A gateway's answer to a command, or one part of a long answer."""

    request: str
    """An open command's `request`, or else the command's `message_id`."""
    ok: bool
    result: Any = None
    error: str = ""
    data: bytes = b""
    """In place of a `result` that is sealed or too long for one message: piece number `part` of `parts`."""
    part: int = 0
    parts: int = 0
    sealed: bool = False


@dataclass(frozen=True)
class Sealed:
    """A handler's reply that only the holder of the site's encryption key may read."""

    make: Callable[[], bytes]
    """Runs on a worker's thread, and may raise KithError."""
