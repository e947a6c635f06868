"""The first table of docs/speed.md: the agent answers every message of a real home, beside a script and paho alone.

From the repository's root, on an idle machine with mosquitto installed: python -m benchmarks.one_task DATA
"""

import argparse
import itertools
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path
from statistics import median
from typing import NamedTuple

import paho.mqtt.client as mqtt
import psutil

from benchmarks.homes import activity_bundle, load
from benchmarks.timing import row
from edge_runtime.payloads.decoder import default_topic
from edge_runtime.times import WEEK
from tests.support.live import KITH_AGENT, Live, wait_for
from training.terminal import notes

ROUNDS = 5
BURST = 30_000
LONE = 200
LONE_EVERY_S = 0.05


class Figures(NamedTuple):
    burst_us: float
    quiet_percent: float
    latency_ms: float
    memory_mib: float
    start_s: float


class Sensors:
    """Toggles each of the home's sensors in turn, and notes when each answer comes."""

    def __init__(self, port: int, names: list[str]) -> None:
        self.answers: list[float] = []
        self._toggles = itertools.cycle([(default_topic(name), value) for value in "10" for name in names])
        self._client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2)
        self._client.on_message = self._note
        self._client.connect("127.0.0.1", port)
        self._client.subscribe("kith/+/activity")
        self._client.loop_start()

    def _note(self, _client: mqtt.Client, _data: None, message: mqtt.MQTTMessage) -> None:
        if not message.retain:
            self.answers.append(time.perf_counter())

    def toggle(self, times: int = 1) -> None:
        for topic, value in itertools.islice(self._toggles, times):
            self._client.publish(topic, value)

    def lone_latency(self) -> float:
        self.answers.clear()
        sent = time.perf_counter()
        self.toggle()
        time.sleep(LONE_EVERY_S)
        return wait_for(lambda: self.answers, "an answer")[0] - sent

    def burst(self, count: int) -> None:
        self.answers.clear()
        self.toggle(count)
        wait_for(lambda: len(self.answers) >= count, "every answer")


def measure(command: list[object], sensors: Sensors) -> Figures:
    sensors.answers.clear()
    began = time.perf_counter()
    with psutil.Popen([*map(str, command)], stderr=subprocess.DEVNULL) as process:

        def cpu_s() -> float:
            return sum(process.cpu_times()[:2])

        try:
            start_s = wait_for(lambda: sensors.toggle() or sensors.answers, "the first answer")[0] - began
            sensors.toggle(1000)  # so that the process has seen every sensor, and each toggle is a change
            time.sleep(2)
            at_rest = cpu_s()
            latency = median(sensors.lone_latency() for _ in range(LONE))
            after_lone = cpu_s()
            sensors.burst(BURST)
            return Figures(
                burst_us=1e6 * (cpu_s() - after_lone) / BURST,
                quiet_percent=100 * (after_lone - at_rest) / (LONE * LONE_EVERY_S),
                latency_ms=1e3 * latency,
                memory_mib=process.memory_info().rss / 2**20,
                start_s=start_s,
            )
        finally:
            process.kill()


def compare(live: Live, data: Path) -> None:
    history, labels = load(data / "home2")
    bundle = activity_bundle(history.between(history.start, history.start + 2 * WEEK), labels)
    (bundle_file := live.folder / "home2.kith").write_bytes(bundle.to_bytes())
    (graph_file := live.folder / "activity.onnx").write_bytes(bundle.graphs["activity"].model)
    broker = live.new_broker()
    sensors = Sensors(broker.port, [sensor.name for sensor in bundle.manifest.sensors])
    paho = [sys.executable, Path(__file__).with_name("peers") / "script.py", broker.port]
    agent = [*KITH_AGENT, "run", bundle_file, "--broker", broker.url, "--set", "publish=every"]
    rounds: dict[str, list[Figures]] = {"Kithwatch": [], "Script": [], "paho with no model": []}
    for number in range(ROUNDS):
        new_gateway = ["--gateway", f"gw{number}", "--state", live.folder / f"gw{number}"]
        for figures, command in zip(rounds.values(), (agent + new_gateway, [*paho, graph_file], paho), strict=True):
            figures.append(measure(command, sensors))
    row("", *Figures._fields)
    for name, figures in rounds.items():
        row(name, *map(median, zip(*figures, strict=True)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder of the sets in docs/data.md")
    folder = parser.parse_args().data
    notes.quiet = True
    with tempfile.TemporaryDirectory() as scratch, closing(Live(Path(scratch))) as parts:
        compare(parts, folder)
