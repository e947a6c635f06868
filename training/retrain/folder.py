"""What rounds keep on the disk for one gateway. Each file is whole or absent, so a round may be killed at any point."""

import hashlib
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, TypeVar

import msgspec
from filelock import FileLock, Timeout

from edge_runtime.errors import KithError
from edge_runtime.files import PRIVATE, replacing
from training.remote.gateways import checked_id
from training.scoring.comparison import BundleComparison
from training.terminal import note

T = TypeVar("T")
RoundOutcome = Literal["deployed", "amended", "kept", "waiting", "failed"]
"""`amended` gave the running models new sensors or sources. `waiting` trained nothing, or has no verdict yet."""
FORMAT = 1
BUNDLES_KEPT = 5
_ROUNDS_KEPT = 200


class Busy(KithError):
    """Another round has the folder."""


class Round(msgspec.Struct, frozen=True, kw_only=True):
    """What one round did, and why."""

    gateway: str
    time: datetime
    outcome: RoundOutcome
    reason: str
    """One sentence."""
    bundle: str = ""
    """The digest of the bundle that was sent, if one was."""
    next_due: datetime | None = None
    """On the gateway's clock. Before this a round on the same settings would only wait."""
    inputs: str = ""
    """A digest of the settings, files and examples that were trained on. It is empty if nothing was."""
    comparison: BundleComparison | None = None

    @classmethod
    def now(cls, gateway: str, outcome: RoundOutcome, reason: str, **facts: Any) -> "Round":
        sentence = " ".join(reason.split()).removesuffix(".") + "."
        return cls(gateway=gateway, time=datetime.now(UTC), outcome=outcome, reason=sentence, **facts)


class _Stored(msgspec.Struct):
    format: int
    content: msgspec.Raw


class RoundFolder:
    """`<parent>/<gateway>`. It shows when a home is empty, so only its owner may read it."""

    def __init__(self, parent: Path, gateway: str) -> None:
        self.path = parent / checked_id(gateway)
        self.recording = self.path / "recording"
        self.bundles = self.path / "bundles"
        try:
            for folder in (self.path, self.recording, self.bundles):
                folder.mkdir(0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise KithError(f"cannot make {self.path}: {error.strerror}; choose another folder with --dir") from None

    @contextmanager
    def held(self) -> Iterator[Path]:
        """Gives an empty folder to work in, or raises Busy. The system frees the lock of a round that is killed."""
        try:
            lock = FileLock(self.path / "lock", mode=PRIVATE).acquire(blocking=False)
        except Timeout:
            raise Busy(f"Another round is running in {self.path}.") from None
        work = self.path / "work"
        with lock:
            shutil.rmtree(work, ignore_errors=True)
            for partial in self.path.rglob(".*.partial"):
                partial.unlink(missing_ok=True)
            work.mkdir(0o700)
            try:
                yield work
            finally:
                shutil.rmtree(work, ignore_errors=True)

    def rounds(self) -> list[Round]:
        """Oldest first. Those that only waited are not among them."""
        return self.read("rounds.json", list[Round]) or []

    def add(self, ended: Round) -> None:
        self.write("rounds.json", [*self.rounds(), ended][-_ROUNDS_KEPT:])

    def bundle_path(self, digest: str) -> Path:
        return self.bundles / f"{digest}.kith"

    def keep(self, content: bytes, running: str = "") -> Path:
        """Stores a bundle that is ours, and deletes the oldest beyond BUNDLES_KEPT, but never the `running` one."""
        path = self.bundle_path(hashlib.sha256(content).hexdigest())
        with replacing(path, PRIVATE) as file:
            file.write(content)
        newest_first = sorted(self.bundles.glob("*.kith"), key=lambda each: -each.stat().st_mtime_ns)
        for old in newest_first[BUNDLES_KEPT:]:
            if old.stem not in (running, path.stem):
                old.unlink()
        return path

    def read(self, name: str, kind: type[T]) -> T | None:
        """None if the file is absent, or damaged: rounds must go on without a minder."""
        path = self.path / name
        try:
            stored = msgspec.json.decode(path.read_bytes(), type=_Stored)
            if stored.format > FORMAT:
                raise KithError(f"{path} has format {stored.format} and this version reads {FORMAT}; upgrade kithwatch")
            return msgspec.json.decode(stored.content, type=kind)
        except FileNotFoundError:
            return None
        except ValueError as error:
            note(f"{path} is damaged ({error}), and is started afresh")
            return None

    def write(self, name: str, content: object) -> None:
        with replacing(self.path / name, PRIVATE) as file:
            file.write(msgspec.json.format(msgspec.json.encode({"format": FORMAT, "content": content}), indent=1))
