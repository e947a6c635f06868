"""A release: the signed word that some gateways should run one bundle. No disk, network or clock."""

import re
from typing import Annotated

import msgspec

from edge_runtime import __version__
from edge_runtime.bundle.bundle import MAX_BUNDLE_BYTES
from edge_runtime.commands.limits import CHUNK_BYTES, MAX_SEQUENCE
from edge_runtime.errors import KithError
from edge_runtime.updates.sealed_chunks import TAG_BYTES
from edge_runtime.updates.trust import Hex32, Signed, Trust

FILE_HEADER = b"kithwatch release 1\n"
"""A release file is this line, the envelope on one line, then the bundle."""


class Release(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What the release key signs."""

    site: str
    gateways: tuple[str, ...] = ()
    """Empty is every gateway of the site."""
    trust_version: int
    sequence: Annotated[int, msgspec.Meta(ge=1, le=MAX_SEQUENCE)]
    min_agent: str
    bundle: Hex32
    size: Annotated[int, msgspec.Meta(ge=0)] = 0
    """Of the chunks together."""
    chunks: tuple[Annotated[bytes, msgspec.Meta(min_length=32, max_length=32)], ...] = ()
    """The SHA-256 of each. A rollback has none: it names a bundle that the gateway still holds."""
    sealed_key: bytes = b""
    """The key that decrypts the chunks, sealed to the one gateway named. Empty if they are not encrypted."""
    force: bool = False
    """Take the bundle even if it is slower, raises more alerts, or has failed before."""

    @property
    def is_rollback(self) -> bool:
        return not self.chunks

    @property
    def mark(self) -> tuple[int, int]:
        """Orders a site's releases. New keys come first, which undoes a huge number signed with a stolen key."""
        return self.trust_version, self.sequence


def split(bundle: bytes) -> list[bytes]:
    return [bundle[start : start + CHUNK_BYTES] for start in range(0, len(bundle), CHUNK_BYTES)]


def admit(signed: Signed | None, trust: Trust, gateway: str, newest: Release | None) -> Release:
    """The release, if this gateway may act on it. `newest` is the last one that it admitted."""
    release = trust.verified("release", signed, Release)
    if release.site != trust.keys.site:
        raise KithError("another site: the release names a site that is not this one")
    if release.gateways and gateway not in release.gateways:
        raise KithError(f"another gateway: the release is not for {gateway}")
    if release.trust_version != trust.keys.version:
        raise KithError(
            f"old keys: the release is for trust version {release.trust_version} and the gateway has "
            f"{trust.keys.version}; deploy again with the newest keys"
        )
    if newest and newest.site == release.site and release.mark <= newest.mark:
        raise KithError(f"replayed: release {release.sequence} is not newer than release {newest.sequence}")
    if _numbers(release.min_agent) > _numbers(__version__):
        raise KithError(f"agent too old: the release needs {release.min_agent} and this is {__version__}; upgrade it")
    tags = TAG_BYTES * len(release.chunks) if release.sealed_key else 0
    if release.size - tags > MAX_BUNDLE_BYTES:
        raise KithError(f"oversized: a bundle may be {MAX_BUNDLE_BYTES // 2**20} MiB at most")
    if len(release.chunks) != -(-release.size // CHUNK_BYTES):
        raise KithError("malformed: the release's chunks do not add up to its size")
    return release


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d{1,9}", version)[:3]]
