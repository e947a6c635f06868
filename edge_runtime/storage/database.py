"""Opening an SQLite file so that it survives power cuts, and neither damage nor a failing disk stops the gateway."""

import errno
import logging
import os
import sqlite3
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from edge_runtime.errors import KithError

log = logging.getLogger(__name__)
_DAMAGED_KEPT = 3
"""The first ones hold the most history. A worn card would go on until the copies filled it."""
_PAGE_BYTES = 1024
"""A commit writes every page that it touches whole, and most commits touch six. SQLite's default is 4,096."""


class StandIn(sqlite3.Connection):
    """For a file that cannot be opened for writing. It reads what is there, and refuses every write."""

    open_properly: Callable[[], sqlite3.Connection]


def is_damage(error: sqlite3.Error) -> bool:
    return _code(error) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def open_database(path: Path, version: int, schema: str, check: bool = False) -> sqlite3.Connection:
    """A `StandIn` if the disk is full or read-only. `check` reads it all for damage, so is for small files."""
    open_properly = partial(_open_or_replace, path, version, schema, check)
    try:
        return open_properly()
    except (sqlite3.Error, OSError) as error:
        if not _is_the_disks_fault(error, path.parent):
            raise KithError(f"cannot open {path}: {error}") from None
        log.error("cannot write to %s (%s); going on without saving", path, error)
    stand_in = _stand_in(path, version, schema)
    stand_in.open_properly = open_properly
    return stand_in


def writable_if_possible(database: sqlite3.Connection) -> sqlite3.Connection:
    """The real database in place of a `StandIn`, once the disk allows it."""
    if isinstance(database, StandIn):
        with suppress(sqlite3.Error, OSError):
            return database.open_properly()
    return database


def set_aside(path: Path, why: object) -> None:
    names = [path.with_name(f"{path.name}.damaged-{number}") for number in range(1, _DAMAGED_KEPT + 1)]
    aside = next((name for name in names if not name.exists()), names[-1])
    Path(f"{aside}-wal").unlink(missing_ok=True)
    for suffix in ("-wal", ""):
        if (part := Path(f"{path}{suffix}")).exists():
            part.rename(f"{aside}{suffix}")
    log.error("%s is damaged (%s); it is kept as %s and a new one is started", path, why, aside.name)


def _code(error: sqlite3.Error) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def _is_the_disks_fault(error: sqlite3.Error | OSError, folder: Path) -> bool:
    """A folder that is missing, or is another user's, is a mistake to be mended before the agent runs."""
    if isinstance(error, OSError):
        return error.errno in (errno.EROFS, errno.ENOSPC, errno.EDQUOT, errno.EIO)
    return _code(error) in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR) or bool(os.statvfs(folder).f_flag & os.ST_RDONLY)


def _open_or_replace(path: Path, version: int, schema: str, check: bool) -> sqlite3.Connection:
    try:
        return _open(path, version, schema, check)
    except sqlite3.Error as error:
        if not is_damage(error):
            raise
        set_aside(path, error)
        return _open(path, version, schema, check)


def _open(path: Path, version: int, schema: str, check: bool) -> sqlite3.Connection:
    os.close(os.open(path, os.O_RDWR | os.O_CREAT, 0o600))  # SQLite gives its WAL file the same mode
    database = sqlite3.connect(path, check_same_thread=False)
    try:
        found = _format_of(database, path, version)
        if check and (verdict := database.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
            error = sqlite3.DatabaseError(verdict)
            error.sqlite_errorcode = sqlite3.SQLITE_CORRUPT
            raise error
        database.execute(f"PRAGMA page_size={_PAGE_BYTES}")  # a file that has pages keeps their size
        database.execute("PRAGMA journal_mode=WAL")
        if not found:
            database.executescript(f"BEGIN; {schema}; PRAGMA user_version={version}; COMMIT")
    except BaseException:
        database.close()
        raise
    return database


def _format_of(database: sqlite3.Connection, path: Path, version: int) -> int:
    """0 for a new file."""
    # One process owns the file. Saying so spares WAL its shared-memory file, which a full disk could not make.
    database.executescript("PRAGMA locking_mode=EXCLUSIVE; PRAGMA synchronous=FULL; PRAGMA cache_size=-256")
    found = database.execute("PRAGMA user_version").fetchone()[0]
    if found > version:
        raise KithError(f"{path} has format {found} and this version reads {version}; upgrade kithwatch")
    return found


def _stand_in(path: Path, version: int, schema: str) -> StandIn:
    # A read-only disk grants no write lock, hence `unix-none`. Where no WAL file is left, none can be made either.
    access = "mode=ro&vfs=unix-none" if Path(f"{path}-wal").exists() else "immutable=1"
    with suppress(sqlite3.Error):
        stored = sqlite3.connect(
            f"{path.absolute().as_uri()}?{access}", uri=True, check_same_thread=False, factory=StandIn
        )
        if _format_of(stored, path, version):
            return stored
    empty = sqlite3.connect(":memory:", check_same_thread=False, factory=StandIn)
    empty.executescript(f"{schema}; PRAGMA query_only=ON")
    return empty
