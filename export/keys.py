"""A site's keys: a folder with trust.json and one passphrase-encrypted file for each private key."""

import os
import secrets
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, get_args

import msgspec
from nacl.exceptions import CryptoError
from nacl.public import PrivateKey
from nacl.pwhash import argon2id
from nacl.secret import SecretBox
from nacl.signing import SigningKey

from edge_runtime.commands.limits import MAX_TRUST_VERSIONS
from edge_runtime.errors import KithError
from edge_runtime.files import PRIVATE, replacing
from edge_runtime.updates.trust import FORMAT, Envelope, KeySet, Trust, sign
from edge_runtime.updates.trust_store import read_trust

Role = Literal["root", "release", "encryption"]
ROLES: tuple[Role, ...] = get_args(Role)
TRUST_FILE = "trust.json"


class _Stretch(msgspec.Struct, frozen=True):
    """How Argon2id turns the passphrase into a key."""

    salt: Annotated[bytes, msgspec.Meta(min_length=argon2id.SALTBYTES, max_length=argon2id.SALTBYTES)]
    passes: Annotated[int, msgspec.Meta(ge=1, le=16)] = 3
    memory: Annotated[int, msgspec.Meta(ge=2**16, le=2**30)] = 64 * 2**20


class _KeyFile(msgspec.Struct, frozen=True):
    format: Literal[1]
    argon2id: _Stretch
    encrypted: bytes


class _Vault:
    def __init__(self, folder: Path, passphrase: str) -> None:
        self._folder = folder
        # Keyboards differ in how they compose an accented letter.
        self._passphrase = unicodedata.normalize("NFC", passphrase).encode(errors="surrogateescape")
        self._boxes: dict[_Stretch, SecretBox] = {}

    def path(self, role: Role, public: str) -> Path:
        """Named after the key, so that a rotation that is cut short overwrites nothing."""
        return self._folder / f"{role}-{public[:12]}.key"

    def read(self, role: Role, publics: Collection[str]) -> bytes:
        paths = [self.path(role, public) for public in publics]
        path = next(filter(Path.exists, paths), paths[0])
        try:
            stored = msgspec.json.decode(path.read_bytes(), type=_KeyFile)
            secret = self._box(stored.argon2id).decrypt(stored.encrypted)
        except OSError as error:
            raise KithError(f"{path}: {error.strerror}; this needs the site's {role} key in that folder") from None
        except CryptoError:
            raise KithError(f"{path}: wrong passphrase; type it again, or correct KITH_PASSPHRASE") from None
        except ValueError as error:
            raise KithError(f"{path}: not a key file that this version reads ({error}); restore it") from None
        if _public(role, secret) not in publics:
            raise KithError(f"{path}: this is not the key that {TRUST_FILE} lists; restore it")
        return secret

    def write(self, role: Role, secret: bytes) -> None:
        if not self._passphrase:
            raise KithError("the passphrase is empty; type one, or set KITH_PASSPHRASE")
        stretch = next(iter(self._boxes), None) or _Stretch(secrets.token_bytes(argon2id.SALTBYTES))
        stored = _KeyFile(1, stretch, bytes(self._box(stretch).encrypt(secret)))
        try:
            self._folder.mkdir(0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise KithError(f"cannot make {self._folder}: {error.strerror}") from None
        with replacing(self.path(role, _public(role, secret)), PRIVATE) as file:
            file.write(msgspec.json.encode(stored) + b"\n")

    def _box(self, stretch: _Stretch) -> SecretBox:
        if stretch not in self._boxes:
            key = argon2id.kdf(SecretBox.KEY_SIZE, self._passphrase, stretch.salt, stretch.passes, stretch.memory)
            self._boxes[stretch] = SecretBox(key)
        return self._boxes[stretch]


@dataclass(frozen=True)
class Keys:
    """What daily work needs, unlocked. The root key is read only to rotate, so it can be kept elsewhere."""

    folder: Path
    trust: Trust
    release: SigningKey
    encryption: PrivateKey

    @classmethod
    def unlock(cls, folder: Path, passphrase: str) -> "Keys":
        return cls._from(folder, _Vault(folder, passphrase))

    @classmethod
    def create(cls, folder: Path, passphrase: str) -> "Keys":
        if os.path.lexists(folder / TRUST_FILE):
            raise KithError(f"{folder} already holds a site's keys; use `kith keys rotate`, or another folder")
        vault = _Vault(folder, passphrase)
        secret = {role: secrets.token_bytes(32) for role in ROLES}
        root, release, encryption = (_public(role, secret[role]) for role in ROLES)
        first = KeySet(site=secrets.token_hex(8), version=1, root=(root,), release=(release,), encryption=encryption)
        chain = (sign("trust", first, [SigningKey(secret["root"])]),)
        _commit(folder, vault, secret, Trust.from_bytes(msgspec.json.encode(Envelope(FORMAT, chain))))
        return cls._from(folder, vault)

    @classmethod
    def rotate(cls, folder: Path, passphrase: str, roles: Collection[Role]) -> "Keys":
        """Replaces the keys of `roles` in a new trust version, which revokes the old ones."""
        vault = _Vault(folder, passphrase)
        trust = read_trust(folder / TRUST_FILE)
        if trust.keys.version >= MAX_TRUST_VERSIONS:
            raise KithError(f"{folder}: keys can have {MAX_TRUST_VERSIONS} versions; make new ones and place them")
        secret = {role: secrets.token_bytes(32) for role in roles}
        old = publics(trust.keys)
        new = old | {role: (_public(role, secret[role]),) for role in roles}
        roots = [vault.read("root", old["root"]), *([secret["root"]] if "root" in secret else [])]
        keys = KeySet(
            site=trust.keys.site,
            version=trust.keys.version + 1,
            root=new["root"],
            release=new["release"],
            encryption=new["encryption"][0],
        )
        _commit(folder, vault, secret, trust.extended([*trust.chain, sign("trust", keys, map(SigningKey, roots))]))
        for role in roles:
            for public in old[role]:
                vault.path(role, public).unlink(missing_ok=True)
        return cls._from(folder, vault)

    @staticmethod
    def change_passphrase(folder: Path, old: str, new: str) -> None:
        """If it is cut short, running it again finishes it."""
        before = _Vault(folder, old)
        after = _Vault(folder, new)
        secret = {}
        for role, listed in publics(read_trust(folder / TRUST_FILE).keys).items():
            try:
                secret[role] = before.read(role, listed)
            except KithError:
                secret[role] = after.read(role, listed)
        for role in secret:
            after.write(role, secret[role])

    @classmethod
    def _from(cls, folder: Path, vault: _Vault) -> "Keys":
        trust = read_trust(folder / TRUST_FILE)
        release, encryption = (vault.read(role, publics(trust.keys)[role]) for role in ROLES[1:])
        return cls(folder, trust, SigningKey(release), PrivateKey(encryption))


def publics(keys: KeySet) -> dict[Role, tuple[str, ...]]:
    return {"root": keys.root, "release": keys.release, "encryption": (keys.encryption,)}


def _public(role: Role, secret: bytes) -> str:
    return bytes(PrivateKey(secret).public_key if role == "encryption" else SigningKey(secret).verify_key).hex()


def _commit(folder: Path, vault: _Vault, secret: dict[Role, bytes], trust: Trust) -> None:
    """The trust file goes last: until then the folder still works as it did."""
    for role in secret:
        vault.write(role, secret[role])
    with replacing(folder / TRUST_FILE) as file:
        file.write(trust.to_bytes())
