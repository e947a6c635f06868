"""Sealing: anyone can close it with the site's public key, and only the workstation can open it."""

import zlib

from nacl.exceptions import CryptoError
from nacl.public import PrivateKey, PublicKey, SealedBox

from edge_runtime.commands.limits import MAX_REPLY_BYTES
from edge_runtime.errors import KithError


def seal(content: bytes, encryption_key: str) -> bytes:
    return SealedBox(PublicKey(bytes.fromhex(encryption_key))).encrypt(zlib.compress(content, 1))


def unseal(sealed: bytes, key: PrivateKey) -> bytes:
    unpacker = zlib.decompressobj()
    try:
        content = unpacker.decompress(SealedBox(key).decrypt(sealed), MAX_REPLY_BYTES)
    except (CryptoError, zlib.error):
        raise KithError("the reply is damaged, or sealed to another key; use the site's newest keys") from None
    if not unpacker.eof:
        raise KithError(f"the reply is cut short, or unpacks to more than {MAX_REPLY_BYTES // 2**20} MiB")
    return content
