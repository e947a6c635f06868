"""Runs a function in a process of its own, which ends when `kith serve` does, even if that is killed.

Long work belongs there: its memory is given back, and a crash in it stops no notification.
"""

import _thread
import os
import pickle
import runpy
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import IO, Any, NamedTuple

from edge_runtime.errors import KithError

_SECRETS = ("KITH_PASSPHRASE", "KITH_CONSOLE_TOKEN")
_STOP_WITHIN_S = 20.0


class ChildFailed(KithError):
    """The process ended with neither a result nor a refusal. Its log may say why."""


class _Progress(NamedTuple):
    title: str
    share: float
    detail: str


class Child:
    """A function at work. Its arguments travel through a pipe, so no secret shows in the list of processes.

    What it prints goes to `log`, or else to this process's standard error.
    """

    def __init__(self, function: Callable[..., object], *arguments: object, log: IO[bytes] | None = None) -> None:
        environment = {name: value for name, value in os.environ.items() if name not in _SECRETS}
        environment |= {"PYTHONPATH": os.pathsep.join(filter(None, sys.path)), "PYTHONIOENCODING": "utf-8"}
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", f"import {__name__} as child; child.main()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            env=environment,
            start_new_session=True,  # Ctrl-C is for `kith serve`, which then stops its children in order
        )
        self._tell(pickle.dumps((function, arguments)))

    def result(self, on_progress: Callable[[str, float, str], object] = lambda *_: None) -> Any:
        """Waits for the end. A KithError in the child is raised here."""
        assert self._process.stdout
        outcome = []
        with suppress(BrokenPipeError), self._process:
            with suppress(EOFError, pickle.UnpicklingError):
                while isinstance(report := pickle.load(self._process.stdout), _Progress):
                    on_progress(*report)
                outcome.append(report)
            self._process.wait()
        if not outcome:
            status = self._process.returncode
            how = f"was ended by signal {-status}, as when memory runs out" if status < 0 else f"exited with {status}"
            raise ChildFailed(f"its process {how}")
        if isinstance(outcome[0], KithError):
            raise outcome[0]
        return outcome[0]

    def interrupt(self) -> None:
        """As Ctrl-C would."""
        self._tell(b"!")

    def stop(self) -> None:
        self._process.terminate()
        try:
            self._process.wait(_STOP_WITHIN_S)
        except subprocess.TimeoutExpired:
            self._process.kill()

    def _tell(self, message: bytes) -> None:
        assert self._process.stdin
        with suppress(OSError, ValueError):  # it has ended, which `result` tells
            self._process.stdin.write(message)
            self._process.stdin.flush()


def run_command(module: str, words: Sequence[object], variables: Mapping[str, str]) -> None:
    """For a child that is `python -m MODULE WORDS...`."""
    os.environ.update(variables)
    sys.argv = [module, *map(str, words)]
    try:
        runpy.run_module(module, run_name="__main__")
    except SystemExit as ending:
        if ending.code:
            raise


def main() -> None:
    reports = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())

    def report(message: object) -> None:
        reports.write(pickle.dumps(message))
        reports.flush()

    function, arguments = pickle.load(sys.stdin.buffer)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a service may have been started with it ignored
    threading.Thread(target=_obey_parent, daemon=True).start()
    if terminal := sys.modules.get("training.terminal"):  # a gateway has no progress, and need not load it
        terminal.followers.append(lambda *progress: report(_Progress(*progress)))
    try:
        report(function(*arguments))
    except KithError as error:
        report(KithError(str(error)))


def _obey_parent() -> None:
    while os.read(sys.stdin.fileno(), 1):
        _thread.interrupt_main()
    os.kill(os.getpid(), signal.SIGTERM)
