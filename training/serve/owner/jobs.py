"""Work that outlasts a request. One job runs at a time, and a page that is opened later finds it."""

import logging
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

from edge_runtime.errors import KithError
from edge_runtime.files import PRIVATE
from training.serve.child import Child, ChildFailed

log = logging.getLogger(__name__)
JobKind = Literal["listening", "reading", "training", "flashing", "previewing", "deploying"]
_LOG_BYTES_SHOWN = 16 * 1024
_CANCEL_WITHIN_S = 5.0
_COMMANDS_MISTAKE = "Error: "


class PageJob:
    """A thread that does `work(job)`. What that gives is the result, and a KithError is the problem."""

    def __init__(self, kind: JobKind, work: Callable[["PageJob"], object], log_file: Path) -> None:
        self.kind = kind
        self.state: Literal["running", "done", "failed", "cancelled"] = "running"
        self._id = str(time.time_ns())
        self._progress: tuple[str, float | None, str] = ("", None, "")
        self._result: object = None
        self._problem = ""
        self.log_file = log_file
        self._child: Child | None = None
        self._is_cancelled = False
        self._starting = threading.Lock()
        self._started = time.monotonic()
        log_file.unlink(missing_ok=True)
        log_file.touch(PRIVATE)
        self._thread = threading.Thread(target=self._run, args=[work], name=kind, daemon=True)
        self._thread.start()

    def report(self, title: str, share: float | None = None, detail: str = "") -> None:
        self._progress = (title, share, detail)

    def in_child(self, function: Callable[..., object], *arguments: object) -> Any:
        with self._starting, self.log_file.open("ab") as file:
            if self._is_cancelled:
                raise KithError("it was cancelled")
            self._child = Child(function, *arguments, log=file)
        try:
            return self._child.result(self.report)
        except ChildFailed as failure:
            _, is_a_mistake, mistake = self._log().rpartition(f"\n{_COMMANDS_MISTAKE}")
            raise KithError(mistake.strip() if is_a_mistake else f"{failure}; see {self.log_file}") from None

    def finish_early(self) -> None:
        """Only once its child has reported, and so is ready to be interrupted."""
        if self._child and self._progress[1] is not None:
            self._child.interrupt()

    def cancel(self) -> None:
        with self._starting:
            self._is_cancelled = True
        if self._child:
            self._child.stop()
        self._thread.join(_CANCEL_WITHIN_S)

    def view(self) -> dict[str, object]:
        title, share, detail = self._progress
        return {
            "id": self._id,
            "kind": self.kind,
            "state": self.state,
            "title": title,
            "share": share,
            "detail": detail,
            "seconds": round(time.monotonic() - self._started),
            "log": self._log().strip(),
            "problem": self._problem,
            "result": self._result,
        }

    def _log(self) -> str:
        with self.log_file.open("rb") as file:
            file.seek(max(0, self.log_file.stat().st_size - _LOG_BYTES_SHOWN))
            return "\n" + file.read().decode(errors="replace")

    def _run(self, work: Callable[["PageJob"], object]) -> None:
        try:
            self._result = work(self)
        except KithError as error:
            self._problem = str(error)
        except Exception as error:
            log.exception("%s failed", self.kind)
            self._problem = f"it failed with {type(error).__name__}; the log of kith serve has the details"
        self.state = "done" if not self._problem else "cancelled" if self._is_cancelled else "failed"


class Jobs:
    """The newest job, with its log in `folder`."""

    def __init__(self, folder: Path) -> None:
        self.newest: PageJob | None = None
        self._folder = folder
        self._starting = threading.Lock()

    def check_idle(self) -> None:
        if self.newest and self.newest.state == "running":
            raise KithError(f"Kithwatch is still {self.newest.kind}; wait for that to end")

    def start(self, kind: JobKind, work: Callable[[PageJob], object]) -> dict[str, object]:
        with self._starting:
            if self.newest and self.newest.kind == "previewing":  # its page has moved on
                self.newest.cancel()
            self.check_idle()
            self.newest = PageJob(kind, work, self._folder / f"{kind}.log")
            return self.newest.view()

    def view(self) -> dict[str, object] | None:
        return self.newest.view() if self.newest else None

    def finish_early(self) -> None:
        if self.newest and self.newest.kind == "listening":
            self.newest.finish_early()

    def cancel(self) -> None:
        if self.newest:
            self.newest.cancel()
