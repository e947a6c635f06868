"""Which keys a site trusts, and whether they signed something. Bytes in, decisions out: no disk, network or clock."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Annotated, Literal, TypeVar

import msgspec
from nacl.exceptions import CryptoError
from nacl.signing import SigningKey, VerifyKey

from edge_runtime.commands.limits import MAX_KEYS, MAX_MESSAGE_BYTES, MAX_TRUST_VERSIONS
from edge_runtime.errors import KithError

T = TypeVar("T")
FORMAT = 1
Purpose = Literal["trust", "release", "command"]
Hex32 = Annotated[str, msgspec.Meta(pattern=r"\A[0-9a-f]{64}\Z")]
"""A public key or a SHA-256."""
_Keys = Annotated[tuple[Hex32, ...], msgspec.Meta(min_length=1, max_length=MAX_KEYS)]


class Signed(msgspec.Struct, frozen=True):
    """A record and its signatures."""

    body: str
    """JSON as text, so that the signed bytes survive any reformatting around them."""
    signatures: Annotated[dict[str, bytes], msgspec.Meta(max_length=2 * MAX_KEYS)] = {}
    """By public key."""


class Envelope(msgspec.Struct, frozen=True, omit_defaults=True):
    """A release or command with the chain that vouches for its key. A trust file is the chain alone."""

    format: int
    chain: Annotated[tuple[Signed, ...], msgspec.Meta(max_length=MAX_TRUST_VERSIONS)] = ()
    """Every version of the site's keys, from the first."""
    signed: Signed | None = None

    @classmethod
    def from_bytes(cls, data: bytes) -> "Envelope":
        if len(data) > MAX_MESSAGE_BYTES:
            raise KithError(f"oversized: it has more than {MAX_MESSAGE_BYTES // 1024} KiB")
        try:
            envelope = msgspec.json.decode(data, type=cls)
        except (ValueError, RecursionError):
            raise KithError("unsigned: it is not in the form that `kith` signs") from None
        if envelope.format != FORMAT:
            raise KithError(f"it has format {envelope.format} and this version reads {FORMAT}; upgrade kithwatch")
        return envelope


class KeySet(msgspec.Struct, frozen=True, kw_only=True):
    """One version of a site's public keys."""

    site: str
    """Random, and the same in every version."""
    version: int
    root: _Keys
    """These sign the next version."""
    release: _Keys
    """These sign releases and commands."""
    encryption: Hex32
    """Recordings and examples are sealed to this."""


def sign(purpose: Purpose, record: msgspec.Struct, keys: Iterable[SigningKey]) -> Signed:
    body = msgspec.json.encode(record).decode()
    return Signed(body, {bytes(key.verify_key).hex(): key.sign(_covered(purpose, body)).signature for key in keys})


@dataclass(frozen=True)
class Trust:
    """A verified chain of a site's keys, and the release keys that it has revoked."""

    chain: tuple[Signed, ...]
    keys: KeySet
    """The newest version."""
    revoked: frozenset[str] = frozenset()

    @classmethod
    def from_bytes(cls, trust_file: bytes) -> "Trust":
        """The first version vouches for itself, so these bytes must not come from the broker."""
        chain = Envelope.from_bytes(trust_file).chain
        if not chain:
            raise KithError("it lists no keys")
        first = _parse(chain[0], KeySet)
        if first.version != 1 or not _is_signed("trust", chain[0], first.root):
            raise KithError("altered: its first version is not signed by its own root key")
        return cls(chain[:1], first).extended(chain)

    def to_bytes(self) -> bytes:
        return msgspec.json.format(msgspec.json.encode(Envelope(FORMAT, self.chain)), indent=1) + b"\n"

    def extended(self, chain: Sequence[Signed]) -> "Trust":
        """With the versions of `chain` that are newer. Each must be signed by the old roots and by its own."""
        if chain and chain[0].body != self.chain[0].body:
            raise KithError("another site: it was made with another site's keys")
        trust = self
        for link in chain[len(self.chain) :]:
            old = trust.keys
            version = trust.keys.version + 1
            if not _is_signed("trust", link, old.root):
                raise KithError(f"wrong key: trust version {version} is not signed by the root key before it")
            new = _parse(link, KeySet)
            if (new.site, new.version) != (old.site, version) or not _is_signed("trust", link, new.root):
                raise KithError(f"altered: trust version {version} is out of order, or not signed by its own root key")
            trust = Trust((*trust.chain, link), new, (trust.revoked | set(old.release)) - set(new.release))
        return trust

    def verified(self, purpose: Purpose, signed: Signed | None, kind: type[T]) -> T:
        """The record that a current release key signed. It is not parsed before that is known."""
        if signed is None or not signed.signatures:
            raise KithError(f"unsigned: the {purpose} has no signature")
        if _is_signed(purpose, signed, self.keys.release):
            return _parse(signed, kind)
        if not signed.signatures.keys().isdisjoint(self.keys.release):
            raise KithError(f"altered: the {purpose} does not match its signature")
        if not self.revoked.isdisjoint(signed.signatures):
            raise KithError(f"revoked key: the {purpose} is signed with a key that has since been rotated out")
        raise KithError(f"wrong key: the {purpose} is signed with a key that is not in the trust file")

    def wrap(self, purpose: Purpose, record: msgspec.Struct, key: SigningKey) -> bytes:
        data = msgspec.json.encode(Envelope(FORMAT, self.chain, sign(purpose, record, [key])))
        if len(data) > MAX_MESSAGE_BYTES:
            raise KithError(f"a signed {purpose} may be {MAX_MESSAGE_BYTES // 1024} KiB at most")
        return data


def _covered(purpose: Purpose, body: str) -> bytes:
    """The prefix keeps a signature made for one purpose from serving another."""
    return f"kithwatch {purpose} {FORMAT}\n{body}".encode()


def _is_signed(purpose: Purpose, signed: Signed, keys: Iterable[str]) -> bool:
    for key in signed.signatures.keys() & keys:
        try:
            VerifyKey(bytes.fromhex(key)).verify(_covered(purpose, signed.body), signed.signatures[key])
        except CryptoError:
            continue
        return True
    return False


def _parse(signed: Signed, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(signed.body, type=kind)
    except (ValueError, RecursionError) as error:
        raise KithError(f"malformed: {error}") from None
