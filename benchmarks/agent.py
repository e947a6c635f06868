"""The agent with all five tasks and the recorder on, on a simulated plant with a 1 s step, beside two peers.

The peers run one graph, the activity task's, on zeros, and build no features. Figures are each process's own CPU time.
"""

import json
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil
import tomli_w

from benchmarks import plant
from benchmarks.peers import node_red
from benchmarks.timing import row
from edge_runtime.bundle.bundle import Bundle
from edge_runtime.payloads import sparkplug_schema
from edge_runtime.payloads.decoder import default_topic
from tests.support.live import Live, wait_for
from tests.support.wire import sparkplug

BURST = 60_000
PEERS_BURST = 6000
PACED_S = 15
WRITTEN_AT = 10
_FIRST_S = 600
_LOG_CYCLE_S = 4500
"""At this rate, SQLite's log fills and is copied into the database about this often."""
_LOG_BYTES = 1000 * 1024
_YOUNG_S = 150
"""For about this long after its start, an agent writes more often."""
_NODE = "spBv1.0/plant/{}/edge"
Message = tuple[str, bytes | str]


class Load:
    """The plant's readings, sent to a process that says by `taken` how many it has dealt with."""

    def __init__(self, live: Live, measurements: int, pid: int, taken: Callable[[], int]) -> None:
        self.listener = live.listener
        self.process = psutil.Process(pid)
        self.taken = taken
        self.names = [sensor.name for sensor in plant.sensors(measurements)]
        self.measurements = measurements
        self.seq = 0

    def coming(self, seconds: int) -> list[tuple[int, float]]:
        """The plant's next readings. They go on from the clock's time, since a jump would raise alerts."""
        readings = plant.readings(self.measurements, time.time_ns() // 1000, seconds)
        return list(zip(readings.sensor.tolist(), readings.value.tolist(), strict=True))

    def bare(self, sensor: int, value: float) -> Message:
        return default_topic(self.names[sensor]), str(value)

    def json(self, sensor: int, value: float) -> Message:
        return default_topic(self.names[sensor]), json.dumps({"value": value})

    def sparkplug(self, sensor: int, value: float) -> Message:
        self.seq = (self.seq + 1) % 256
        return _NODE.format("NDATA"), sparkplug({"alias": sensor, "double_value": value}, seq=self.seq, timestamp=None)

    def announce(self) -> None:
        tags = [{"name": name, "alias": n, "datatype": sparkplug_schema.DOUBLE} for n, name in enumerate(self.names)]
        self.listener.publish(_NODE.format("NBIRTH"), sparkplug(*tags, seq=0, timestamp=None))

    def cpu(self) -> float:
        return sum(self.process.cpu_times()[:2])

    def rss(self) -> str:
        return f"{self.process.memory_info().rss / 2**20:.0f}"

    def burst(self, form: Callable[[int, float], Message], qos: int, count: int) -> str:
        """Readings per second of CPU. The process is held still until all are at the broker, so it runs flat out."""
        count //= 1 + 3 * qos
        wanted = self.taken() + count
        before = self.cpu()
        self.process.suspend()
        for reading in self.coming(BURST // self.measurements)[:count]:
            self.listener.publish(*form(*reading), qos)
        self.listener.connection.flush()
        self.process.resume()
        wait_for(lambda: time.sleep(0.2) or self.taken() >= wanted, "the burst to be read", 600)
        return f"{round(count / (self.cpu() - before), -2):,.0f}"

    def paced(self, per_second: int, seconds: int) -> tuple[str, str]:
        """Percent of a core, and MB written to disk a day."""
        readings = self.coming(seconds)
        cpu = self.cpu()
        written = self.process.io_counters().write_bytes
        started = time.monotonic()
        for second in range(seconds):
            for reading in readings[second * per_second : (second + 1) * per_second]:
                self.listener.publish(*self.bare(*reading), 0)
            time.sleep(max(0, started + second + 1 - time.monotonic()))
        megabytes = (self.process.io_counters().write_bytes - written) / 1e6
        return f"{100 * (self.cpu() - cpu) / seconds:.1f}%", f"{megabytes * 86400 / seconds:.0f}"


@contextmanager
def agent_under(live: Live, bundle: Path, measurements: int, *options: object) -> Iterator[Load]:
    def taken() -> int:
        """Any command has it send its status."""
        live.listener.messages.clear()
        live.listener.publish("kith/gw/command/ack", '{"alert": "all"}')
        return live.listener.wait("kith/gw/status", seconds=600)["counters"]["readings"]

    agent = live.agent(bundle, *options)
    yield Load(live, measurements, agent.process.pid, taken)
    agent.stop()
    live.agents.clear()


def ours(live: Live, bundle: Path, measurements: int) -> None:
    with agent_under(live, bundle, measurements) as load:
        idle, steady = (load.paced(rate, PACED_S)[0] for rate in (0, measurements + 1))
        rates = [" / ".join(load.burst(form, qos, BURST) for qos in (0, 1)) for form in (load.bare, load.json)]
        memory = load.rss()
    sources = {name: {"topic": _NODE.format("NDATA"), "field": name} for name in load.names}
    (config := live.folder / "sparkplug.toml").write_text(tomli_w.dumps({"sources": sources}))
    with agent_under(live, bundle, measurements, "--config", config) as load:
        load.announce()
        rates.append(" / ".join(load.burst(load.sparkplug, qos, BURST) for qos in (0, 1)))
    row(measurements, "Kithwatch", idle, steady, *rates, memory)


def disk(live: Live, kept: Path) -> None:
    """What the kernel counts as written for the agent at 11 readings a second: while its log grows, and ever after."""
    with agent_under(live, plant.trained(kept, WRITTEN_AT), WRITTEN_AT) as load:
        load.paced(WRITTEN_AT + 1, _YOUNG_S)
        row("MB a day, while the log grows", load.paced(WRITTEN_AT + 1, _FIRST_S)[1])
        (log,) = live.folder.rglob("recording.db-wal")
        while log.stat().st_size < _LOG_BYTES:
            load.burst(load.bare, 0, BURST)
        row("MB a day, once the log is reused", load.paced(WRITTEN_AT + 1, _LOG_CYCLE_S)[1])


def peer(live: Live, name: str, command: list[object], measurements: int) -> None:
    messages = live.listener.messages
    with subprocess.Popen(list(map(str, command))) as process:
        try:
            messages.clear()
            wait_for(lambda: live.listener.send("hello", 1) or time.sleep(0.5) or messages, f"{name} to answer")
            load = Load(live, measurements, process.pid, lambda: len(messages))
            idle, steady = (load.paced(rate, PACED_S)[0] for rate in (0, measurements + 1))
            forms = load.bare, load.json
            rates = [" / ".join(load.burst(form, qos, PEERS_BURST) for qos in (0, 1)) for form in forms]
            row(measurements, name, idle, steady, *rates, "", load.rss())
        finally:
            process.kill()


def heading() -> None:
    row("Sensors", "", "Idle", "At 1 Hz each", "Bare", "JSON", "Sparkplug", "MiB")


def measure(live: Live, kept: Path, measurements: int) -> None:
    bundle = plant.trained(kept, measurements)
    graph = live.folder / "activity.onnx"
    graph.write_bytes(Bundle.read(bundle).graphs["activity"].model)
    ours(live, bundle, measurements)
    script = [sys.executable, Path(__file__).with_name("peers") / "script.py", live.broker.port, graph]
    peer(live, "script", script, measurements)
    peer(live, "Node-RED", node_red.command(kept / "node-red", live.broker.port, graph), measurements)
