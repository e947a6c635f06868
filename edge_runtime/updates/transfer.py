"""Collects a bundle's chunks, in any order and across restarts."""

import hashlib
import os
from pathlib import Path

from nacl.exceptions import CryptoError

from edge_runtime.commands.limits import CHUNK_BYTES
from edge_runtime.errors import KithError
from edge_runtime.files import replacing
from edge_runtime.updates.release import Release
from edge_runtime.updates.sealed_chunks import decrypt_chunk


class Transfer:
    """Chunks are written unsynced into one file. Their hashes tell, after a restart, which of them survived."""

    def __init__(self, release: Release, partial: Path, content_key: bytes | None = None) -> None:
        self._release = release
        self._path = partial
        self._content_key = content_key
        self.missing: dict[str, list[int]] = {}
        """The positions of each chunk still needed, by its hash in hex."""
        with open(partial, "rb", opener=lambda name, _: os.open(name, os.O_RDONLY | os.O_CREAT, 0o666)) as file:
            for position, digest in enumerate(release.chunks):
                if hashlib.sha256(file.read(CHUNK_BYTES)).digest() != digest:
                    self.missing.setdefault(digest.hex(), []).append(position)

    @property
    def percent(self) -> int:
        return 100 - -(-100 * sum(map(len, self.missing.values())) // len(self._release.chunks))

    def add(self, name: str, chunk: bytes) -> None:
        """A chunk that is not needed, or no longer, is ignored."""
        if name not in self.missing:
            return
        which = f"chunk {self.missing[name][0] + 1} of {len(self._release.chunks)}"
        if len(chunk) > CHUNK_BYTES:
            raise KithError(f"oversized: {which} has more than {CHUNK_BYTES // 1024} KiB")
        if hashlib.sha256(chunk).hexdigest() != name:
            raise KithError(f"altered: {which} does not match its signed hash")
        with open(self._path, "r+b", opener=os.open) as file:
            for position in self.missing[name]:
                file.seek(position * CHUNK_BYTES)
                file.write(chunk)
        del self.missing[name]

    def finish(self, destination: Path) -> bool:
        """Gives the whole file its name, once it is safely on the disk. False if it is not the bundle named."""
        if self._content_key:
            return self._decrypt_to(destination, self._content_key)
        with open(self._path, "r+b", opener=os.open) as file:
            file.truncate(self._release.size)
            if hashlib.file_digest(file, "sha256").hexdigest() != self._release.bundle:
                return False
            os.fsync(file.fileno())
        self._path.replace(destination)
        return True

    def _decrypt_to(self, destination: Path, content_key: bytes) -> bool:
        digest = hashlib.sha256()
        try:
            with self._path.open("rb") as chunks, replacing(destination) as file:
                for position in range(len(self._release.chunks)):
                    chunk = chunks.read(min(CHUNK_BYTES, self._release.size - position * CHUNK_BYTES))
                    digest.update(plain := decrypt_chunk(chunk, position, content_key))
                    file.write(plain)
                if digest.hexdigest() != self._release.bundle:
                    raise CryptoError  # so that the file does not get the bundle's name
        except CryptoError:
            return False
        self._path.unlink()
        return True
