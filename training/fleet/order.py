"""All that decides one site's bundle, and what came of training it."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import msgspec

from edge_runtime.errors import KithError
from edge_runtime.tasks import TASKS
from training.config.site import Site


@dataclass(frozen=True)
class Order:
    """One site's training, in a form that can be sent to another process or machine."""

    site: Site
    histories: tuple[Path, ...]
    labels: Path | None
    tasks: tuple[str, ...]
    report: bool
    bundle_name: str

    @classmethod
    def of(cls, config: Path, overrides: Sequence[str], tasks: Sequence[str], report: bool, name: str) -> "Order":
        site = Site.load([config], overrides)
        return cls(site, site.history_files, site.labels_file, tuple(sorted(set(tasks))), report, f"{name}.kith")

    def carry_out(self, folder: Path) -> None:
        """Called in a process of its own. What it writes into `folder` comes back as the outcome's files."""
        from training.fleet.train_site import train_site

        train_site(self.site, self.histories, self.labels, self.tasks, folder / self.bundle_name, self.report)

    def task_files(self) -> list[Path]:
        return self.site.task_files(self.tasks or TASKS)

    def fingerprint(self) -> str:
        """Goes by the files' contents, since an export that is fetched again has a new date."""
        files = [part for history in self.histories for part in with_journal(history)]
        files += [*filter(None, [self.labels]), *(self.site.folder / file for file in self.task_files())]
        facts = self.site.table, self.site.timezone, self.tasks, self.report, code_digest(), [*map(digest_of, files)]
        return hashlib.sha256(msgspec.json.encode(facts, order="sorted")).hexdigest()


@dataclass(frozen=True)
class Outcome:
    """What came back from an order."""

    files: dict[str, bytes]
    """The bundle and its report, by name."""
    log: str = ""
    problem: str = ""
    """Empty if it trained."""


def with_journal(history: Path) -> list[Path]:
    """The newest rows of an SQLite database are in a file beside it."""
    journal = history.with_name(f"{history.name}-wal")
    return [history, journal] if journal.is_file() and journal.stat().st_size else [history]


def digest_of(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise KithError(f"{path}: {error.strerror}; paths in a config start at its own folder") from None


@cache
def code_digest() -> str:
    """Of Kithwatch's own source, which changes more often than its version."""
    root = Path(__file__).parents[2]
    digest = hashlib.sha256()
    sources = (file for package in ("edge_runtime", "export", "training") for file in (root / package).rglob("*.py"))
    for file in sorted(sources, key=Path.as_posix):
        digest.update(file.read_bytes().replace(b"\r\n", b"\n"))
    return digest.hexdigest()
