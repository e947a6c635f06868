"""The heavy half of a round, which runs in a child process or on a Dask worker, and needs no key.

A fair comparison needs time that neither bundle has seen, and a useful bundle must have seen the latest time. So the
settings are trained twice. The *trial* stops at the holdout and meets the running bundle there. Only if it does well is
the *candidate* trained on everything, and that must then pass the same test.
"""

from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from edge_runtime.bundle.bundle import Bundle
from edge_runtime.times import NEVER, SECOND, micros, spoken
from training.core.job import Job
from training.core.listing import listed
from training.core.loading import load_job
from training.fleet.order import Order
from training.history.exclusions import without_spans
from training.history.file import counted
from training.history.labels import Labels
from training.retrain.holdout import holdout_start, least_new_time
from training.scoring.comparison import BundleComparison, compare
from training.scoring.evaluation import evaluate
from training.scoring.incidents import KnownIncident
from training.scoring.simulated_faults import simulate_faults
from training.scoring.standing import Standing, abilities_of, lacking, modelled_sensors, standing_of
from training.tasks.pipeline import train_bundle
from training.terminal import note

RULING = "ruling.json"
_ONSET_STEPS = 12
"""Trouble starts before its alert's condition does, so this many steps before that are left out too."""
_MOST_WARMING_STEPS = 5000
"""The running bundle adapts as it runs. It is replayed from its training on, so that it gets the credit for that."""


class Ruling(msgspec.Struct, frozen=True, kw_only=True):
    """What a contest found. The candidate lies beside it, if there is one to deploy."""

    reason: str
    """A sentence with no full stop."""
    next_due: int
    was_too_early: bool = False
    comparison: BundleComparison | None = None


@dataclass(frozen=True)
class Contest(Order):
    """Settings and a history against the running bundle."""

    running: bytes = b""
    new_from: int = -NEVER
    """The first instant that the gateway recorded and the running bundle was not trained on."""
    left_out: tuple[KnownIncident, ...] = ()
    confirmed: tuple[KnownIncident, ...] = ()
    taught: tuple[tuple[int, int, str], ...] = ()
    """Activities, as start, end and label."""
    changed_keys: tuple[str, ...] = ()
    """Those that the owner has changed and only training can apply."""

    def carry_out(self, folder: Path) -> None:
        job = load_job(self.site, self.histories, self.labels)
        if self.taught:
            job = replace(job, labels=Labels.flattened([*(job.labels.spans() if job.labels else ()), *self.taught]))
        ruling, candidate = self._against(job, Bundle.from_bytes(self.running)) if self.running else self._first(job)
        if candidate:
            (folder / self.bundle_name).write_bytes(candidate.to_bytes())
        (folder / RULING).write_bytes(msgspec.json.encode(ruling))

    def _first(self, job: Job) -> tuple[Ruling, Bundle]:
        bundle = self._train(job, NEVER)
        does = f"has {listed(bundle.manifest.tasks)}" if bundle.manifest.tasks else "records and watches limits"
        return Ruling(reason=f"the gateway had none, and this one {does}", next_due=0), bundle

    def _against(self, job: Job, running: Bundle) -> tuple[Ruling, Bundle | None]:
        history = job.history
        least = least_new_time(job.step)
        # With no models to beat there is less to prove, and a young site needs its few days to learn from.
        since = holdout_start(history, job.step, self.new_from, 1 / 2 if running.manifest.tasks else 1 / 4)
        if since is None:
            due = max(self.new_from + least, history.end + least // 10)
            reason = f"a comparison needs {spoken(least / SECOND)} of new recording"
            return Ruling(reason=reason, next_due=due, was_too_early=True), None
        judged = [{each.name for each in one.sensors if each.is_judged} for one in (running.manifest, history)]
        simulated = simulate_faults(history, job.step, since, set.intersection(*judged))
        warming = min(since - self.new_from, _MOST_WARMING_STEPS * micros(job.step))

        def standing(bundle: Bundle) -> Standing:
            return standing_of(evaluate(bundle, job, since, warming), self.confirmed, simulated)

        def ruling(reason: str, comparison: BundleComparison) -> Ruling:
            return Ruling(reason=reason, next_due=history.end + least, comparison=comparison)

        note(f"training a trial without the last {spoken((history.end - since) / SECOND)}")
        incumbent = standing(running)
        trial = compare(standing(self._train(job, since)), incumbent)
        has_won = trial.better == "challenger"
        no_better = f"a new one is {'no better' if trial.is_acceptable else 'worse'}: {trial.reason}"
        if not (has_won or trial.is_acceptable):
            return ruling(no_better, trial), None

        note("training the candidate on everything")
        candidate = self._train(job, NEVER)
        gain = self._gain(candidate, running)
        if not (has_won or gain):
            return ruling(no_better, trial), None
        check = compare(standing(candidate), incumbent)
        if not (check.better == "challenger" or check.is_acceptable):
            return ruling(
                f"a new one did well in its trial, but not once it had all the time: {check.reason}", check
            ), None
        return ruling(trial.reason if has_won else f"it {gain}, and is no worse: {trial.reason}", trial), candidate

    def _train(self, job: Job, until: int) -> Bundle:
        """On the time before `until`, less the trouble in it."""
        history = job.history
        if len(history.readings):
            position = {sensor.name: index for index, sensor in enumerate(history.sensors)}
            spans = {index: [(until, NEVER)] for index in position.values()} if until < NEVER else {}
            for incident in (*self.left_out, *self.confirmed):
                span = incident.start - _ONSET_STEPS * micros(job.step), min(incident.end + 1, NEVER)
                for name in position.keys() & set(incident.sensors or job.site.roles(history.sensors)):
                    spans.setdefault(position[name], []).append(span)
            history, count = without_spans(history, spans)  # which also keeps the holdout out of each usual range
            note(f"left {counted(count, 'reading')} out")
            history = history.between(-NEVER, until - 1)
        return train_bundle(Job(job.site, history, job.step, job.labels), self.tasks)

    def _gain(self, candidate: Bundle, running: Bundle) -> str:
        """What makes the candidate worth having, even if it alerts no better."""
        if tasks := lacking(abilities_of(running), abilities_of(candidate)):
            return f"adds {listed(tasks)}"
        if sensors := sorted(set(modelled_sensors(candidate)) - set(modelled_sensors(running))):
            return f"has learned {listed(sensors)}"
        return f"follows the new {listed(self.changed_keys)}" if self.changed_keys else ""
