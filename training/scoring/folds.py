"""Scores a bundle's settings by forward chaining: train on the past, score on what follows."""

from collections.abc import Iterator
from dataclasses import replace

from edge_runtime.bundle.bundle import Bundle
from edge_runtime.errors import KithError
from training.core.job import Job
from training.scoring.evaluation import Evaluation, evaluate
from training.tasks.pipeline import train_bundle


def forward_chain(bundle: Bundle, job: Job, folds: int, keeps_expected: bool = False) -> Iterator[Evaluation]:
    """Cuts the readings into `folds + 1` equal blocks, and scores each but the first after training on those before."""
    history = job.history
    cuts = [int(history.readings.time[len(history.readings) * fold // (folds + 1)]) for fold in range(1, folds + 1)]
    for cut, stop in zip(cuts, [*cuts[1:], history.end + 1], strict=True):
        if not history.start < cut < stop:
            raise KithError(f"the history is too short for {folds} folds; ask for fewer")
        known = replace(job, history=history.between(history.start, cut - 1))
        retrained = train_bundle(known, list(bundle.manifest.tasks))
        scored = replace(job, history=history.between(history.start, stop - 1))
        yield evaluate(retrained, scored, cut, keeps_expected=keeps_expected)
