"""One replay into its tables, for `kith replay` and the Python API."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import polars as pl

from edge_runtime.alerts.policy import AlertPolicy
from edge_runtime.bundle.bundle import Bundle
from edge_runtime.tasks.results import Result
from edge_runtime.teaching.examples import Example
from training.core.alert_review import AlertLog
from training.core.job import Job
from training.core.replay import replay
from training.tables.records import alert_table
from training.tables.steps import StepTable


@dataclass(frozen=True)
class ReplayTables:
    """What a bundle made of a history."""

    steps: StepTable
    alerts: pl.DataFrame
    results: dict[str, list[Result]]
    """By task, if they were to be kept."""


def replay_tables(
    bundle: Bundle, job: Job, examples: Iterable[Example] = (), keeps_results: bool = False
) -> ReplayTables:
    steps = StepTable(bundle.manifest, job.steps)
    log = AlertLog(AlertPolicy.of(bundle))
    results: dict[str, list[Result]] = defaultdict(list)
    for out in replay(bundle, job.history, examples, keeps_expected=True):
        steps.take(out)
        log.take(out.concerns, out.now, out.contacts)
        for result in out.results if keeps_results else ():
            results[result.task].append(result)
    return ReplayTables(steps, alert_table(log.alerts), results)
