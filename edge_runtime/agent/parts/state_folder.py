"""One agent at a time owns a state folder, and no other user may read what it keeps there."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from edge_runtime.errors import KithError

_KEPT = ("state.db*", "recording.db*", "examples.db*", "updates", "last-readings")
"""What earlier versions may have left open to others. The folder itself may be shared, and keeps its mode."""


class InUse(KithError):
    """An agent is running on this folder."""


@contextmanager
def owning(folder: Path) -> Iterator[None]:
    """Makes the folder if need be. All that is written meanwhile is private: a recording shows when people are in."""
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        lock = os.open(folder, os.O_RDONLY)
    except OSError as error:
        raise KithError(f"cannot use the state folder {folder}: {error.strerror}; give another with --state") from None
    try:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InUse(f"another agent is running on {folder}; stop it, or give this one its own --state") from None
        for path in (path for pattern in _KEPT for path in folder.glob(pattern)):
            with suppress(OSError):  # a read-only disk
                path.chmod(path.stat().st_mode & 0o700)
        umask = os.umask(0o077)
        try:
            yield
        finally:
            os.umask(umask)
    finally:
        os.close(lock)
