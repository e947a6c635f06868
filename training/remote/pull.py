"""`kith pull`: a gateway's whole recording, kept page by page on the disk until it is complete."""

import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal

import msgspec
import numpy as np

from edge_runtime.commands.pages import Page, Pull
from edge_runtime.data.history import History
from edge_runtime.errors import KithError
from edge_runtime.files import replacing
from edge_runtime.teaching.examples import Example
from training.remote.gateways import Gateways, NoAnswer
from training.remote.pulled_history import history_of, merged, read_page

_ATTEMPTS = 3


class _Job(msgspec.Struct, frozen=True):
    format: Literal[1]
    key: list[str]
    asked: Pull


class Download:
    """Pages stay sealed in a hidden folder beside `output`."""

    def __init__(self, gateways: Gateways, gateway: str, output: Path, asked: Pull, as_typed: Sequence[str]) -> None:
        """An earlier download goes on if its range was typed alike, though "7d" has since come to mean another."""
        self._gateways = gateways
        self._gateway = gateway
        self._folder = output.with_name(f".{output.name}.pull")
        self._job = _Job(1, [gateway, *as_typed], asked)
        self.pages: list[Page] = []
        try:
            self._resume()
        except (OSError, ValueError, KithError):
            self.pages = []
            self.discard()

    @property
    def asked(self) -> Pull:
        return self._job.asked

    def run(self, say: Callable[[str], object]) -> History:
        attempts = 0
        while True:
            try:
                for page, sealed in self._gateways.pages(self._gateway, self._next()):
                    if page.more:  # the last one may have grown by the next run
                        self._keep(sealed)
                    self.pages.append(page)
                    attempts = 0
                    if len(self.pages) % 10 == 0:
                        say(f"{len(self.pages)} pages so far")
                return history_of(self.pages)
            except NoAnswer as error:
                if (attempts := attempts + 1) == _ATTEMPTS or not self.pages:
                    raise KithError(f"{error}{'; run this again to resume' * bool(self.pages)}") from None

    def discard(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)

    def _next(self) -> Pull:
        return msgspec.structs.replace(self.asked, after=self.pages[-1].after if self.pages else 0)

    def _resume(self) -> None:
        job = msgspec.json.decode((self._folder / "job.json").read_bytes(), type=_Job)
        fresh = self._job
        if job.key != fresh.key:
            raise KithError("another download")
        try:
            self._job = job
            while (path := self._folder / f"{len(self.pages)}.sealed").exists():
                self.pages.append(read_page(self._gateways.unseal(path.read_bytes()), self._next()))
        except KithError:
            self._job = fresh
            raise

    def _keep(self, sealed: bytes) -> None:
        if not self.pages:
            try:
                self._folder.mkdir(0o700, exist_ok=True)
            except OSError as error:
                raise KithError(f"cannot write in {self._folder.parent}: {error.strerror}") from None
            with replacing(self._folder / "job.json") as file:
                file.write(msgspec.json.encode(self._job))
        with replacing(self._folder / f"{len(self.pages)}.sealed") as file:
            file.write(sealed)


def with_contexts(history: History, examples: Sequence[Example], start: int) -> History:
    """Adds, from `start` on, the readings that examples have kept for longer than the recording has."""
    oldest = history.start if len(history.readings) else max((each.end + 1 for each in examples), default=0)
    older: list[History] = []
    for example in sorted(examples, key=lambda example: int(np.min(example.context.readings.time, initial=oldest))):
        if len((piece := example.context.between(start, oldest - 1)).readings):
            older.append(piece)
            start = piece.end + 1  # contexts overlap
    return merged([*older, history]) if older else history
