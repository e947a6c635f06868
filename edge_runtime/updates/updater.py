"""Takes a release from its signature to the end of its trial. It blocks, so the agent gives it a thread."""

import logging
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import msgspec
from msgspec.structs import asdict, replace
from nacl.public import PrivateKey

from edge_runtime.bundle.bundle import Bundle
from edge_runtime.commands.messages import brief, message_id
from edge_runtime.errors import KithError
from edge_runtime.updates.check_process import Scope
from edge_runtime.updates.gateway_key import public_half
from edge_runtime.updates.messages import Stage, UpdateStatus, UpdateVerdict
from edge_runtime.updates.release import Release, admit
from edge_runtime.updates.sealed_chunks import unseal_content_key
from edge_runtime.updates.settings import UpdateSettings
from edge_runtime.updates.slots import Slots, reverted
from edge_runtime.updates.transfer import Transfer
from edge_runtime.updates.trust import Envelope
from edge_runtime.updates.trust_store import TrustStore

log = logging.getLogger(__name__)
RETRY_S = 60.0
_PASSING = (KithError, OSError, sqlite3.Error)


@dataclass(frozen=True)
class Host:
    """What the updater asks of whoever runs the bundles."""

    gateway: str
    running: Callable[[], Bundle | None]
    check: Callable[[Path, Path | None, Scope], str]
    """See `Checker`."""
    switch: Callable[[Bundle], None]
    """Returns once the bundle is live. If it raises, the old one still is."""
    clock: Callable[[], float]
    """Monotonic seconds."""
    changed: Callable[[], None] = lambda: None
    key: PrivateKey | None = None
    """The gateway's own. Without it, only unsealed releases can be installed."""


class Updater:
    """Every stage is recorded before it takes effect, so a restart at any point goes on from there."""

    def __init__(self, slots: Slots, trust: TrustStore, settings: UpdateSettings, host: Host) -> None:
        self._slots = slots
        self._trust = trust
        self._settings = settings
        self._host = host
        self._verdict = slots.record.verdict
        self._refused: UpdateVerdict | None = None
        try:
            self._release = msgspec.json.decode(slots.record.release, type=Release) if slots.record.release else None
        except ValueError as error:
            log.error("the record of the last release is damaged (%s); the broker's will be taken again", error)
            self._release = self._verdict = None
        self._transfer: Transfer | None = None
        self._approved = False
        self._retry_at: float | None = host.clock()
        self._switch_back_at: float | None = None
        self._trial_ends = host.clock() + settings.trial

    @property
    def status(self) -> UpdateStatus:
        keys = self._trust.trust.keys
        return UpdateStatus(
            site=keys.site,
            trust_version=keys.version,
            key=public_half(self._host.key) if self._host.key else "",
            sequence=self._release.sequence if self._release else 0,
            previous=self._slots.record.previous,
            verdict=self._verdict,
            refused=self._refused,
        )

    @property
    def missing(self) -> list[str]:
        """The hashes of the chunks still needed."""
        return list(transfer.missing) if (transfer := self._transfer) else []

    def offer(self, message: bytes, approved: bool = False) -> None:
        """Takes what claims to be a release's envelope."""
        name = message_id(message)
        if self._verdict and self._verdict.release == name:  # a retained release comes again with each connection
            if approved or self._verdict.retrying:
                self._approved |= approved
                self._proceed()
            return
        try:
            envelope = Envelope.from_bytes(message)
            release = admit(envelope.signed, self._trust.learn(envelope.chain), self._host.gateway, self._release)
        except KithError as error:
            if not self._refused or self._refused.reason != brief(error):
                log.warning("a release is refused: %s", brief(error))
            self._refused = UpdateVerdict(release=name, state="refused", reason=brief(error))
            return
        log.info("release %d names bundle %.12s", release.sequence, release.bundle)
        self._release = release
        self._transfer = self._refused = None
        self._approved = approved
        self._verdict = UpdateVerdict(release=name, bundle=release.bundle, state="fetching")
        self._proceed()

    def add_chunk(self, name: str, chunk: bytes) -> None:
        transfer = self._transfer
        if transfer is None or name not in transfer.missing:
            return
        with self._retrying():
            transfer.add(name, chunk)
            self._show("fetching", percent=transfer.percent)
            if not transfer.missing:
                self._proceed()

    def stall(self, reason: str) -> None:
        """The chunks did not come from where they should have. They still may from elsewhere."""
        self._verdict = self._staged("refused", reason, retrying=True)

    def approve(self, release: str) -> None:
        if self._verdict and self._verdict.release == release:
            self._approved = True
            self._proceed()

    def tick(self) -> None:
        self._slots.insist()
        if self._switch_back_at is not None and self._host.clock() >= self._switch_back_at:
            self._switch_back()
        if self._retry_at is not None and self._host.clock() >= self._retry_at:
            self._proceed()
        if self._slots.record.trial and self._host.clock() >= self._trial_ends and self.review():
            log.info("bundle %.12s has passed its trial", self._slots.record.active)
            self._verdict = _passed(self._verdict)
            self._slots.insist(trial=None, verdict=_passed(self._slots.record.verdict))

    def review(self) -> bool:
        """Checks the bundle on trial again, on what was recorded since. A real incident alerts under both."""
        slots = self._slots
        record = slots.record
        if record.trial is None:
            return False
        if not record.previous or record.trial.forced:
            return True
        try:
            objection = self._host.check(slots.path(record.active), slots.path(record.previous), "everything")
        except _PASSING as error:
            log.warning("the trial goes on: %s", error)
            self._trial_ends = max(self._trial_ends, self._host.clock() + RETRY_S)
            return False
        if objection:
            self.fail(record.active, objection)
        return not objection

    def fail(self, digest: str, reason: str) -> None:
        """The running bundle has gone wrong. If it is on trial, the one before takes over, if there is one."""
        slots = self._slots
        if slots.record.trial is None or slots.record.active != digest or not slots.record.previous:
            return
        slots.revert(reason)
        self._verdict = reverted(self._verdict, digest, reason)
        self._switch_back()

    def _proceed(self) -> None:
        self._retry_at = None
        if self._release and self._verdict and self._verdict.is_pending:
            with self._retrying():
                self._advance(self._release)

    def _advance(self, release: Release) -> None:
        slots = self._slots
        running = self._host.running()
        digest = release.bundle
        signed = msgspec.json.encode(release).decode()
        if slots.record.release != signed:
            slots.commit(release=signed, verdict=self._verdict)
            slots.sweep()
        keys = self._trust.trust.keys
        if (release.site, release.trust_version) != (keys.site, keys.version):
            return self._settle("refused", "old keys: the site's keys changed before it was installed; deploy again")
        if slots.record.active == digest:
            if slots.record.trial and release.force:
                slots.commit(trial=replace(slots.record.trial, forced=True))
            return self._settle("trial" if slots.record.trial else "running")
        # Going back to the last good bundle must work on the worst day, when every bundle raises many alerts.
        going_back = release.is_rollback and digest == slots.record.previous
        if digest in slots.record.quarantined and not (release.force or going_back):
            return self._settle("refused", f"quarantined: it failed before ({slots.record.quarantined[digest]})")
        if running and running.digest == digest:  # the command line's
            slots.keep(running)
            slots.activate(digest, "", self._staged("running"))
            return self._settle("running")
        if release.is_rollback and not slots.path(digest).exists():
            return self._settle("refused", f"not held: the gateway no longer has bundle {digest[:12]}; deploy it")
        if not (release.is_rollback or slots.holds_whole(digest) or self._fetch(release)):
            return None
        self._show("checking")
        if running:
            slots.keep(running)
        baseline = slots.path(running.digest) if running else None
        scope: Scope = "start" if going_back else "crashes" if release.force else "everything"
        if objection := self._host.check(slots.path(digest), baseline, scope):
            return self._settle("refused", objection, quarantine=not going_back)
        if self._settings.approval and not (self._approved or going_back):
            return self._settle("waiting")
        return self._switch(release, running)

    def _fetch(self, release: Release) -> bool:
        """Whether the bundle is now in its slot. If not, the verdict says why."""
        content_key = unseal_content_key(release.sealed_key, self._host.key)
        if release.sealed_key and content_key is None:
            self._settle("refused", "sealed to another key than this gateway's; deploy again")
            return False
        transfer = self._transfer or Transfer(release, self._slots.path(release.bundle, ".part"), content_key)
        if transfer.missing:
            self._transfer = transfer
            self._show("fetching", percent=transfer.percent)
            return False
        self._transfer = None
        if not (is_whole := transfer.finish(self._slots.path(release.bundle))):
            self._settle("refused", "altered: the chunks do not make up the bundle that the release names")
        return is_whole

    def _switch(self, release: Release, running: Bundle | None) -> None:
        """The record changes first, so that a bundle that kills the agent as it warms up counts as on trial."""
        slots = self._slots
        before = slots.record
        digest = release.bundle
        good = running.digest if running else ""
        if before.trial and before.previous:
            good = before.previous
        is_return = digest == good or (release.is_rollback and digest == before.previous)
        bundle = slots.load(digest)
        verdict = self._staged("running" if is_return else "trial")
        # After a return nothing is kept: a second rollback must not bring back what the first one left.
        slots.activate(digest, "" if is_return else good, verdict, release.force)
        try:
            self._host.switch(bundle)
        except Exception as error:
            slots.insist(**asdict(before))
            if isinstance(error, _PASSING):
                raise
            return self._settle("refused", f"crashed: the agent could not start it: {error!r}", quarantine=True)
        log.info("switched to bundle %.12s", digest)
        self._verdict = verdict
        self._trial_ends = self._host.clock() + self._settings.trial
        return slots.sweep()

    def _switch_back(self) -> None:
        self._switch_back_at = self._host.clock() + RETRY_S
        running = self._host.running()
        active = self._slots.record.active
        if active and running and running.digest != active:
            self._host.switch(self._slots.load(active))
        self._switch_back_at = None

    @contextmanager
    def _retrying(self) -> Iterator[None]:
        """What the disk or the broker does wrong is no fault of the bundle."""
        try:
            yield
        except _PASSING as error:
            reason = f"cannot store it: {error.strerror}" if isinstance(error, OSError) else brief(error)
            if self._verdict and self._verdict.reason != reason:
                log.warning("the release is refused for now: %s", reason)
            if isinstance(error, OSError):
                self._transfer = None
            self._verdict = self._staged("refused", reason=reason, retrying=True)
            self._retry_at = None if self._transfer else self._host.clock() + RETRY_S

    def _staged(self, state: Stage, reason: str = "", percent: int = 0, retrying: bool = False) -> UpdateVerdict:
        assert self._verdict is not None
        return replace(self._verdict, state=state, reason=brief(reason), percent=percent, retrying=retrying)

    def _show(self, state: Stage, percent: int = 0) -> None:
        self._verdict = self._staged(state, percent=percent)
        self._host.changed()

    def _settle(self, state: Stage, reason: str = "", quarantine: bool = False) -> None:
        verdict = self._verdict = self._staged(state, reason)
        self._transfer = None
        log.log(
            logging.WARNING if reason else logging.INFO, "bundle %.12s: %s %s", verdict.bundle, state, verdict.reason
        )
        quarantined = self._slots.with_quarantined(verdict.bundle, reason) if quarantine else None
        self._slots.insist(verdict=verdict, quarantined=quarantined or self._slots.record.quarantined)


def _passed(verdict: UpdateVerdict | None) -> UpdateVerdict | None:
    return replace(verdict, state="running") if verdict and verdict.state == "trial" else verdict
