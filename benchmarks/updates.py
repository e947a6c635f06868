"""How long a 5 MB update takes under load, whether a reading is lost, and how fast a recording is pulled.

Run it from the repository's root, with mosquitto installed: python -m benchmarks.updates [BUNDLE]
The site is simulated: 40 sensors, each reporting 25 times a second. BUNDLE, trained on it, saves training again.
"""

import os
import sys
import tempfile
import threading
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil

from benchmarks.timing import timed
from edge_runtime.bundle.bundle import Bundle
from edge_runtime.data.history import History
from edge_runtime.data.readings import REPORTED, Readings
from edge_runtime.data.sensors import Sensor
from edge_runtime.storage.recording import Recording, RecordingSettings
from edge_runtime.times import SECOND
from tests.support.live import Live
from tests.support.sites import recorded, saved
from training.history.write import write_long

SENSORS = 40
PER_SECOND = 1000
RECORDED_S = 1800
BUNDLE_BYTES = 5_000_000
ROUNDS = 3
NAMES = [f"line/tag{number}" for number in range(SENSORS)]
NOISE = np.random.default_rng(0)


def simulated(times: np.ndarray) -> Readings:
    """A row of every sensor at each of `times`."""
    phase = times[:, None] / SECOND / 40 + np.arange(SENSORS) % 5
    values = np.round(20 + np.sin(phase) + NOISE.normal(0, 0.05, phase.shape), 2)
    return Readings.of(np.repeat(times, SENSORS), np.tile(np.arange(SENSORS), len(times)), values.ravel())


def train(folder: Path) -> Bundle:
    times = 1_700_000_000 * SECOND + SECOND * SENSORS // PER_SECOND * np.arange(1500 * PER_SECOND // SENSORS)
    write_long(folder / "history.csv", History(tuple(Sensor(name=name) for name in NAMES), simulated(times)))
    briefly = [word for task in ("faults", "fill", "forecast") for word in ("--set", f"{task}.steps=30")]
    timed("train", folder / "history.csv", *briefly, "--set", "site.step=1", "--no-report", "-o", folder / "site.kith")
    return Bundle.read(folder / "site.kith")


def padded(bundle: Bundle, seed: int) -> Bundle:
    padding = np.random.default_rng(seed).integers(0, 256, max(8, BUNDLE_BYTES - len(bundle.to_bytes())), np.uint8)
    return replace(bundle, arrays=bundle.arrays | {"padding": padding}, file_digest="")


def record_the_past(state: Path, bundle: Bundle) -> int:
    state.mkdir()
    ticks = RECORDED_S * PER_SECOND // SENSORS
    readings = simulated(time.time_ns() // 1000 - SECOND * SENSORS // PER_SECOND * np.arange(ticks, 0, -1))
    with closing(Recording(state, RecordingSettings())) as recording:
        for start in range(0, len(readings), 20_000):
            recording.append(bundle.manifest.sensors, readings[start : start + 20_000])
    return len(readings)


def flow(live: Live, stop: threading.Event, sent: list[int]) -> None:
    began = time.monotonic()
    while not stop.wait(max(0, began + sum(sent) / PER_SECOND - time.monotonic())):
        for name, value in zip(NAMES, simulated(np.array([time.time_ns() // 1000])).value.tolist(), strict=True):
            live.listener.publish(f"sensors/{name}", str(value), qos=0)
        sent.append(SENSORS)


def measure(live: Live, trained: Path | None) -> None:
    folder = live.folder
    bundle = Bundle.read(trained) if trained else train(live.folder)
    timed("keys", "new", "--keys", folder / "keys")
    site = "--keys", folder / "keys", "--broker", live.new_broker("max_packet_size 128000").url
    before = record_the_past(folder / "gw", bundle)
    agent = live.agent(saved(bundle, folder / "first.kith"), "--trust", folder / "keys/trust.json")
    process = psutil.Process(agent.process.pid)
    stop = threading.Event()
    sent = list[int]()
    (thread := threading.Thread(target=flow, args=(live, stop, sent), daemon=True)).start()
    print(f"tasks: {', '.join(bundle.manifest.tasks)}; agent {process.memory_info().rss / 2**20:.0f} MiB")
    for seed in range(ROUNDS):
        path = saved(padded(bundle, seed), folder / "update.kith")
        spent = np.array(process.cpu_times()[:4])
        wall, cpu, _ = timed("deploy", path, *site)
        own, check = (np.array(process.cpu_times()[:4]) - spent).reshape(2, 2).sum(axis=1)
        size = path.stat().st_size / 1e6
        print(f"{size:.1f} MB: {wall:.1f} s; CPU: kith {cpu:.1f} s, agent {own:.1f} s, its check {check:.1f} s")
    stop.set()
    thread.join()
    time.sleep(3)
    print(f"agent afterwards: {process.memory_info().rss / 2**20:.0f} MiB")
    wall, cpu, _ = timed("pull", *site, "-o", folder / "pulled.csv")
    print(f"pull: {before + sum(sent):,} readings in {wall:.1f} s; CPU: kith {cpu:.1f} s")
    agent.stop()
    kept = np.count_nonzero(recorded(live).origin == REPORTED)
    print(f"readings sent: {sum(sent):,}; lost: {before + sum(sent) - kept}")


if __name__ == "__main__":
    os.environ["KITH_PASSPHRASE"] = "benchmark"
    with tempfile.TemporaryDirectory() as scratch, closing(Live(Path(scratch))) as parts:
        measure(parts, Path(sys.argv[1]) if sys.argv[1:] else None)
