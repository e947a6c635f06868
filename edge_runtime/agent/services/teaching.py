"""Takes examples from users, keeps them on disk, and teaches them again to every new engine."""

from __future__ import annotations

import logging
import sqlite3
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import msgspec

from edge_runtime.agent.parts.alert_desk import AlertDesk
from edge_runtime.agent.parts.recorder import Recorder
from edge_runtime.agent.parts.running import Running
from edge_runtime.agent.parts.service import Command, Service
from edge_runtime.agent.parts.status import StatusBoard
from edge_runtime.agent.services.teach_requests import asked_for
from edge_runtime.alerts.alert import Alert, Change
from edge_runtime.commands.messages import Sealed
from edge_runtime.engine.engine import Engine
from edge_runtime.errors import KithError
from edge_runtime.storage.example_shelf import Shelf
from edge_runtime.storage.store import Store
from edge_runtime.teaching.context import with_context
from edge_runtime.teaching.examples import Example
from edge_runtime.teaching.messages import (
    LATEST,
    ExampleChoice,
    ImportPart,
    Lesson,
    NoArguments,
    Teach,
    pack_example,
    unpack_example,
)
from edge_runtime.worker import Worker

if TYPE_CHECKING:
    from edge_runtime.commands.example_upload import Upload

log = logging.getLogger(__name__)
_CLEARED = "teachable_alerts"
_CLEARED_KEPT = 200
_TEACHABLE = {"anomaly", "faults"}


def _is_teachable(alert: Alert) -> bool:
    return not _TEACHABLE.isdisjoint(alert.sources)


class Teaching(Service):
    """Answers `teach`, `undo`, `examples`, `export` and `import`."""

    def __init__(
        self,
        folder: Path,
        running: Running,
        store: Store,
        recorder: Recorder,
        worker: Worker,
        alerts: AlertDesk,
        status: StatusBoard,
    ) -> None:
        self._running = running
        self._store = store
        self._recorder = recorder
        self._worker = worker
        self._alerts = alerts
        self._status = status
        self._shelf = Shelf(folder)
        self._offered: WeakKeyDictionary[Engine, dict[str, str]] = WeakKeyDictionary()
        """For each engine: the examples that it was given, each with why it could not use it, or nothing."""
        self._upload: Upload | None = None

    def prepare(self, engine: Engine, shift: int) -> None:
        self._bring_in_line(engine)

    def on_switch(self, engine: Engine) -> None:
        self._bring_in_line(engine)  # what was taught or undone while it warmed up

    def _bring_in_line(self, engine: Engine) -> None:
        """Leaves the engine with the examples that are on the shelf, and no others."""
        offered = self._offered.setdefault(engine, {})
        try:
            kept = [lesson.id for lesson in self._shelf.lessons()]
        except KithError as error:  # a gateway without its examples still has to watch the site
            log.error("%s", error)
            return
        for gone in offered.keys() - kept:
            engine.forget(gone)
            del offered[gone]
        for example_id in kept:
            if example_id not in offered:
                offered[example_id] = self._offer(engine, example_id)

    def on_alert(self, change: Change) -> None:
        if change.alert.state == "cleared" and _is_teachable(change.alert):
            with suppress(sqlite3.Error):  # the alert desk reports a failing disk
                self._store.put(_CLEARED, [*self._cleared(), change.alert][-_CLEARED_KEPT:])

    def commands(self) -> dict[str, Command]:
        return {
            "teach": Command(Teach, self._teach),
            "undo": Command(ExampleChoice, self._undo),
            "examples": Command(NoArguments, self._list),
            "export": Command(ExampleChoice, lambda which: Sealed(lambda: self._shelf.packed(self._lesson(which).id))),
            "import": Command(ImportPart, self._import),
        }

    def status(self) -> dict[str, object]:
        return {"examples": {"kept": len(self._problems()), "unused": self._unused()}}

    def problems(self) -> list[str]:
        said = f"the bundle cannot use {self._unused()} of the taught examples; `kith teach --list` says why"
        return [said] if self._unused() else []

    def close(self) -> None:
        self._shelf.close()

    def _problems(self) -> dict[str, str]:
        return self._offered.setdefault(self._running.engine, {}) if self._running.engine else {}

    def _unused(self) -> int:
        return sum(map(bool, self._problems().values()))

    def _cleared(self) -> list[Alert]:
        return self._store.get(_CLEARED, list[Alert]) or []

    def _offer(self, engine: Engine, example_id: str) -> str:
        try:
            engine.teach(unpack_example(self._shelf.packed(example_id)))
        except Exception as error:  # whatever is wrong with one example, the others and the bundle must still run
            log.warning("the example %s is kept but not used: %s", example_id, error)
            return str(error) or type(error).__name__
        return ""

    def _teach(self, request: Teach) -> Future[Lesson]:
        manifest = self._running.required_engine().bundle.manifest
        incidents = self._alerts.policy.state.incidents.values()
        still_open = [msgspec.structs.replace(each.alert, sensors=each.so_far.sensors) for each in incidents]
        alerts = [*filter(_is_teachable, still_open), *self._cleared()]
        known = [lesson.label for lesson in self._shelf.lessons()]
        asked = asked_for(request, manifest, self._running.now, alerts, known)
        self._recorder.flush()

        def read() -> Example:
            self._recorder.wait()
            return with_context(asked, self._recorder.recording, manifest)

        return self._keep_later(read, must_fit=True)

    def _import(self, part: ImportPart) -> object:
        from edge_runtime.commands.example_upload import Upload

        self._running.required_engine()
        if not part.part:
            self._upload = Upload()
            return {"key": self._upload.public_key}
        if (upload := self._upload) is None:
            raise KithError("no import is under way; start it again")
        upload.add(part)
        if not part.last:
            return {}
        self._upload = None
        return self._keep_later(lambda: unpack_example(upload.opened()), must_fit=False)

    def _keep_later(self, fetch: Callable[[], Example], must_fit: bool) -> Future[Lesson]:
        """Fetches and packs on the worker. Only the engine's own thread may teach it."""
        reply: Future[Lesson] = Future()

        def packed() -> tuple[Example, bytes]:
            return (example := fetch()), pack_example(example)

        def keep(fetched: tuple[Example, bytes]) -> None:
            try:
                reply.set_result(self._keep(*fetched, must_fit))
            except Exception as error:
                reply.set_exception(error)

        self._worker.run(packed, keep, reply.set_exception)
        return reply

    def _keep(self, example: Example, packed: bytes, must_fit: bool) -> Lesson:
        engine = self._running.required_engine()
        offered = self._problems()
        problem = ""
        try:
            engine.teach(example)
        except KithError as error:
            if must_fit:
                raise
            problem = str(error)
        try:
            self._shelf.put(Lesson.of(example), packed)
        except KithError:
            if example.id not in offered:
                engine.forget(example.id)
            raise
        offered[example.id] = problem
        if not problem:
            self._alerts.take(engine.excuse(example).concerns)
        self._status.is_stale = True
        return Lesson.of(example, problem)

    def _lesson(self, which: ExampleChoice) -> Lesson:
        for lesson in reversed(self._shelf.lessons()):
            if which.example in (lesson.id, LATEST):
                return lesson
        raise KithError(f"there is no example {which.example[:40]!r}; `kith teach --list` shows them")

    def _undo(self, which: ExampleChoice) -> Lesson:
        lesson = self._lesson(which)
        self._shelf.remove(lesson.id)
        if self._running.engine:
            self._bring_in_line(self._running.engine)
        self._status.is_stale = True
        return lesson

    def _list(self, _: NoArguments) -> Sealed:
        problems = self._problems()
        lessons = [msgspec.structs.replace(each, problem=problems.get(each.id, "")) for each in self._shelf.lessons()]
        return Sealed(lambda: msgspec.json.encode(lessons))
