"""Opening an SQLite file so that it survives power cuts, and a damaged one stops nothing."""

import logging
import sqlite3
from pathlib import Path

from edge_runtime.errors import KithError

log = logging.getLogger(__name__)
_DAMAGED_KEPT = 3
"""The first ones hold the most history. A worn card would go on until the copies filled it."""


def is_damage(error: sqlite3.Error) -> bool:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    return code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def open_database(path: Path, version: int, schema: str, check: bool = False) -> sqlite3.Connection:
    """`check` reads the whole file for damage, so it is for small ones."""
    try:
        try:
            return _open(path, version, schema, check)
        except sqlite3.Error as error:
            if not is_damage(error):
                raise
            set_aside(path, error)
            return _open(path, version, schema, check)
    except (sqlite3.Error, OSError) as error:
        raise KithError(f"cannot open {path}: {error}") from None


def set_aside(path: Path, why: object) -> None:
    names = [path.with_name(f"{path.name}.damaged-{number}") for number in range(1, _DAMAGED_KEPT + 1)]
    aside = next((name for name in names if not name.exists()), names[-1])
    Path(f"{aside}-wal").unlink(missing_ok=True)
    for suffix in ("-wal", ""):
        if (part := Path(f"{path}{suffix}")).exists():
            part.rename(f"{aside}{suffix}")
    log.error("%s is damaged (%s); it is kept as %s and a new one is started", path, why, aside.name)


def _open(path: Path, version: int, schema: str, check: bool) -> sqlite3.Connection:
    database = sqlite3.connect(path, check_same_thread=False)
    try:
        # One process owns the file. Saying so spares WAL its shared-memory file, which a full disk could not make.
        database.executescript("PRAGMA locking_mode=EXCLUSIVE; PRAGMA synchronous=FULL; PRAGMA cache_size=-256")
        found = database.execute("PRAGMA user_version").fetchone()[0]
        if found > version:
            raise KithError(f"{path} has format {found} and this version reads {version}; upgrade kithwatch")
        if check and (verdict := database.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
            error = sqlite3.DatabaseError(verdict)
            error.sqlite_errorcode = sqlite3.SQLITE_CORRUPT
            raise error
        database.execute("PRAGMA journal_mode=WAL")
        if not found:
            database.executescript(f"BEGIN; {schema}; PRAGMA user_version={version}; COMMIT")
    except BaseException:
        database.close()
        raise
    return database
