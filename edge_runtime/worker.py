"""Slow work goes to a thread, and its outcome comes back to the agent's own."""

import os
import queue
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from edge_runtime.errors import KithError

T = TypeVar("T")


class Mailbox:
    """Calls for the agent's thread. Its `fileno` turns readable when one is waiting."""

    def __init__(self) -> None:
        self._calls: deque[Callable[[], object]] = deque()
        self._read, self._write = os.pipe()
        os.set_blocking(self._write, False)

    def fileno(self) -> int:
        return self._read

    def post(self, call: Callable[[], object]) -> None:
        self._calls.append(call)
        with suppress(BlockingIOError):
            os.write(self._write, b".")

    def take(self) -> list[Callable[[], object]]:
        os.read(self._read, 4096)
        return [self._calls.popleft() for _ in range(len(self._calls))]


class Worker:
    """Runs jobs one at a time, in order."""

    def __init__(self, name: str, mailbox: Mailbox, backlog: int) -> None:
        self._mailbox = mailbox
        self._jobs: queue.Queue[tuple[Callable[[], Any], Callable, Callable]] = queue.Queue(backlog)
        self._thread = threading.Thread(target=self._work, name=name, daemon=True)

    def run(self, job: Callable[[], T], done: Callable[[T], object], failed: Callable[[Exception], object]) -> None:
        """One of `done` and `failed` is called on the agent's thread; `failed` at once if the backlog is full."""
        if not self._thread.is_alive():
            self._thread.start()
        try:
            self._jobs.put_nowait((job, done, failed))
        except queue.Full:
            failed(KithError("the gateway is busy; try again shortly"))

    def wait(self) -> None:
        """Blocks until every job given so far has run."""
        self._jobs.join()

    def _work(self) -> None:
        while True:
            self._run_one(*self._jobs.get())
            self._jobs.task_done()

    def _run_one(self, job: Callable[[], Any], done: Callable, failed: Callable) -> None:
        try:
            self._mailbox.post(partial(done, job()))
        except Exception as error:
            self._mailbox.post(partial(failed, error))
