"""Runs something for each site, several at once, and gives each a place to train: here or on a cluster."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack, closing
from functools import partial
from typing import TypeVar

from training.fleet.cluster import Cluster
from training.fleet.order import Order, Outcome
from training.fleet.process import stop_children, train_apart

T = TypeVar("T")
Trainer = Callable[[Order], Outcome]
_MEMORY_PER_JOB = 3 * 2**30


def in_parallel(
    work: Callable[[str, Trainer], T], sites: Sequence[str], jobs: int | None, scheduler: str | None
) -> Iterator[T]:
    """What `work` gives for each site, as it ends."""
    with ExitStack() as stack:
        trainer: Trainer
        if scheduler:
            cluster = stack.enter_context(closing(Cluster(scheduler)))
            trainer = cluster.train
            jobs = jobs or cluster.slots
        else:
            jobs = min(jobs or _jobs_that_fit(), len(sites))
            trainer = partial(train_apart, threads=max(1, _cores() // jobs))
            stack.callback(stop_children)
        if len(sites) == 1:  # on this thread, where Ctrl-C reaches it
            yield work(sites[0], trainer)
            return
        pool = ThreadPoolExecutor(jobs)
        stack.callback(pool.shutdown, wait=False, cancel_futures=True)
        for ended in as_completed([pool.submit(work, site, trainer) for site in sites]):
            yield ended.result()


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _jobs_that_fit() -> int:
    if not hasattr(os, "sysconf"):
        return max(1, _cores() // 2)
    return max(1, min(_cores(), os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // _MEMORY_PER_JOB))
