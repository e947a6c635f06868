"""The bundles that a gateway holds, and the one small record that says which of them runs."""

import hashlib
import logging
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import structs

from edge_runtime.bundle.bundle import Bundle
from edge_runtime.commands.messages import brief
from edge_runtime.engine.engine import Engine
from edge_runtime.errors import KithError
from edge_runtime.files import replacing
from edge_runtime.updates.messages import UpdateVerdict

log = logging.getLogger(__name__)
FOLDER = "updates"
FORMAT = 1
_BOOT_ID = Path("/proc/sys/kernel/random/boot_id")
_CRASHES_TO_FAIL = 2
_POWER_CUTS_TO_GIVE_UP = 5
"""One is no failure. But a bundle that hangs the whole machine looks like many."""
_QUARANTINED_AT_MOST = 50


class TrialRecord(msgspec.Struct, frozen=True):
    """What has happened to the running bundle during its trial."""

    crashes: int = 0
    power_cuts: int = 0
    forced: bool = False
    """It is not compared with the bundle before it."""


class SlotsRecord(msgspec.Struct, frozen=True, kw_only=True):
    """updates/record.json. Bundles are named by their SHA-256."""

    format: int = FORMAT
    active: str = ""
    previous: str = ""
    """The last bundle known to be good, or while there is none, the one that ran before."""
    named: str = ""
    """The last bundle named on the command line."""
    preinstalled: bool = False
    """`active` was installed before any start, so it is later than whatever the first start's command line names."""
    trial: TrialRecord | None = None
    release: str = ""
    """The signed text of the newest release admitted, whose number is the mark against replays."""
    verdict: UpdateVerdict | None = None
    quarantined: dict[str, str] = {}
    """Why each of these bundles failed."""


class Slots:
    """Bundles are synced before the record names them, and the record is replaced in one step."""

    def __init__(self, state: Path) -> None:
        self.folder = state / FOLDER
        self.record = self.read(state)
        self._saved: SlotsRecord | None = self.record
        self._alive = self.folder / "on-trial"

    @staticmethod
    def read(state: Path) -> SlotsRecord:
        path = state / FOLDER / "record.json"
        try:
            table = msgspec.json.decode(path.read_bytes(), type=dict)
            if table.get("format", FORMAT) != FORMAT:
                raise KithError(f"{path} has format {table['format']} and this version reads {FORMAT}; upgrade it")
            return msgspec.convert(table, SlotsRecord)
        except FileNotFoundError:
            return SlotsRecord()
        except OSError as error:
            raise KithError(f"cannot read {path}: {error.strerror}") from None
        except ValueError as error:
            log.error("%s is damaged (%s); the broker's release will be fetched again", path, error)
            return SlotsRecord()

    def path(self, digest: str, suffix: Literal[".kith", ".part"] = ".kith") -> Path:
        return self.folder / f"{digest}{suffix}"

    def load(self, digest: str) -> Bundle:
        # A copy of the command line's bundle was zipped again here, and keeps the digest that it was known by.
        return replace(Bundle.read(self.path(digest)), file_digest=digest)

    def holds_whole(self, digest: str) -> bool:
        """Whether the file is there, and is still the one with this digest."""
        try:
            with self.path(digest).open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest() == digest
        except OSError:
            return False

    def keep(self, bundle: Bundle) -> None:
        if not self.path(bundle.digest).exists():
            with replacing(self.path(bundle.digest)) as file:
                file.write(bundle.to_bytes())

    def commit(self, **changes: Any) -> None:
        """Changes the record on the disk, or raises KithError."""
        record = structs.replace(self.record, **changes)
        try:
            self.folder.mkdir(exist_ok=True)
        except OSError as error:
            raise KithError(f"cannot make {self.folder}: {error.strerror}") from error
        self._saved = None  # a write that fails at its last sync has changed the file all the same
        with replacing(self.folder / "record.json") as file:
            file.write(msgspec.json.encode(record))
        self.record = self._saved = record

    def insist(self, **changes: Any) -> None:
        """Changes the record even if the disk refuses. Call it again, with no changes, to try the disk again."""
        self.record = structs.replace(self.record, **changes)
        if self.record != self._saved:
            with suppress(KithError):
                self.commit()
                self.sweep()

    def activate(self, digest: str, previous: str, verdict: UpdateVerdict, forced: bool = False) -> None:
        """The one step that makes an update take effect."""
        on_trial = verdict.state == "trial"
        if on_trial:
            self._mark_alive()
        self.commit(
            active=digest,
            previous=previous,
            trial=TrialRecord(forced=forced) if on_trial else None,
            verdict=verdict,
            quarantined={other: why for other, why in self.record.quarantined.items() if other != digest},
        )

    def revert(self, reason: str, quarantine: bool = True) -> None:
        record = self.record
        log.error("bundle %.12s is given up: %s", record.active, reason)
        verdict = reverted(record.verdict, record.active, reason)
        quarantined = self.with_quarantined(record.active, reason) if quarantine else record.quarantined
        self.insist(active=record.previous, previous="", trial=None, verdict=verdict, quarantined=quarantined)

    def with_quarantined(self, digest: str, reason: str) -> dict[str, str]:
        return dict([*self.record.quarantined.items(), (digest, brief(reason))][-_QUARANTINED_AT_MOST:])

    def start(self, named: Bundle | None) -> Bundle | None:
        """The bundle to start on. One that the command line names for the first time wins over an earlier update."""
        if named and named.digest != self.record.named:
            self._adopt(named)
        self.insist(preinstalled=False)
        if trial := self.record.trial:
            self._resume(trial)
        while self.record.active and not (named and named.digest == self.record.active):
            try:
                return Engine(self.load(self.record.active)).bundle
            except Exception as error:  # whatever is wrong with it, the one before may do
                self.revert(f"it no longer loads: {error}", quarantine=False)
        return named

    def stop(self) -> None:
        """The agent is stopping on purpose. Safe from any thread."""
        with suppress(OSError):
            self._alive.unlink()

    def _adopt(self, named: Bundle) -> None:
        record = self.record
        digest = named.digest
        if digest == record.active:
            self.insist(named=digest)
            return
        if is_older := record.preinstalled and record.active:
            self.insist(named=digest)
        else:
            verdict = reverted(record.verdict, record.active, "a bundle named on the command line took over")
            self.insist(named=digest, active="", previous="", trial=None, verdict=verdict)
        with suppress(KithError):  # the copy is for rollbacks; the bundle runs without it
            self.keep(named)
            self.insist(**{"previous" if is_older else "active": digest})

    def _resume(self, trial: TrialRecord) -> None:
        """An agent that died while the machine stayed up has crashed. If the machine restarted, it lost its power."""
        try:
            if self._alive.exists():
                crashed = self._alive.read_bytes() == _boot_id()
                trial = TrialRecord(trial.crashes + crashed, trial.power_cuts + (not crashed), trial.forced)
            if trial.crashes >= _CRASHES_TO_FAIL:
                self.revert(f"crashed: the agent died {trial.crashes} times during the trial")
            elif trial.power_cuts >= _POWER_CUTS_TO_GIVE_UP:
                self.revert(f"the machine went down {trial.power_cuts} times during the trial", quarantine=False)
            else:
                self.commit(trial=trial)
                self._mark_alive()
        except (KithError, OSError) as error:  # crashes could not be counted, so they might go on for ever
            self.revert(f"the trial cannot go on: {error}", quarantine=False)

    def _mark_alive(self) -> None:
        with replacing(self._alive) as file:
            file.write(_boot_id())

    def sweep(self) -> None:
        """Deletes the files that the record does not need."""
        record = self.record
        if record != self._saved:
            return
        wanted = {record.active, record.previous}
        if record.verdict and record.verdict.is_pending:
            wanted |= {record.verdict.bundle, record.named}
        with suppress(OSError):
            for path in self.folder.iterdir():
                if path.suffix == ".partial" or (path.suffix in (".kith", ".part") and path.stem not in wanted):
                    path.unlink()


def reverted(verdict: UpdateVerdict | None, digest: str, reason: str) -> UpdateVerdict | None:
    """The verdict, once the bundle `digest` has been given up."""
    if verdict and verdict.bundle == digest:
        return structs.replace(verdict, state="reverted", reason=brief(reason))
    return verdict


def _boot_id() -> bytes:
    return _BOOT_ID.read_bytes() if _BOOT_ID.exists() else b""
