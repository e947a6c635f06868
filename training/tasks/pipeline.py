"""Trains the tasks of one site into a bundle."""

from collections.abc import Sequence
from importlib import import_module

from edge_runtime.bundle.bundle import Bundle
from edge_runtime.engine.engine import Engine
from edge_runtime.errors import KithError
from edge_runtime.tasks import TASKS
from training.core.job import Job, NotEnoughData, Part
from training.terminal import note


def train_bundle(job: Job, tasks: Sequence[str] = ()) -> Bundle:
    """With no `tasks`, trains every task that the data supports and says why it left out the others."""
    rules, names = job.site.alerts.rules, {sensor.name for sensor in job.history.sensors}
    for rule in rules:
        if rule.sensor and rule.sensor not in names:
            raise KithError(f"the rule {rule.name!r} names the sensor {rule.sensor!r}, which the site does not have")
    parts: dict[str, Part] = {}
    for name in TASKS:
        if tasks and name not in tasks:
            continue
        try:
            parts[name] = _train_task(job, name)
        except NotEnoughData as reason:
            if tasks:
                raise KithError(f"cannot train {name}: {reason}") from None
            note(f"{name}: left out: {reason}")
    for rule in rules:
        if rule.task not in parts:
            note(f"the rule {rule.name!r} will raise nothing: the bundle has no task {rule.task}")
    bundle = Bundle.from_bytes(job.bundle(parts).to_bytes())
    Engine(bundle)  # opens it as a gateway will, self-tests included
    return bundle


def _train_task(job: Job, name: str) -> Part:
    if not len(job.history.readings):
        raise NotEnoughData("it needs a history")
    from training.core.fit import seed_everything

    seed_everything(job.site.general.seed)
    return import_module(f"training.tasks.{name}.train").train(job)
