"""The history files that the owner uploads. Each goes to the disk piece by piece, whatever its size."""

import re
import shutil
from collections.abc import AsyncIterator
from pathlib import Path

from starlette.concurrency import run_in_threadpool

from edge_runtime.errors import KithError
from edge_runtime.files import PRIVATE, replacing

MAX_EXPORT_BYTES = 2 * 2**30
MAX_EXPORTS = 100
_SPARE_BYTES = 256 * 2**20
"""Left free, so that an upload cannot cost a gateway on this machine its recording."""
_LONGEST_NAME_BYTES = 200
_TOO_LARGE = f"a file may be {MAX_EXPORT_BYTES // 2**30} GiB at most; gzip it, or export a shorter time"


class Exports:
    """The folder DIR/exports. A file keeps its name, which may be that of its device."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        for cut_short in folder.glob(".*.partial"):
            cut_short.unlink()

    def paths(self) -> list[Path]:
        return sorted(path for path in self.folder.glob("[!.]*") if path.is_file())

    async def receive(self, name: str, announced_bytes: int, pieces: AsyncIterator[bytes]) -> None:
        path = self._path(name)
        if announced_bytes > MAX_EXPORT_BYTES:
            raise KithError(_TOO_LARGE)
        if path.exists():
            raise KithError(f"there is a file {name} already; remove it first, or rename the new one")
        if len(self.paths()) >= MAX_EXPORTS:
            raise KithError(f"there may be {MAX_EXPORTS} files at most")
        self.folder.mkdir(0o700, exist_ok=True)
        room = shutil.disk_usage(self.folder).free - _SPARE_BYTES
        with replacing(path, PRIVATE) as file:
            async for piece in pieces:
                size = max(announced_bytes, file.tell() + len(piece))
                if size > MAX_EXPORT_BYTES:
                    raise KithError(_TOO_LARGE)
                if size > room:
                    raise KithError(f"the disk of {self.folder} has no room for {name}")
                await run_in_threadpool(file.write, piece)

    def remove(self, name: str) -> None:
        self._path(name).unlink(missing_ok=True)

    def _path(self, name: str) -> Path:
        is_plain = re.fullmatch(r"[^./\\:][^/\\:]*", name) and name.isprintable()
        if not is_plain or len(name.encode()) > _LONGEST_NAME_BYTES:
            raise KithError("rename the file: its name must be short, start with no dot, and have no slash or colon")
        return self.folder / name
