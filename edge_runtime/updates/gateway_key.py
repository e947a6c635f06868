"""The key that a gateway makes for itself. Bundles are sealed to its public half, and the private half never leaves."""

import logging
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from nacl.public import PrivateKey

from edge_runtime.errors import KithError
from edge_runtime.files import PRIVATE, replacing

log = logging.getLogger(__name__)
_FILE = "gateway.key"


class _StoredKey(msgspec.Struct, frozen=True):
    format: Literal[1]
    secret: Annotated[bytes, msgspec.Meta(min_length=PrivateKey.SIZE, max_length=PrivateKey.SIZE)]


def read_gateway_key(state: Path) -> PrivateKey | None:
    """None if there is none yet."""
    path = state / _FILE
    try:
        return PrivateKey(msgspec.json.decode(path.read_bytes(), type=_StoredKey).secret)
    except FileNotFoundError:
        return None
    except (OSError, ValueError) as error:
        raise KithError(f"cannot read {path} ({error}); delete it and restart, to have a new key made") from None


def own_gateway_key(state: Path) -> PrivateKey | None:
    """Makes it at the first start. None if it cannot be kept: a workstation must not come to rely on such a key."""
    try:
        if (key := read_gateway_key(state)) is None:
            key = PrivateKey.generate()
            with replacing(state / _FILE, PRIVATE) as file:
                file.write(msgspec.json.encode(_StoredKey(1, bytes(key))))
    except KithError as error:
        log.error("this gateway has no key, so it can open no sealed bundle: %s", error)
        return None
    log.info("this gateway's key is %s", public_half(key))
    return key


def public_half(key: PrivateKey) -> str:
    return bytes(key.public_key).hex()
