"""Whether the agent can be left alone: kills and broker restarts, a simulated year, a flood, and what it talks to.

Run it from the repository's root, with mosquitto installed: python -m benchmarks.soak [kills] [year] [flood] [trace]
"""

import argparse
import json
import os
import random
import re
import signal
import subprocess
import tempfile
import threading
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np
import psutil

from benchmarks.timing import timed
from edge_runtime.bundle.bundle import Bundle
from edge_runtime.data.sensors import Sensor
from edge_runtime.storage.example_shelf import Shelf
from edge_runtime.times import DAY, SECOND, iso
from tests.support.live import KITH_AGENT, Live, flooding, wait_for
from tests.support.sites import SimulatedSite, recorded, saved
from training.demo.home import simulate

FLUSH_S = 1
FLOOD_S = 40


def kills(live: Live, rounds: int) -> None:
    """A counter runs at 200 readings a second, a probe keeps going silent, and activities are taught."""
    trained = Bundle.read(SimulatedSite(live.folder).bundle("activity"))
    sensors = Sensor(name="count"), Sensor(name="blinker", period=0.1, max_age=0.3), *trained.manifest.sensors
    manifest = msgspec.structs.replace(trained.manifest, sensors=sensors)
    bundle = saved(replace(trained, manifest=manifest), live.folder / "site.kith")
    options = "--set", f"recording.flush={FLUSH_S}", "--set", 'open_commands=["teach"]'
    listener = live.listen()
    chance = random.Random(0)
    stop = threading.Event()

    def load() -> None:
        while not stop.wait(0.005):
            listener.publish("sensors/count", str(time.time()), 0)
            if time.time() % 1.6 < 0.8:
                listener.publish("sensors/blinker", "1", 0)
                listener.publish("sensors/hall/door", str(int(time.time()) % 2), 0)

    threading.Thread(target=load, daemon=True).start()
    lives = []
    for _ in range(rounds):
        agent = live.agent(bundle, *options, wait=False)
        if chance.random() < 0.1:
            time.sleep(chance.uniform(0, 0.5))  # killed while it starts
        else:
            wait_for(lambda: "connected to the broker" in agent.log)  # noqa: B023
            if chance.random() < 0.2:
                live.broker.stop()
                time.sleep(chance.uniform(0, 1.5))
                # A broker keeps nothing for a listener that is away, and that loss would not be the agent's.
                agent.process.send_signal(signal.SIGSTOP)
                live.broker.start()
                wait_for(lambda: listener.connection.connected)
                time.sleep(0.2)
                agent.process.send_signal(signal.SIGCONT)
                wait_for(lambda: agent.log.count("connected to") > 1)  # noqa: B023
            time.sleep(chance.uniform(2 * FLUSH_S, 3 * FLUSH_S))
            listener.publish("kith/gw/command/teach", '{"label": "knocking", "seconds": 2}', 0)
            time.sleep(chance.uniform(0, 0.2))  # killed before, while or after it learns
            lives.append(time.time())
        agent.kill()
    stop.set()
    readings = recorded(live)
    sent = np.sort(readings.value[readings.sensor == 0])
    lost = [killed - sent[sent.searchsorted(killed) - 1] for killed in lives]
    last = live.agent(bundle)
    wait_for(lambda: listener.heard("kith/gw/status")[-1]["alerts_waiting"] == 0)
    last.stop()
    logged = [line.split()[2] for agent in live.agents for line in agent.log.splitlines() if " open: " in line]
    heard = {alert["id"] for alert in listener.heard("kith/gw/alerts")}
    damaged = list((live.folder / "gw").glob("*damaged*"))
    taught = {reply["result"]["id"] for reply in listener.heard("kith/gw/reply/teach") if reply["ok"]}
    with closing(Shelf(live.folder / "gw")) as shelf:
        forgotten = taught - {lesson.id for lesson in shelf.lessons()}
    print(
        f"{len(forgotten)} of {len(taught)} confirmed examples lost in "
        f"{rounds} kills; {len(set(logged) - heard)} of {len(set(logged))} opened alerts never heard; at most "
        f"{max(lost):.2f} s of recording lost with flush = {FLUSH_S} s; {len(damaged)} damaged files"
    )


def year(live: Live) -> None:
    """The demo's home with all five tasks, sent through a broker a month at a time."""
    site = SimulatedSite(live.folder)
    process = psutil.Process(live.agent(site.bundle(), "--set", "clock=data").process.pid)
    for month in range(12):
        start = site.split + 30 * month * DAY
        for instant, name, value in simulate(30, month, start).rows(start, start + 30 * DAY):
            live.listener.publish(f"sensors/{name}", json.dumps({"value": value, "time": iso(instant)}), 0)
        end = iso(start + 30 * DAY - 3600 * SECOND)
        wait_for(lambda: live.listener.messages and forecast_time(live) >= end, seconds=600)  # noqa: B023
        live.listener.messages.clear()
        sizes = [f"{path.name} {path.stat().st_size / 2**20:.1f}" for path in sorted(live.folder.glob("gw/*.db*"))]
        print(f"month {month + 1}, MiB: RSS {process.memory_info().rss / 2**20:.1f}", *sizes, sep=", ", flush=True)


def trace(live: Live) -> None:
    """Every address that the agent and its children connect to, send to or bind, through an update. Needs strace."""
    site = SimulatedSite(live.folder)
    log = live.folder / "trace"
    keys = live.folder / "keys"
    os.environ["KITH_PASSPHRASE"] = "benchmark"
    url = live.new_broker().url
    timed("keys", "new", "--keys", keys)
    agent = [*KITH_AGENT, "run", site.bundle("activity"), "--broker", url, "--gateway", "gw"]
    agent += ["--state", live.folder / "gw", "--trust", keys / "trust.json"]
    with subprocess.Popen(["strace", "-f", "-e", "trace=connect,bind,sendto,sendmsg", "-o", log, *agent]) as traced:
        live.listen().wait("kith/gw/availability")
        timed("deploy", site.bundle(), "--keys", keys, "--broker", url)
        time.sleep(60)
        psutil.Process(traced.pid).children()[0].terminate()
    print(f"the broker: {url}; traced:", *set(re.findall(r"(\w+)\(.*?(\{sa_family.*?\})", log.read_text())))


def forecast_time(live: Live) -> str:
    newest = next((each for each in reversed(live.listener.messages) if each.topic.endswith("/forecast")), None)
    return json.loads(newest.payload)["time"] if newest else ""


def flood(live: Live) -> None:
    """Ready-made packets, as fast as the broker takes them. It queues 1,000 for a client, as by default."""
    live.new_broker("max_queued_messages 1000")
    process = psutil.Process(live.agent(SimulatedSite(live.folder).bundle()).process.pid)
    memory = [process.memory_info().rss / 2**20]
    sent = 0
    until = time.monotonic() + FLOOD_S
    with flooding(live.broker, "sensors/hall/door") as send:
        while time.monotonic() < until:
            sent += send()
            memory.append(process.memory_info().rss / 2**20)
    told = {problem for status in live.listener.heard("kith/gw/status") for problem in status["problems"]}
    wait_for(lambda: not live.listener.heard("kith/gw/status")[-1]["problems"], "it to recover")
    counters = live.listener.heard("kith/gw/status")[-1]["counters"]
    half = len(memory) // 2
    print(
        f"{sent:,} sent in {FLOOD_S} s, {counters['readings']:,} read, {counters['seconds_behind']} s behind; "
        f"RSS {memory[0]:.0f} MiB, at most {max(memory[:half]):.0f} in the first half and {max(memory[half:]):.0f} "
        f"in the second; no problem {time.monotonic() - until:.0f} s after it; it said: {told}"
    )


def main() -> None:
    trials = {trial.__name__: trial for trial in (kills, year, flood, trace)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trials", nargs="*", default=list(trials))
    parser.add_argument("--kills", type=int, default=200)
    arguments = parser.parse_args()
    for name in arguments.trials:
        with tempfile.TemporaryDirectory() as scratch, closing(Live(Path(scratch))) as live:
            trials[name](live, *[arguments.kills] * (name == "kills"))
            for agent in live.agents:
                agent.kill()
            live.agents.clear()  # their logs are not wanted


if __name__ == "__main__":
    main()
