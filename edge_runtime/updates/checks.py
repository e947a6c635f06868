"""The agent's side of a bundle's check: picks the recent readings, starts the child, and reads how it ended."""

import os
import signal
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import msgspec

from edge_runtime.bundle.bundle import Bundle
from edge_runtime.data.history import History
from edge_runtime.data.packing import pack_history
from edge_runtime.data.sensors import Sensor
from edge_runtime.errors import KithError
from edge_runtime.storage.recording import Recording
from edge_runtime.times import MINUTE, micros, spoken
from edge_runtime.updates.check_process import CheckRequest, Scope
from edge_runtime.updates.settings import UpdateSettings

_FEWEST_STEPS = 400
_MOST_STEPS = 2000
_CELLS = 16_000
_MOST_READINGS = 1_000_000
_PATIENCE = 5
"""The timeout is CPU time. On a busy machine the child may take this many times as long by the clock."""


def recent_readings(recording: Recording, running: Bundle, now: int) -> History | None:
    """The last several hundred steps: more at a small site, and fewer at one that reports very often."""
    if (recorded := recording.span()) is None:
        return None
    step = micros(running.manifest.step)
    end = min(now, recorded[1])
    wanted = step * min(max(_FEWEST_STEPS, _CELLS // len(running.manifest.sensors)), _MOST_STEPS)
    return _bounded(recording, running.manifest.sensors, end, max(0, min(wanted, end - recorded[0])))


def _bounded(recording: Recording, sensors: Sequence[Sensor], end: int, wanted: int) -> History:
    span = min(wanted, MINUTE)
    while True:
        history = recording.read(end - span, end, sensors)
        if span == wanted or 4 * len(history.readings) > _MOST_READINGS:
            return history
        span = min(wanted, 4 * span)


class Checker:
    """Checks a bundle in a child process, one at a time."""

    def __init__(self, settings: UpdateSettings, recent: Callable[[], History | None]) -> None:
        self._settings = settings
        self._recent = recent
        self._child: subprocess.Popen[bytes] | None = None
        self._stopped = False

    def __call__(self, candidate: Path, running: Path | None, scope: Scope) -> str:
        """Why the candidate must not run, or nothing. Raises KithError or OSError if it could not be checked."""
        settings = self._settings
        recent = self._recent()
        request = CheckRequest(
            candidate=str(candidate),
            running=str(running or ""),
            recent=pack_history(recent) if recent else b"",
            scope=scope,
            cpu_seconds=float(settings.check_timeout),
            max_slowdown=settings.max_slowdown,
            max_extra_alerts=settings.max_extra_alerts,
        )
        command = [sys.executable, "-P", "-m", CheckRequest.__module__]
        env = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path)), "OPENBLAS_NUM_THREADS": "1"}
        pipe = subprocess.PIPE
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, env=env) as child:
            self._child = child
            try:
                out, errors = child.communicate(msgspec.msgpack.encode(request), _PATIENCE * settings.check_timeout)
            except subprocess.TimeoutExpired:
                child.kill()
                raise KithError("the machine is too busy to check the bundle") from None
        if self._stopped or child.returncode in (-signal.SIGTERM, -signal.SIGINT):
            raise KithError("the check was interrupted")
        if child.returncode == -signal.SIGXCPU:
            return f"too slow: its check did not end within {spoken(settings.check_timeout)}"
        if child.returncode < 0:
            return f"crashed: its check was ended by a signal ({signal.strsignal(-child.returncode)})"
        if child.returncode:
            last_line = errors.decode(errors="replace").strip().rpartition("\n")[2]
            return f"crashed: its check ended with {last_line or f'status {child.returncode}'}"
        return msgspec.json.decode(out.rpartition(b"\n")[2], type=str)

    def stop(self) -> None:
        """Safe from any thread."""
        self._stopped = True
        if self._child:
            self._child.kill()
