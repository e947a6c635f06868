"""What the benchmarks on public homes share. Each figure comes from an exported bundle, replayed."""

import argparse
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edge_runtime.bundle.bundle import Bundle
from edge_runtime.data.history import History
from edge_runtime.teaching.examples import Example
from edge_runtime.times import DAY, to_instant
from training.config.site import Site
from training.core.fit import seed_everything
from training.core.job import Job
from training.core.loading import load_job
from training.core.replay import results_of
from training.history.labels import Labels
from training.tasks.activity.evaluate import f1
from training.tasks.activity.train import ActivityTrainer

Span = tuple[int, int, str]


def site(**tables: Any) -> Site:
    return Site.from_table({"site": {"timezone": "UTC"}, **tables})


@cache
def load(folder: Path) -> tuple[History, Labels]:
    job = load_job(site(), [folder / "events.csv.gz"], folder / "labels.csv")
    assert job.labels
    return job.history, job.labels


def activity_bundle(history: History, labels: Labels | None, **settings: Any) -> Bundle:
    job = Job(site(activity=settings), history, 60.0, labels)
    seed_everything(0)
    return job.bundle({"activity": ActivityTrainer(job).run(scored=False)})


def said_at(bundle: Bundle, history: History, instants: NDArray, taught: Sequence[Span] = ()) -> NDArray:
    """The label in force at each instant."""
    examples = [
        Example(str(start), "activity", label, start, end - 1, "", history.between(start - DAY, end - 1))
        for start, end, label in taught
    ]
    results: list[Any] = results_of(bundle, history, examples)
    times = np.array([to_instant(result.time) for result in results])
    return np.array(["", *(result.label for result in results)])[times.searchsorted(instants, "right")]


def true_at(labels: Labels, instants: NDArray) -> NDArray:
    return np.array([*labels.names, ""])[labels.at(instants)]


def both_f1(truth: NDArray, said: NDArray) -> tuple[float, float]:
    codes = np.unique(np.concatenate([truth, said]), return_inverse=True)[1].reshape(2, -1)
    return f1(*codes, "weighted"), f1(*codes, "macro")


def cell(*pairs: tuple[float, float]) -> str:
    """The mean weighted / macro F1."""
    return "{:.1f} / {:.1f}".format(*np.mean(pairs, axis=0))


def run_tables(description: str | None, *tables: Callable[[Path], None]) -> None:
    by_name = {table.__name__: table for table in tables}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the folder that holds the data sets of docs/data.md")
    parser.add_argument("tables", nargs="+", choices=by_name)
    given = parser.parse_args()
    for name in given.tables:
        print(f"\n{name}")
        by_name[name](given.data)
