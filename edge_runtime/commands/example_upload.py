"""Receives an example in parts. It holds raw readings, so it comes sealed to a key that is made for it alone."""

from nacl.public import PrivateKey

from edge_runtime.commands.sealing import unseal
from edge_runtime.errors import KithError
from edge_runtime.teaching.messages import MAX_EXAMPLE_BYTES, ImportPart

_SEALING_BYTES = 4096


class Upload:
    """One example on its way in."""

    def __init__(self) -> None:
        self._key = PrivateKey.generate()
        self.public_key = bytes(self._key.public_key).hex()
        self._data = bytearray()
        self._parts = 0

    def add(self, part: ImportPart) -> None:
        if part.part != self._parts + 1:
            raise KithError("a part of the example is missing, or two imports ran at once; import it again")
        if len(self._data) + len(part.data) > MAX_EXAMPLE_BYTES + _SEALING_BYTES:
            raise KithError(f"an example may be {MAX_EXAMPLE_BYTES // 2**20} MiB at most")
        self._parts += 1
        self._data += part.data

    def opened(self) -> bytes:
        return unseal(bytes(self._data), self._key)
