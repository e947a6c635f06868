"""How soon the console shows a large site, and what a report costs. All data is simulated.

The console's part needs mosquitto and chromium on PATH, and playwright.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median

import numpy as np
import psutil

from edge_runtime.bundle.bundle import Bundle
from edge_runtime.data.history import History
from edge_runtime.data.readings import Readings
from edge_runtime.data.sensors import Sensor
from edge_runtime.mqtt.broker import BrokerSettings
from edge_runtime.storage.recording import Recording, RecordingSettings
from edge_runtime.tasks import GRAPH_TASKS
from edge_runtime.times import DAY, MINUTE, SECOND
from export.keys import TRUST_FILE, Keys
from training.config.site import Site
from training.console.server import serving
from training.core.job import Job
from training.core.loading import load_job
from training.demo import embedded_broker
from training.demo.home import FIRST_MONDAY, SITE_TOML, simulate
from training.remote.gateways import Gateways
from training.report.entry import Entry
from training.report.page import write_report, write_training_report
from training.scoring.evaluation import evaluate
from training.scoring.verdict import verdict_of
from training.tasks.pipeline import train_bundle

BRIEFLY = [f"{task}.steps=30" for task in GRAPH_TASKS] + ["site.timezone=UTC"]
SHOWN = """() => document.querySelector('.marks .line')
    && document.querySelectorAll('.sensor path[d^="M"]').length === %d && performance.now()"""


def plant(count: int, days: float, period: int) -> History:
    """Groups of ten sensors follow one slow signal each, and every sensor reports at its own second."""
    rng = np.random.default_rng(0)
    rows = int(days * DAY // period)
    hours = np.arange(rows)[:, None] * period / (3600 * SECOND)
    signals = np.sin(hours / rng.uniform(2, 9, count // 10 + 1)) + np.sin(hours * np.pi / 12)
    value = (20 + 3 * signals[:, np.arange(count) // 10] + rng.normal(0, 0.05, (rows, count))).round(2)
    instants = FIRST_MONDAY + np.arange(rows)[:, None] * period + np.sort(rng.integers(0, period, count))
    seconds = period / SECOND
    sensors = tuple(
        Sensor(name=f"line {n // 10}/probe {n % 10}", period=seconds, max_age=3.5 * seconds, usual=(14, 20, 26))
        for n in range(count)
    )
    return History(sensors, Readings.of(instants.ravel(), np.tile(np.arange(count), rows), value.ravel()))


def trained(history: History, tasks: tuple[str, ...] = ()) -> Bundle:
    return train_bundle(
        Job(Site.load(overrides=BRIEFLY), history.between(0, FIRST_MONDAY + 36 * 60 * MINUTE), 300), tasks
    )


def record(history: History, state: Path) -> None:
    """In chunks of 30 s, as an agent writes them."""
    state.mkdir()
    recording = Recording(state, RecordingSettings())
    for start in range(history.start, history.end + 1, 30 * SECOND):
        if len(readings := history.between(start, start + 30 * SECOND - 1).readings):
            recording.append(history.sensors, readings)
    recording.close()


@contextmanager
def running(*command: object) -> Iterator[psutil.Process]:
    with subprocess.Popen(list(map(str, command)), stderr=subprocess.DEVNULL) as process:
        try:
            yield psutil.Process(process.pid)
        finally:
            process.terminate()


def cpu(*processes: psutil.Process) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in processes)


def console(folder: Path, count: int, period: int, repeats: int) -> None:
    """Each repeat has a new console and a new browser profile, so nothing is cached but the disk."""
    from playwright.sync_api import sync_playwright

    history = plant(count, 7, period)
    keys = Keys.create(folder / "keys", "pw")
    port = embedded_broker.free_port()
    (folder / "site.kith").write_bytes(trained(history, ("faults", "forecast")).to_bytes())
    record(history, folder / "state")
    broker = BrokerSettings(url=f"mqtt://127.0.0.1:{port}")
    rows = []
    options = ["--broker", broker.url, "--gateway", "gw", "--state", folder / "state", "--set", "clock=data"]
    with ExitStack() as stack:
        stack.enter_context(running(shutil.which("mosquitto"), "-p", port))
        command = [sys.executable, "-m", "edge_runtime.agent.cli", "run", folder / "site.kith", *options]
        agent = stack.enter_context(running(*command, "--trust", keys.folder / TRUST_FILE))
        browser = stack.enter_context(sync_playwright()).chromium.launch(executable_path=shutil.which("chromium"))
        with Gateways(broker) as gateways:
            while not any(each.online for each in gateways.statuses().values()):
                if agent.status() == psutil.STATUS_ZOMBIE:
                    sys.exit("the agent ended before it came online")
                gateways.wait_for_change(1)
        idle_memory = agent.memory_info().rss
        for _ in range(repeats):
            with serving(broker, keys) as address, browser.new_context() as context:
                page = context.new_page()
                time.sleep(1)
                before = cpu(agent), time.process_time()
                page.goto(f"{address}#/gateway=gw&span={7 * DAY // 1000}", wait_until="commit")
                shown = page.wait_for_function(SHOWN % min(count, 500), timeout=120_000).json_value() / 1000
                spent = (cpu(agent) - before[0], time.process_time() - before[1])
                settled = cpu(agent)
                page.wait_for_timeout(6000)
                rows.append((shown, *spent, (cpu(agent) - settled) / 6))
        more_memory = (agent.memory_info().rss - idle_memory) / 2**20
    shown, gateway, workstation, watching = map(median, zip(*rows, strict=True))
    print(
        f"{count} sensors, {len(history.readings):,} readings in a week: shown in {shown:.2f} s "
        f"({', '.join(f'{row[0]:.2f}' for row in rows)}); CPU of the gateway {gateway:.2f} s, of the console's server "
        f"{workstation:.2f} s; then {watching:.1%} of a core and {more_memory:+.0f} MiB on the gateway"
    )


@contextmanager
def timed(what: str, path: Path) -> Iterator[None]:
    before = sum(os.times()[:4])
    yield
    print(f"{what}: {sum(os.times()[:4]) - before:.1f} s of CPU, {path.stat().st_size / 1e6:.1f} MB")


def home_reports(folder: Path) -> None:
    home = simulate(days=7 + 365)
    split = FIRST_MONDAY + 7 * DAY
    path = folder / "report.html"
    (folder / "site.toml").write_text(SITE_TOML, "utf-8")
    site = Site.load([folder / "site.toml"], BRIEFLY)
    labels = home.write_labels(folder / "labels.csv")
    bundle = train_bundle(load_job(site, [home.write_history(folder / "week.csv", 0, split)], labels))
    job = load_job(site, [home.write_history(folder / "year.csv", split, split + 365 * DAY)], labels, bundle)
    year = f"a year of the home, {len(job.history.readings):,} readings"
    with timed(f"training report, {year}", path):
        write_training_report(path, "site.kith", bundle, job)
    evaluation = evaluate(bundle, job, split, keeps_expected=True)
    verdict = verdict_of([evaluation])
    with timed(f"evaluation report, {year}, beyond the evaluation itself", path):
        write_report(path, [Entry("site.kith", bundle.digest, evaluation, evaluation.expected, verdict)])


def plant_report(folder: Path, count: int, days: int) -> None:
    history = plant(count, days, 5 * MINUTE)
    path = folder / "report.html"
    bundle = trained(history)
    with timed(f"training report, {count} sensors, {len(history.readings):,} readings", path):
        write_training_report(path, "site.kith", bundle, Job(Site.load(), history, 300))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=("console", "home-report", "plant-report"))
    parser.add_argument("--sensors", type=int, default=300)
    parser.add_argument("--period", type=int, default=60, help="seconds between a sensor's readings, for the console")
    parser.add_argument("--days", type=int, default=90, help="of history, for the plant's report")
    parser.add_argument("--repeats", type=int, default=3)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if given.part == "console":
            console(Path(scratch), given.sensors, given.period * SECOND, given.repeats)
        elif given.part == "home-report":
            home_reports(Path(scratch))
        else:
            plant_report(Path(scratch), given.sensors, given.days)


if __name__ == "__main__":
    main()
