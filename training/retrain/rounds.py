"""One round for one gateway, from the pull to the verdict. `kith retrain` is a front on `retrain`."""

import hashlib
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgspec

from edge_runtime.errors import KithError
from edge_runtime.files import PRIVATE, replacing
from edge_runtime.teaching.messages import Lesson
from edge_runtime.times import NEVER, SECOND, spoken, to_datetime, to_instant
from training.amend.amendment import amend
from training.config.site import Site
from training.core.listing import listed
from training.fleet.process import train_apart
from training.fleet.trainers import Trainer
from training.history.file import counted
from training.history.write import write_long
from training.remote.gateways import Gateway, Gateways
from training.remote.rollout import Rollout
from training.remote.teaching import list_lessons
from training.retrain.accepted_devices import early_readings, pull_early_readings
from training.retrain.archive import Archive
from training.retrain.contest import RULING, Contest, Ruling
from training.retrain.folder import Busy, Round, RoundFolder, RoundOutcome
from training.retrain.holdout import least_new_time
from training.retrain.past_trouble import fetch_alerts, taught_faults, unexcused
from training.retrain.running import RunningBundle, running_bundle
from training.retrain.settings import site_for_training, site_with_accepted_devices
from training.terminal import note

_CANDIDATE = "candidate.kith"
_PATIENCE_S = 600.0
"""A gateway's check of a bundle may take this long on a busy machine, with no news."""
_deploying = threading.Lock()
"""Releases are numbered in the keys' folder, and each deploy tidies the chunks on the broker."""


@dataclass(frozen=True)
class RoundOptions:
    """What `kith retrain` may be told beside the site."""

    overrides: Sequence[str] = ()
    tasks: Sequence[str] = ()
    dry_run: bool = False
    trainer: Trainer = train_apart


def default_folder(config: Path) -> Path:
    return config.parent / "rounds"


def retrain(
    gateways: Gateways,
    gateway: str,
    config: Path,
    folder: Path,
    say: Callable[[str], object] = note,
    options: RoundOptions = RoundOptions(),
) -> Round:
    """Raises KithError for a mistake in the config or the folder. Any other trouble is a round that has `failed`."""
    site = Site.load([config], options.overrides)
    own = RoundFolder(folder, gateway)
    attempt = _Attempt(gateways, gateway, site, own, say, options)
    try:
        with own.held() as work:
            try:
                ended = attempt.run(work)
            except KithError as error:
                ended = attempt.ended("failed", f"The round failed: {error}")
            if not options.dry_run and (ended.outcome != "waiting" or ended.bundle):
                own.add(ended)
            return ended
    except Busy as busy:
        return attempt.ended("waiting", str(busy))


@dataclass
class _Attempt:
    gateways: Gateways
    gateway: str
    site: Site
    folder: RoundFolder
    say: Callable[[str], object]
    options: RoundOptions

    def run(self, work: Path) -> Round:
        known = self._known()
        if not known.online:
            raise KithError(f"the gateway {self.gateway} is not online; see `kith status`")
        if not self.options.dry_run:
            self._check_that_it_takes_bundles()
        if (verdict := known.status.update.verdict) and verdict.is_pending and not verdict.retrying:
            return self.ended("waiting", f"The gateway is still busy with a release ({verdict})")
        running = running_bundle(self.gateways, self.gateway, self.folder, self.site.configs[0])
        ended = self._retrain(running, work) if running else self._judge(self._contest(self.site), None, "")
        if running and not ended.bundle and not self.options.dry_run:
            return self._take_in_devices(running, ended)
        return ended

    def ended(self, outcome: RoundOutcome, reason: str, **facts: Any) -> Round:
        return Round.now(self.gateway, outcome, reason, **facts)

    def _retrain(self, running: RunningBundle, work: Path) -> Round:
        manifest = running.bundle.manifest
        site, carried = site_for_training(self.site, manifest)
        amendment = amend(running.bundle, site)
        if carried:
            self.say(f"keeping {listed(carried)}, which {site.configs[0]} lacks; `kith amend --config` takes it out")
        for line in amendment.changes:
            self.say(f"the running bundle differs from {site.configs[0]}: {line}")
        archive = Archive(self.folder.recording)
        self.say(f"pulled {counted(archive.pull(self.gateways, self.gateway), 'new reading')}")
        lessons = list_lessons(self.gateways, self.gateway)
        alerts = fetch_alerts(self.gateways, self.gateway, self.folder)
        if self._known().status.new_devices is not None:
            pull_early_readings(self.gateways, self.gateway, site, self.folder)
        if (end := archive.end()) is None:
            return self.ended("waiting", "It is too early: the gateway has recorded nothing yet")
        contest = self._contest(site)
        inputs = _digest(contest, lessons)
        if end < (due := self._due(running, inputs)):
            reason = f"It is too early: a comparison needs another {spoken((due - end) / SECOND)} of recording"
            return self.ended("waiting", reason, next_due=to_datetime(due))

        recorded = archive.history(early_readings(self.folder))
        write_long(work / "recording.csv", recorded, PRIVATE)
        left_out = unexcused(alerts, lessons)
        if within := sum(each.end >= recorded.start for each in left_out):
            self.say(f"leaving out {counted(within, 'alert')} that nobody called normal")
        activities = [each for each in lessons if each.task == "activity"]
        contest = replace(
            contest,
            histories=(*contest.histories, work / "recording.csv"),
            running=running.path.read_bytes(),
            new_from=max(recorded.start, manifest.trained_on[1] + 1 if manifest.trained_on else -NEVER),
            left_out=tuple(left_out),
            confirmed=tuple(taught_faults(lessons)),
            taught=tuple((to_instant(each.start), to_instant(each.end) + 1, each.label) for each in activities),
            changed_keys=tuple(amendment.needs_training),
        )
        del recorded  # the child reads it again, and memory may be short
        return self._judge(contest, running.bundle.digest, inputs)

    def _contest(self, site: Site) -> Contest:
        tasks = tuple(sorted(set(self.options.tasks)))
        return Contest(site, site.history_files, site.labels_file, tasks, False, _CANDIDATE)

    def _due(self, running: RunningBundle, inputs: str) -> int:
        """The same inputs are not tried twice on much the same time. So a rollback is not undone at once either."""
        manifest = running.bundle.manifest
        tried = [each.next_due for each in self.folder.rounds() if each.inputs == inputs and each.next_due]
        due = to_instant(tried[-1]) if tried else -NEVER
        if manifest.tasks and manifest.trained_on:
            return max(due, manifest.trained_on[1] + least_new_time(manifest.step))
        return due

    def _judge(self, contest: Contest, running: str | None, inputs: str) -> Round:
        log = self.folder.path / "training.log"
        self.say(f"training, which {log} will tell of")
        outcome = self.options.trainer(contest)
        with replacing(log, PRIVATE) as file:
            file.write(f"{outcome.log}{outcome.problem}".encode())
        if outcome.problem:
            raise KithError(outcome.problem)
        ruling = msgspec.json.decode(outcome.files[RULING], type=Ruling)
        next_due = to_datetime(ruling.next_due) if ruling.next_due else None
        if ruling.was_too_early:
            return self.ended("waiting", f"It is too early: {ruling.reason}", next_due=next_due)
        if (candidate := outcome.files.get(_CANDIDATE)) is None:
            ended = self.ended("kept", f"Kept the running bundle, as {ruling.reason}")
        elif self.options.dry_run:
            ended = self.ended("kept", f"Would deploy a new bundle: {ruling.reason}")
        else:
            ended = self._deploy(candidate, running, "deployed", f"Deployed a new bundle: {ruling.reason}")
        return msgspec.structs.replace(ended, next_due=next_due, inputs=inputs, comparison=ruling.comparison)

    def _take_in_devices(self, running: RunningBundle, ended: Round) -> Round:
        """Devices that the owner has accepted need not wait for a better model."""
        amendment = amend(running.bundle, site_with_accepted_devices(self.site, running.bundle.manifest))
        if not amendment.changes:
            return ended
        if not running.is_ours:
            self.say(f"to take in the new sensors now, put the running bundle beside {self.site.configs[0]}")
            return ended
        subjects = listed(line.partition(": ")[0] for line in amendment.changes)
        reason = f"Kept the running models, and took in {subjects}"
        sent = self._deploy(amendment.bundle.to_bytes(), running.bundle.digest, "amended", reason)
        return msgspec.structs.replace(ended, outcome=sent.outcome, reason=sent.reason, bundle=sent.bundle)

    def _deploy(self, content: bytes, running: str | None, outcome: RoundOutcome, reason: str) -> Round:
        with _deploying:
            status = self._known().status
            verdict = status.update.verdict
            if status.bundle != running or (verdict and verdict.is_pending and not verdict.retrying):
                return self.ended("kept", "Sent nothing, as someone else gave the gateway a bundle meanwhile")
            path = self.folder.keep(content, running or "")
            self.say(f"deploying {path}")
            verdict = self._rollout().deploy(content, [self.gateway])[self.gateway]
        if verdict is None:
            outcome = "waiting"
            reason = "A new bundle waits on the broker, as the gateway gave no verdict"
        elif verdict.failed:
            outcome = "kept"
            reason = f"Kept the running bundle, as the gateway {verdict.state} the new one: {verdict.reason}"
        elif verdict.state == "waiting":
            outcome = "waiting"
            reason = "A new bundle has passed every check, and waits for `kith approve`"
        return self.ended(outcome, reason, bundle=path.stem)

    def _check_that_it_takes_bundles(self) -> None:
        """Before the long work. The gateway's key is accepted only as `kith deploy` would with no --gateway."""
        with _deploying:
            rollout = self._rollout()
            rollout.recipients(())
            if why := rollout.why_unsent(self.gateway):
                raise KithError(f"no bundle can be sent to {self.gateway}: {why}")

    def _rollout(self) -> Rollout:
        return Rollout(self.gateways, _PATIENCE_S, lambda *_: None)

    def _known(self) -> Gateway:
        self.gateways.look_up([self.gateway])
        return self.gateways.statuses().get(self.gateway, Gateway())


def _digest(contest: Contest, lessons: Sequence[Lesson]) -> str:
    return hashlib.sha256(" ".join([contest.fingerprint(), *sorted(each.id for each in lessons)]).encode()).hexdigest()
