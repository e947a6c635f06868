"""A bundle becomes a signed release."""

import hashlib
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

import msgspec
from msgspec.structs import replace

from edge_runtime import __version__
from edge_runtime.bundle.bundle import Bundle
from edge_runtime.commands.limits import MAX_SEQUENCE
from edge_runtime.errors import KithError
from edge_runtime.files import replacing
from edge_runtime.updates.release import FILE_HEADER, Release, split
from edge_runtime.updates.sealed_chunks import encrypt_chunks, seal_content_key
from export.keys import Keys

_MIN_AGENT = ".".join([*__version__.split(".")[:2], "0"])
_RELEASE_LOG = "releases.json"


class ReleaseLog(msgspec.Struct):
    """What was signed with a folder's keys. A gateway cannot tell that a release is withheld from it; this can."""

    format: Literal[1] = 1
    trust_version: int = 1
    sequence: int = 0
    """Of the last release under that version of the keys."""
    newest: dict[str, int] = {}
    """The number of the last release that named each gateway."""

    @classmethod
    def read(cls, folder: Path) -> "ReleaseLog":
        path = folder / _RELEASE_LOG
        try:
            return msgspec.json.decode(path.read_bytes(), type=cls) if path.exists() else cls()
        except (OSError, ValueError) as error:
            raise KithError(f"{path}: {error}; delete this file") from None


def read_bundle(path: Path) -> bytes:
    """The file's bytes, if they are a bundle."""
    digest = Bundle.read(path).digest
    content = path.read_bytes()
    if hashlib.sha256(content).hexdigest() != digest:
        raise KithError(f"{path} is still being written; try again")
    return content


def sign_release(keys: Keys, bundle: bytes, gateways: Sequence[str] = (), force: bool = False, above: int = 0) -> bytes:
    """The envelope of an unsealed release for `gateways`, or for all of the site's. Its number is above `above`."""
    release = _with_chunks(_numbered(keys, hashlib.sha256(bundle).hexdigest(), gateways, above), split(bundle), force)
    return keys.trust.wrap("release", release, keys.release)


def sign_sealed_releases(
    keys: Keys, bundle: bytes, gateway_keys: Mapping[str, str], force: bool = False, above: int = 0
) -> tuple[dict[str, bytes], list[bytes]]:
    """An envelope for each gateway, and the encrypted chunks that they all name."""
    digest = hashlib.sha256(bundle)
    # Derived, not drawn: the same bundle gives the same chunks in a later deploy, so the broker holds them once.
    content_key = hashlib.blake2b(digest.digest(), digest_size=32, key=bytes(keys.encryption), person=b"kith bundle")
    chunks = encrypt_chunks(bundle, content_key.digest())
    release = _with_chunks(_numbered(keys, digest.hexdigest(), list(gateway_keys), above), chunks, force)
    envelopes = {}
    for name, gateway_key in gateway_keys.items():
        own = replace(release, gateways=(name,), sealed_key=seal_content_key(content_key.digest(), gateway_key))
        envelopes[name] = keys.trust.wrap("release", own, keys.release)
    return envelopes, chunks


def sign_rollback(keys: Keys, digest: str, gateway: str, above: int = 0) -> bytes:
    """Old content under a new number."""
    return keys.trust.wrap("release", _numbered(keys, digest, [gateway], above), keys.release)


def release_file(envelope: bytes, bundle: bytes) -> bytes:
    """What `kith-agent install` takes."""
    return FILE_HEADER + envelope + b"\n" + bundle


def _with_chunks(release: Release, chunks: Sequence[bytes], force: bool) -> Release:
    hashes = tuple(hashlib.sha256(chunk).digest() for chunk in chunks)
    return replace(release, size=sum(map(len, chunks)), chunks=hashes, force=force)


def _numbered(keys: Keys, digest: str, gateways: Sequence[str], above: int) -> Release:
    signed_so_far = ReleaseLog.read(keys.folder)
    version = keys.trust.keys.version
    if version > signed_so_far.trust_version:
        signed_so_far.trust_version = version
        signed_so_far.sequence = 0
    # The counter alone keeps the order. The clock, when it is right, also orders copies and backups of the folder.
    sequence = signed_so_far.sequence = max(signed_so_far.sequence + 1, above + 1, int(time.time()))
    if sequence > MAX_SEQUENCE:
        raise KithError("a release has the highest number, so the release key may be stolen; run `kith keys rotate`")
    signed_so_far.newest |= dict.fromkeys(gateways, sequence)
    with replacing(keys.folder / _RELEASE_LOG) as file:
        file.write(msgspec.json.encode(signed_so_far))
    return Release(
        site=keys.trust.keys.site,
        gateways=tuple(gateways),
        trust_version=version,
        sequence=sequence,
        min_agent=_MIN_AGENT,
        bundle=digest,
    )
