"""A bundle becomes a signed release."""

import hashlib
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import msgspec

from edge_runtime import __version__
from edge_runtime.bundle.bundle import Bundle
from edge_runtime.commands.limits import MAX_SEQUENCE
from edge_runtime.errors import KithError
from edge_runtime.files import replacing
from edge_runtime.updates.release import FILE_HEADER, Release, split
from export.keys import Keys

_MIN_AGENT = ".".join([*__version__.split(".")[:2], "0"])
_LEDGER = "releases.json"


class Ledger(msgspec.Struct):
    """What was signed with a folder's keys. A gateway cannot tell that a release is withheld from it; this can."""

    format: Literal[1] = 1
    trust_version: int = 1
    sequence: int = 0
    """Of the last release under that version of the keys."""
    newest: dict[str, int] = {}
    """The number of the last release that named each gateway."""

    @classmethod
    def read(cls, folder: Path) -> "Ledger":
        path = folder / _LEDGER
        try:
            return msgspec.json.decode(path.read_bytes(), type=cls) if path.exists() else cls()
        except (OSError, ValueError) as error:
            raise KithError(f"{path}: {error}; delete this file") from None


def read_bundle(path: Path) -> bytes:
    """The file's bytes, if they are a bundle."""
    digest, content = Bundle.read(path).digest, path.read_bytes()
    if hashlib.sha256(content).hexdigest() != digest:
        raise KithError(f"{path} is still being written; try again")
    return content


def sign_release(keys: Keys, bundle: bytes, gateways: Sequence[str] = (), force: bool = False, above: int = 0) -> bytes:
    """The envelope of a release for `gateways`, or for all of the site's. Its number is higher than `above`."""
    release = msgspec.structs.replace(
        _numbered(keys, hashlib.sha256(bundle).hexdigest(), gateways, above),
        size=len(bundle),
        chunks=tuple(hashlib.sha256(chunk).digest() for chunk in split(bundle)),
        force=force,
    )
    return keys.trust.wrap("release", release, keys.release)


def sign_rollback(keys: Keys, digest: str, gateway: str, above: int = 0) -> bytes:
    """Old content under a new number."""
    return keys.trust.wrap("release", _numbered(keys, digest, [gateway], above), keys.release)


def release_file(envelope: bytes, bundle: bytes) -> bytes:
    """What `kith-agent install` takes."""
    return FILE_HEADER + envelope + b"\n" + bundle


def _numbered(keys: Keys, digest: str, gateways: Sequence[str], above: int) -> Release:
    ledger, version = Ledger.read(keys.folder), keys.trust.keys.version
    if version > ledger.trust_version:
        ledger.trust_version, ledger.sequence = version, 0
    # The counter alone keeps the order. The clock, when it is right, also orders copies and backups of the folder.
    sequence = ledger.sequence = max(ledger.sequence + 1, above + 1, int(time.time()))
    if sequence > MAX_SEQUENCE:
        raise KithError("a release has the highest number, so the release key may be stolen; run `kith keys rotate`")
    ledger.newest |= dict.fromkeys(gateways, sequence)
    with replacing(keys.folder / _LEDGER) as file:
        file.write(msgspec.json.encode(ledger))
    return Release(
        site=keys.trust.keys.site,
        gateways=tuple(gateways),
        trust_version=version,
        sequence=sequence,
        min_agent=_MIN_AGENT,
        bundle=digest,
    )
