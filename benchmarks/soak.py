"""Whether the agent can be left alone: kills and broker restarts, a simulated year, and a flood.

Run it from the repository's root, with mosquitto installed: python -m benchmarks.soak [kills] [year] [flood]
"""

import argparse
import json
import random
import subprocess
import tempfile
import threading
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import psutil

from edge_runtime.sensors import Sensor
from edge_runtime.times import DAY, SECOND, iso
from tests.support.live import Live, wait_for
from tests.support.sites import SimulatedSite, recorded, recording_bundle, saved
from training.demo.home import simulate

FLUSH_S = 1


def kills(live: Live, rounds: int) -> None:
    """A counter runs at 200 readings a second, and a probe keeps going silent, while things are killed."""
    sensors = Sensor(name="count"), Sensor(name="blinker", period=0.1, max_age=0.3)
    bundle = saved(recording_bundle(*sensors), live.folder / "site.kith")
    listener, chance, stop = live.listen(), random.Random(0), threading.Event()

    def load() -> None:
        while not stop.wait(0.005):
            listener.publish("sensors/count", str(time.time()), 0)
            if time.time() % 1.6 < 0.8:
                listener.publish("sensors/blinker", "1", 0)

    threading.Thread(target=load, daemon=True).start()
    lives = []
    for _ in range(rounds):
        agent = live.agent(bundle, "--set", f"recording.flush={FLUSH_S}", wait=False)
        if chance.random() < 0.1:
            time.sleep(chance.uniform(0, 0.5))  # killed while it starts
        else:
            wait_for(lambda: "connected to the broker" in agent.log)  # noqa: B023
            if chance.random() < 0.2:
                live.broker.stop()
                time.sleep(chance.uniform(0, 1.5))
                live.broker.start()
                wait_for(lambda: agent.log.count("connected to") > 1 and listener.connection.connected)  # noqa: B023
            time.sleep(chance.uniform(2 * FLUSH_S, 3 * FLUSH_S))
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
    print(
        f"{rounds} kills: {len(set(logged) - heard)} of {len(set(logged))} opened alerts never heard; at most "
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
        disk = sum(path.stat().st_size for path in (live.folder / "gw").iterdir()) / 2**20
        print(f"month {month + 1}: RSS {process.memory_info().rss / 2**20:.1f} MiB, state {disk:.1f} MiB", flush=True)
    print("connections:", *{f"{each.raddr.ip}:{each.raddr.port}" for each in process.net_connections()})
    print("the broker:", live.broker.url)


def forecast_time(live: Live) -> str:
    newest = next((each for each in reversed(live.listener.messages) if each.topic.endswith("/forecast")), None)
    return json.loads(newest.payload)["time"] if newest else ""


def flood(live: Live) -> None:
    """mosquitto_pub sends as fast as it can, to a broker that queues 1,000 messages for a client, as by default."""
    live.new_broker("max_queued_messages 1000")
    site = SimulatedSite(live.folder)
    process = psutil.Process(live.agent(site.bundle("activity")).process.pid)
    before, count = process.memory_info().rss, 3_000_000
    sender = ["mosquitto_pub", "-p", str(live.broker.port), "-h", "127.0.0.1", "-t", "sensors/hall/door", "-l"]
    subprocess.run(sender, input=b"on\noff\n" * (count // 2), check=True, timeout=300)
    peak = process.memory_info().rss
    live.listener.publish("kith/gw/command/ack", '{"alert": "all"}')
    time.sleep(5)
    statuses = live.listener.heard("kith/gw/status")
    print(
        f"{count:,} sent, {statuses[-1]['counters']['readings']:,} read; "
        f"RSS {before / 2**20:.0f} to {peak / 2**20:.0f} "
        f"MiB; said so: {any('faster than' in str(each['problems']) for each in statuses)}; "
        f"problems afterwards: {statuses[-1]['problems']}"
    )


def main() -> None:
    trials = {trial.__name__: trial for trial in (kills, year, flood)}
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
