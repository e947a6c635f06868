"""Trains the tasks of one site into a bundle."""

from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module

import msgspec

from edge_runtime.bundle.bundle import Bundle
from edge_runtime.engine.engine import Engine
from edge_runtime.errors import KithError
from edge_runtime.tasks import TASKS
from training.core.budget import loss_to_baseline
from training.core.job import Job, NotEnoughData, Part
from training.tasks.care.watched import beside_care
from training.terminal import note


class TaskFailed(Exception):
    """One task's training went wrong, through no mistake of the user's."""


def train_bundle(job: Job, tasks: Sequence[str] = ()) -> Bundle:
    """With no `tasks`, trains every task that the data supports and says why it left out the others.

    A task that fails is named in the manifest's `failed`, and costs none of the others.
    """
    rules = job.site.alerts.rules
    names = {sensor.name for sensor in job.history.sensors}
    for rule in rules:
        if rule.sensor and rule.sensor not in names:
            raise KithError(f"the rule {rule.name!r} names the sensor {rule.sensor!r}, which the site does not have")
    if any(not rule.task for rule in rules):
        Engine(job.bundle({}))  # refuses a rule that does not fit the sensors, before anything is trained
    for_others = beside_care(job) if not tasks or "care" in tasks else job
    parts: dict[str, Part] = {}
    failed: dict[str, str] = {}
    for name in TASKS:
        if tasks and name not in tasks:
            continue
        try:
            parts[name] = _train_task(job if name == "care" else for_others, name)
        except NotEnoughData as reason:
            if tasks:
                raise KithError(f"cannot train {name}: {reason}") from None
            note(f"{name}: left out: {reason}")
        except TaskFailed as failure:
            failed[name] = str(failure)
            note(f"{name}: FAILED, so the bundle will not have it: {failure}")
    if failed and not parts:
        raise KithError("; ".join(f"{name} failed: {reason}" for name, reason in failed.items()))
    for rule in rules:
        if rule.task and rule.task not in parts:
            note(f"the rule {rule.name!r} will raise nothing: the bundle has no task {rule.task}")
    # Its digest must be that of the file that it writes, which need not be the bytes that it was read back from.
    return replace(Bundle.from_bytes(job.bundle(parts, failed).to_bytes()), file_digest="")


def _train_task(job: Job, name: str) -> Part:
    if not len(job.history.readings):
        raise NotEnoughData("it needs a history")
    from export.freeze import ExportFailed
    from training.core.fit import seed_everything

    seed_everything(job.site.general.seed)
    try:
        part: Part = import_module(f"training.tasks.{name}.train").train(job)
    except ExportFailed as error:
        raise TaskFailed(error) from error
    except (KithError, NotEnoughData):  # the user can mend these
        raise
    except Exception as error:
        raise TaskFailed(f"{type(error).__name__}: {error}") from error
    try:
        Engine(job.bundle({name: part}))  # opens it as a gateway will, self-tests included
    except KithError as error:
        raise TaskFailed(error) from error
    return _with_verdict(part, name)


def _with_verdict(part: Part, name: str) -> Part:
    """Marks a task that lost to its baseline. It still gives results."""
    if (score := loss_to_baseline(part.entry.scores)) is None:
        return part
    said = (
        f"It lost to its baseline on held-out time ({score.name}: {score.value:.3g}{score.unit}, and "
        f"{score.baseline:.3g}{score.unit} for {score.baseline_name}), so it raises no alert. Train it on more "
        f'history, or set alerts.despite_baseline = ["{name}"].'
    )
    entry = msgspec.structs.replace(part.entry, lost_to_baseline=True, notes=[*part.entry.notes, said])
    return replace(part, entry=entry)
