"""A bundle shows when a home is empty, so on a broker its chunks are encrypted. No disk, network or clock.

They are encrypted once, with a content key. Each gateway's release carries that key, sealed to the gateway's own.
"""

from nacl.exceptions import CryptoError
from nacl.public import PrivateKey, PublicKey, SealedBox
from nacl.secret import SecretBox

from edge_runtime.commands.limits import CHUNK_BYTES
from edge_runtime.errors import KithError

TAG_BYTES = SecretBox.MACBYTES
"""What encrypting adds to each chunk."""


def encrypt_chunks(bundle: bytes, content_key: bytes) -> list[bytes]:
    """A chunk's position is its nonce, so a content key must serve one bundle only."""
    box = SecretBox(content_key)
    size = CHUNK_BYTES - TAG_BYTES
    starts = range(0, len(bundle), size)
    return [box.encrypt(bundle[start : start + size], _nonce(start // size)).ciphertext for start in starts]


def decrypt_chunk(chunk: bytes, position: int, content_key: bytes) -> bytes:
    """Raises CryptoError if it was not encrypted so."""
    return SecretBox(content_key).decrypt(chunk, _nonce(position))


def seal_content_key(content_key: bytes, gateway_key: str) -> bytes:
    try:
        return SealedBox(PublicKey(bytes.fromhex(gateway_key))).encrypt(content_key)
    except (CryptoError, ValueError):
        raise KithError("this is no gateway's key; copy the 64 digits that `kith-agent doctor` prints") from None


def unseal_content_key(sealed: bytes, gateway_key: PrivateKey | None) -> bytes | None:
    """None if it was sealed to another key."""
    try:
        return SealedBox(gateway_key).decrypt(sealed) if gateway_key else None
    except CryptoError:
        return None


def _nonce(position: int) -> bytes:
    return position.to_bytes(SecretBox.NONCE_SIZE)
