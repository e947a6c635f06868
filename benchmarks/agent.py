"""What the agent costs with all five tasks and the recorder on, on a simulated plant with a 1 s step.

Run it from the repository's root, with mosquitto installed: python -m benchmarks.agent [SENSORS...]
Figures are the agent's own CPU time, so they hold on a busy machine too.
"""

import argparse
import json
import tempfile
import time
from contextlib import closing
from pathlib import Path

import psutil

from benchmarks import plant
from edge_runtime.payloads.decoder import default_topic
from edge_runtime.times import SECOND
from tests.support.live import Live, wait_for

BURST, IDLE_S, STEADY_S, STEADY_RATE = 60_000, 20, 120, 10


class Bench:
    def __init__(self, live: Live, bundle: Path, measurements: int) -> None:
        self.live, self.process = live, psutil.Process(live.agent(bundle).process.pid)
        self.topics = [default_topic(sensor.name) for sensor in plant.sensors(measurements)]
        self.readings = plant.readings(measurements, time.time_ns() // 1000, BURST // measurements)
        self.sent = 0

    def cpu(self) -> float:
        return sum(self.process.cpu_times()[:2])

    def send(self, rows: slice, as_json: bool = False, qos: int = 0) -> None:
        for sensor, value in zip(self.readings.sensor[rows].tolist(), self.readings.value[rows].tolist(), strict=True):
            self.live.listener.publish(self.topics[sensor], json.dumps({"value": value} if as_json else value), qos)
            self.sent += 1

    def settle(self) -> None:
        """Waits until the agent has taken every reading. Any command has it send its status."""
        self.live.listener.publish("kith/gw/command/ack", '{"alert": "all"}')
        wait_for(
            lambda: self.live.listener.heard("kith/gw/status")[-1]["counters"]["readings"] >= self.sent, seconds=600
        )

    def burst(self, as_json: bool, qos: int) -> float:
        """Readings per second of CPU. The agent is held still until all are at the broker, so that it runs flat out."""
        before = self.cpu()
        self.process.suspend()
        self.send(slice(BURST // 4 if qos else BURST), as_json, qos)
        self.live.listener.connection.flush()
        self.process.resume()
        self.settle()
        return (BURST // 4 if qos else BURST) / (self.cpu() - before)

    def paced(self, per_second: int, seconds: int) -> tuple[float, float]:
        """Percent of a core, and MB written to disk a day."""
        cpu, written, started = self.cpu(), self.process.io_counters().write_bytes, time.monotonic()
        for second in range(seconds):
            self.send(slice(second * per_second, (second + 1) * per_second))
            time.sleep(max(0, started + second + 1 - time.monotonic()))
        megabytes = (self.process.io_counters().write_bytes - written) / 1e6
        return 100 * (self.cpu() - cpu) / seconds, megabytes * 86400 / seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sensors", type=int, nargs="*", default=[10, 100, 1000])
    parser.add_argument("--keep", type=Path, help="a folder in which bundles are kept between runs")
    arguments = parser.parse_args()
    for count in arguments.sensors:
        with tempfile.TemporaryDirectory(dir=arguments.keep) as scratch, closing(Live(Path(scratch))) as live:
            bench = Bench(live, plant.trained(arguments.keep or live.folder, count, SECOND), count)
            idle, _ = bench.paced(0, IDLE_S)
            steady, written = bench.paced(count + 1, STEADY_S if count == STEADY_RATE else IDLE_S)
            rates = [bench.burst(as_json, qos) for qos in (0, 1) for as_json in (False, True)]
            print(
                f"{count} sensors: idle {idle:.2f}% CPU; each reporting once a second {steady:.1f}% CPU"
                + f" and {written:.0f} MB a day" * (count == STEADY_RATE)
                + "; readings per CPU second, bare / JSON at QoS 0 then 1: "
                + " / ".join(f"{rate:,.0f}" for rate in rates)
                + f"; RSS {bench.process.memory_info().rss / 2**20:.0f} MiB",
                flush=True,
            )


if __name__ == "__main__":
    main()
