"""Runs a new bundle beside the running one, over recent readings. A child process does this: it may well die."""

import math
import os
import resource
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

import msgspec
import numpy as np

from edge_runtime.alerts.policy import AlertPolicy
from edge_runtime.bundle.bundle import Bundle
from edge_runtime.data.history import History
from edge_runtime.data.packing import unpack_history
from edge_runtime.data.readings import Readings
from edge_runtime.engine.engine import Engine
from edge_runtime.errors import KithError
from edge_runtime.memory import peak_bytes
from edge_runtime.times import NEVER, SECOND, micros, spoken

Scope = Literal["everything", "crashes", "start"]
"""What is checked. `start` is for a bundle that has run well here before: its self-tests, and the last few steps."""
_STEPS_AT_ONCE = 32
_STEPS_SINGLY = 6
_MOST_WARMING_STEPS = 300
_WARM_STEPS = 48
_MADE_UP_READINGS = 500_000
_MOST_OF_A_CORE = 0.5
_UNNOTICED_S = 0.02
"""A step that costs less than this is never too slow, however fast the last one was."""


class CheckRequest(msgspec.Struct, frozen=True, kw_only=True):
    """What the agent sends the child on its standard input."""

    candidate: str
    running: str
    """Paths. Empty if there is nothing to compare with."""
    recent: bytes
    """A packed history, or empty."""
    scope: Scope
    cpu_seconds: float
    max_slowdown: float
    max_extra_alerts: int


@dataclass(frozen=True)
class ReplayOutcome:
    """How a bundle did on a replay: its cost, when it opened alerts, and how far it got."""

    load: float
    """CPU seconds for each second of the site's time."""
    alerts: list[int]
    reached: int


def objection(request: CheckRequest) -> str:
    """Why the candidate must not run, or nothing."""
    try:
        new = Bundle.read(Path(request.candidate))
        Engine(new)  # runs the self-test of each graph that a task uses
        for name in new.graphs:
            if name.partition(".")[0] not in new.manifest.tasks:
                new.graph(name)
    except KithError as error:
        return "bad bundle: " + str(error).removeprefix(f"{request.candidate}: ")
    recent = unpack_history(request.recent) if request.recent else None
    recent = recent if recent and len(recent.readings) else None
    step = micros(new.manifest.step)
    budget = request.cpu_seconds / 8
    # Until a gateway has recorded enough to fill the windows, only made-up readings reach the graphs.
    timed = recent if recent and recent.end - recent.start >= _steps_to_time(new) * step else _made_up(new)
    histories = [timed] if recent is None or recent is timed else [timed, recent]
    if request.scope == "start":
        histories = [_last(history, _STEPS_AT_ONCE * step) for history in histories]
    try:
        runs = [_run(new, history, step, budget) for history in histories]
    except Exception as error:
        return f"crashed: on recent readings it raised {type(error).__name__}: {error}"
    if request.scope != "everything":
        return ""
    if too_big := _too_big():  # before the old bundle adds to the peak
        return too_big
    if (load := runs[0].load) > _MOST_OF_A_CORE:
        return f"too slow: it would take {load:.0%} of a processor core"
    old = _Baseline(request.running, step, budget)
    slow = _too_slow(new, load, old, timed, request.max_slowdown)
    return slow or (_flood(runs[-1], old, recent, request.max_extra_alerts) if recent else "")


class _Baseline:
    """The running bundle, replayed only for a comparison. If it is broken, that must not block one that mends it."""

    def __init__(self, path: str, step: int, budget: float) -> None:
        self._path = path
        self._step = step
        self._budget = budget

    @cached_property
    def bundle(self) -> Bundle | None:
        with suppress(Exception):
            return Bundle.read(Path(self._path))
        return None

    def run(self, history: History, cpu_seconds: float = math.inf) -> ReplayOutcome:
        with suppress(Exception):
            if self.bundle:
                return _run(self.bundle, history, self._step, min(self._budget, cpu_seconds))
        return ReplayOutcome(0, [], NEVER)


def _last(history: History, span: int) -> History:
    return history.between(history.end - span + 1, history.end)


def _run(bundle: Bundle, history: History, step: int, budget: float) -> ReplayOutcome:
    """Replays in batches for `budget` CPU seconds at most, then takes a few steps singly, as a live agent does."""
    engine = Engine(bundle)
    policy = AlertPolicy.of(bundle)
    sensors = bundle.manifest.sensors
    readings = history.for_sensors(sensors).readings
    unheard = {sensor.name for sensor in sensors} - {sensors[index].name for index in np.unique(readings.sensor)}
    alerts: list[int] = []

    def feed(after: int, until: int) -> None:
        first, last = readings.time.searchsorted([after + 1, until + 1])
        out = engine.feed(readings[first:last], until)
        for change in policy.feed(out.concerns, until, out.contacts):
            alert = change.alert
            # A sensor that the new bundle adds cannot be in the recording.
            if change.is_news and alert.state == "open" and not (alert.sensors and unheard.issuperset(alert.sensors)):
                alerts.append(until)

    now = history.start - 1
    began = time.process_time()
    singly_from = history.end - _STEPS_SINGLY * step
    while now < singly_from and time.process_time() - began < budget:
        feed(now, now := min(now + _STEPS_AT_ONCE * step, singly_from))
    overall = (time.process_time() - began) / max(step, now - history.start)
    costs = [0.0]
    while now < history.end and len(costs) <= _STEPS_SINGLY:
        began = time.process_time()
        feed(now, now := min(now + step, history.end))
        costs.append(time.process_time() - began)
    return ReplayOutcome(max(overall, float(np.median(costs)) / step) * SECOND, alerts, now)


def _steps_to_time(bundle: Bundle) -> int:
    return min(math.ceil(bundle.lookback / bundle.manifest.step), _MOST_WARMING_STEPS) + _WARM_STEPS


def _made_up(bundle: Bundle) -> History:
    sensors = bundle.manifest.sensors
    step = micros(bundle.manifest.step)
    rows = min(_steps_to_time(bundle), _MADE_UP_READINGS // len(sensors))
    rng = np.random.default_rng(0)
    low, middle, high = np.array([sensor.usual or (0, 0, 1) for sensor in sensors], float).T
    values = middle + (high - low) * rng.normal(0, 0.02, (rows, len(sensors)))
    discrete = np.array([sensor.kind in ("state", "event", "category") for sensor in sensors])
    switches = np.array([sensor.kind != "category" for sensor in sensors])
    values[:, discrete] = ((rng.random(values.shape) < 0.02) & switches)[:, discrete]
    start = (bundle.manifest.trained_on or (0, 0))[1] or 1_700_000_000 * SECOND
    times = np.repeat(start + step * np.arange(rows), len(sensors))
    return History(sensors, Readings.of(times, np.tile(np.arange(len(sensors)), rows), values.ravel()))


def _too_slow(new: Bundle, load: float, old: _Baseline, timed: History, max_slowdown: float) -> str:
    if load * new.manifest.step < _UNNOTICED_S or old.bundle is None or not old.bundle.manifest.tasks:
        return ""
    sizes = [len(bundle.manifest.sensors) * len(bundle.manifest.tasks) for bundle in (new, old.bundle)]
    allowed = max_slowdown * max(1, sizes[0] / sizes[1])
    # With its windows still empty the old bundle does no more work than usual, so a few steps can acquit the new one.
    if load <= allowed * old.run(_last(timed, _STEPS_SINGLY * micros(new.manifest.step))).load:
        return ""
    # Once the old bundle has spent this, the new one is acquitted whatever the rest of the replay would cost.
    enough = load / allowed * (timed.end - timed.start) / SECOND
    if (old_load := old.run(timed, enough).load) and load > allowed * old_load:
        return f"too slow: it takes {load / old_load:.0f} times as long as the bundle before it"
    return ""


def _flood(new: ReplayOutcome, baseline: _Baseline, recent: History, max_extra: int) -> str:
    if len(new.alerts) <= max_extra:
        return ""
    old = baseline.run(recent)
    reached = min(new.reached, old.reached)
    raised, before = (sum(instant <= reached for instant in run.alerts) for run in (new, old))
    if raised <= 2 * before + max_extra:
        return ""
    span = spoken((reached - recent.start) / SECOND)
    return f"alert flood: it opens {raised} alerts in {span} of the recording, and the bundle before it {before}"


def _too_big() -> str:
    peak = peak_bytes() or 0
    fitted = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return f"too big: it took {peak >> 20} MiB of this machine's {fitted >> 20}" if peak > fitted / 2 else ""


def main() -> None:
    request = msgspec.msgpack.decode(sys.stdin.buffer.read(), type=CheckRequest)
    seconds = math.ceil(request.cpu_seconds)
    resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds + 1))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(OSError):  # if memory runs out, the kernel should end this process and not the agent
        Path("/proc/self/oom_score_adj").write_text("1000")
    sys.stdout.buffer.write(b"\n" + msgspec.json.encode(objection(request)))


if __name__ == "__main__":
    main()
