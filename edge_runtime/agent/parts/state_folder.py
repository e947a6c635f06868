"""One agent at a time owns a state folder."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from edge_runtime.errors import KithError


class InUse(KithError):
    """An agent is running on this folder."""


@contextmanager
def owning(folder: Path) -> Iterator[None]:
    """Makes the folder if need be, private to this user: a recording shows when people are at home."""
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
        yield
    finally:
        os.close(lock)
