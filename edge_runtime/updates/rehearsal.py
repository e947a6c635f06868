"""Runs a new bundle beside the running one, over recent readings. A child process does this: it may well die."""

import math
import os
import resource
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np

from edge_runtime.alerts.policy import AlertPolicy
from edge_runtime.bundle import MAX_BUNDLE_BYTES, Bundle
from edge_runtime.engine import Engine
from edge_runtime.errors import KithError
from edge_runtime.history import History
from edge_runtime.packing import unpack_history
from edge_runtime.readings import Readings
from edge_runtime.times import NEVER, SECOND, micros, spoken

_STEPS_AT_ONCE, _STEPS_SINGLY = 32, 6
_MOST_WARMING_STEPS, _WARM_STEPS = 300, 48
_MADE_UP_READINGS = 500_000
_MOST_OF_A_CORE = 0.5
_UNNOTICED_S = 0.02
"""A step that costs less than this is never too slow, however fast the last one was."""


class Request(msgspec.Struct, frozen=True, kw_only=True):
    candidate: str
    running: str
    """Paths. Empty if there is nothing to compare with."""
    recent: bytes
    """A packed history, or empty."""
    force: bool
    cpu_seconds: float
    max_slowdown: float
    max_extra_alerts: int


@dataclass(frozen=True)
class Run:
    load: float
    """CPU seconds for each second of the site's time."""
    alerts: list[int]
    reached: int


def objection(request: Request) -> str:
    """Why the candidate must not run, or nothing."""
    try:
        new = _read(request.candidate)
        Engine(new)  # runs the self-test of each graph that a task uses
        for name in new.graphs:
            if name.partition(".")[0] not in new.manifest.tasks:
                new.graph(name)
    except KithError as error:
        return f"bad bundle: {error}"
    recent = unpack_history(request.recent) if request.recent else None
    step, budget = micros(new.manifest.step), request.cpu_seconds / 8
    # Until a gateway has recorded enough to fill the windows, only made-up readings reach the graphs.
    enough = recent and len(recent.readings) and recent.end - recent.start >= _steps_to_time(new) * step
    timed = recent if recent and enough else _made_up(new)
    histories = [timed, *([recent] if recent and len(recent.readings) and not enough else [])]
    try:
        runs = [_run(new, history, step, budget) for history in histories]
    except Exception as error:
        return f"crashed: on recent readings it raised {type(error).__name__}: {error}"
    if request.force:
        return ""
    is_quick = runs[0].load <= _MOST_OF_A_CORE and runs[0].load * new.manifest.step < _UNNOTICED_S
    if is_quick and len(runs[-1].alerts) <= request.max_extra_alerts:
        return _too_big()  # no comparison could fail it
    old, old_runs = None, [Run(0, [], NEVER)]
    with suppress(Exception):  # a broken bundle must not block the one that mends it
        old = _read(request.running)
        old_runs = [_run(old, history, step, budget) for history in histories]
    slow = _too_slow(new, runs[0].load, old, old_runs[0].load, request.max_slowdown)
    flood = _flood(runs[-1], old_runs[-1], recent, request.max_extra_alerts) if histories[-1] is recent else ""
    return _too_big() or slow or flood


def _read(path: str) -> Bundle:
    with Path(path).open("rb") as file:
        return Bundle.from_bytes(file.read(MAX_BUNDLE_BYTES + 1))


def _run(bundle: Bundle, history: History, step: int, budget: float) -> Run:
    """Replays in batches for `budget` CPU seconds at most, then takes a few steps singly, as a live agent does."""
    engine, policy, sensors = Engine(bundle), AlertPolicy(bundle.digest), bundle.manifest.sensors
    readings = history.for_sensors(sensors).readings
    unheard = {sensor.name for sensor in sensors} - {sensors[index].name for index in np.unique(readings.sensor)}
    alerts: list[int] = []

    def feed(after: int, until: int) -> None:
        first, last = readings.time.searchsorted([after + 1, until + 1])
        for change in policy.feed(engine.feed(readings[first:last], until).concerns, until):
            alert = change.alert
            # A sensor that the new bundle adds cannot be in the recording.
            if change.is_news and alert.state == "open" and not (alert.sensors and unheard.issuperset(alert.sensors)):
                alerts.append(until)

    now, began, singly_from = history.start - 1, time.process_time(), history.end - _STEPS_SINGLY * step
    while now < singly_from and time.process_time() - began < budget:
        feed(now, now := min(now + _STEPS_AT_ONCE * step, singly_from))
    overall, costs = (time.process_time() - began) / max(step, now - history.start), [0.0]
    while now < history.end and len(costs) <= _STEPS_SINGLY:
        began = time.process_time()
        feed(now, now := min(now + step, history.end))
        costs.append(time.process_time() - began)
    return Run(max(overall, float(np.median(costs)) / step) * SECOND, alerts, now)


def _steps_to_time(bundle: Bundle) -> int:
    return min(math.ceil(bundle.lookback / bundle.manifest.step), _MOST_WARMING_STEPS) + _WARM_STEPS


def _made_up(bundle: Bundle) -> History:
    sensors, step = bundle.manifest.sensors, micros(bundle.manifest.step)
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


def _too_slow(new: Bundle, load: float, old: Bundle | None, old_load: float, max_slowdown: float) -> str:
    if load > _MOST_OF_A_CORE:
        return f"too slow: it would take {load:.0%} of a processor core"
    if old is None or not old.manifest.tasks or not old_load or load * new.manifest.step < _UNNOTICED_S:
        return ""
    sizes = [len(bundle.manifest.sensors) * len(bundle.manifest.tasks) for bundle in (new, old)]
    if load > max_slowdown * old_load * max(1, sizes[0] / sizes[1]):
        return f"too slow: it takes {load / old_load:.0f} times as long as the bundle before it"
    return ""


def _flood(new: Run, old: Run, recent: History | None, max_extra: int) -> str:
    reached = min(new.reached, old.reached)
    raised, before = (sum(instant <= reached for instant in run.alerts) for run in (new, old))
    if recent is None or raised <= 2 * before + max_extra:
        return ""
    span = spoken((reached - recent.start) / SECOND)
    return f"alert flood: it opens {raised} alerts in {span} of the recording, and the bundle before it {before}"


def _too_big() -> str:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    fitted = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return f"too big: it took {peak >> 20} MiB of this machine's {fitted >> 20}" if peak > fitted / 2 else ""


def main() -> None:
    request = msgspec.msgpack.decode(sys.stdin.buffer.read(), type=Request)
    seconds = math.ceil(request.cpu_seconds)
    resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds + 1))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(OSError):  # if memory runs out, the kernel should end this process and not the agent
        Path("/proc/self/oom_score_adj").write_text("1000")
    sys.stdout.buffer.write(b"\n" + msgspec.json.encode(objection(request)))


if __name__ == "__main__":
    main()
