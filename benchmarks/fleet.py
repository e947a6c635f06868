"""Eight sites on a Dask cluster that loses a worker, a canary rollout to 50 agents, and one gateway's traffic.

From the repository's root, with mosquitto installed: python -m benchmarks.fleet dask|rollout|traffic FOLDER [COUNT]
Every site is the demo's simulated home, with all five tasks trained briefly. FOLDER keeps its bundle for the next run.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import closing
from pathlib import Path

import psutil

from benchmarks.timing import timed
from edge_runtime.bundle.bundle import Bundle
from edge_runtime.tasks import GRAPH_TASKS
from edge_runtime.times import DAY, HOUR, iso
from tests.support.dask_cluster import DaskCluster
from tests.support.live import Live, wait_for
from tests.support.sites import SimulatedSite, recording_bundle, saved
from training.demo.home import FIRST_MONDAY, SITE_TOML, simulate

CANARIES = 2
TRIAL_S = 10
PATIENCE_S = 3600


def dask(live: Live, _kept: Path, count: int = 8) -> None:
    words = ["--no-report", "-o", f"{live.folder}/bundles/", *(f"--set={task}.steps=60" for task in GRAPH_TASKS)]
    for seed in range(count):
        (folder := live.folder / f"home{seed}").mkdir()
        home = simulate(days=5, seed=seed)
        home.write_history(folder / "history.csv", FIRST_MONDAY, FIRST_MONDAY + 5 * DAY)
        home.write_labels(folder / "labels.csv")
        (folder / "site.toml").write_text(f'{SITE_TOML}\n[history]\nfiles = ["history.csv"]\nlabels = "labels.csv"\n')
        words += ["--config", str(folder / "site.toml")]
    with closing(DaskCluster(live.folder, workers=2)) as cluster:
        words = ["train", *words, "--scheduler", cluster.address]
        began = time.perf_counter()
        with subprocess.Popen(["kith", *words], stdout=subprocess.PIPE, text=True) as training:
            for done, line in enumerate(training.stdout or (), 1):
                print(f"{time.perf_counter() - began:6.1f} s  {line}", end="", flush=True)
                if done == count // 2 - 1:
                    cluster.kill_a_busy_worker()
                    print("          killed a worker in the middle of a site")
        tasks = [len(Bundle.read(path).manifest.tasks) for path in live.folder.glob("bundles/*.kith")]
        if training.returncode or tasks != [len(GRAPH_TASKS)] * count:
            raise SystemExit(f"exit status {training.returncode}; tasks in each bundle: {tasks}")
        print(f"{count} bundles of {len(GRAPH_TASKS)} tasks; load average {os.getloadavg()[0]:.0f}")
        print("a rerun with nothing changed: {:.1f} s, {:.1f} s of CPU".format(*timed(*words)))


def rollout(live: Live, kept: Path, count: int = 50) -> None:
    path = SimulatedSite(kept).bundle()
    keys = live.folder / "keys"
    bundle = Bundle.read(path)
    names = [f"gw{number:02}" for number in range(count)]
    first = saved(recording_bundle(*bundle.manifest.sensors, step=bundle.manifest.step), live.folder / "first.kith")
    timed("keys", "new", "--keys", keys)
    listener = live.listen()
    options = "--trust", keys / "trust.json", "--set", f"updates.trial={TRIAL_S}"
    agents = [psutil.Process(live.agent(first, *options, gateway=name, wait=False).process.pid) for name in names]
    wait_for(lambda: time.sleep(1) or len(listener.heard("kith/+/availability")) >= count, "the agents", PATIENCE_S)
    (broker,) = (each for each in psutil.Process().children() if each.name() == "mosquitto")

    def spent() -> list[float]:
        return [sum(sum(each.cpu_times()[:4]) for each in some) for some in (agents, [broker])]

    before = spent()
    began = time.time()
    load = os.getloadavg()[0]
    canaries = [word for name in names[:CANARIES] for word in ("--canary", name)]
    wall, cpu, _ = timed("deploy", path, "--keys", keys, "--broker", live.broker.url, "--timeout", "1h", *canaries)
    of_agents, of_broker = (after - earlier for after, earlier in zip(spent(), before, strict=True))

    def live_after() -> dict[str, float]:
        statuses = [each for each in listener.messages[::-1] if each.topic.endswith("/status")]
        return {
            m.topic: m.time / 1e6 - began for m in statuses if f'"bundle":"{bundle.digest}","p'.encode() in m.payload
        }

    wait_for(lambda: len(live_after()) == count, "every status to name the bundle")
    moments = [moment for _, moment in sorted(live_after().items())]
    print(f"{count} agents, a bundle of {path.stat().st_size / 1e3:.0f} kB; load average before: {load:.0f}")
    print(f"canaries live after {max(moments[:CANARIES]):.0f} s, the next after {min(moments[CANARIES:]):.0f} s")
    print(
        f"all after {wall:.0f} s; CPU: kith {cpu:.1f} s, broker {of_broker:.2f} s, an agent {of_agents / count:.1f} s"
    )


def traffic(live: Live, kept: Path) -> None:
    home = SimulatedSite(kept)
    sizes = defaultdict(list)
    listener = live.listen()
    listener.connection.subscribe("homeassistant/#")
    live.agent(home.bundle(), "--set", "clock=data")
    history = home.simulated.write_history(live.folder / "day.csv", home.split, home.split + DAY + HOUR)
    timed("replay", home.bundle(), history, "--to", live.broker.url)
    listener.wait("kith/gw/forecast", lambda result: result["time"] >= iso(home.split + DAY))
    for message in listener.messages:
        sizes[message.topic.split("/")[2 * message.topic.startswith("kith/")]].append(len(message.payload))
    manifest = Bundle.read(home.bundle()).manifest
    readings = len(history.read_text().splitlines()) - 1
    print(f"25 hours of {len(manifest.sensors)} sensors at a step of {manifest.step:.0f} s: {readings:,} readings")
    for kind, each in sizes.items():
        print(f"{kind:14}{len(each):6} messages of {sum(each) / len(each):6.0f} bytes")
    newcomer = live.listen()
    newcomer.connection.subscribe("homeassistant/#")
    time.sleep(3)
    retained = [len(each.topic) + len(each.payload) for each in newcomer.messages if each.retained]
    print(f"retained: {len(retained)} topics, {sum(retained):,} bytes")


if __name__ == "__main__":
    os.environ["KITH_PASSPHRASE"] = "benchmark"
    (keep := Path(sys.argv[2])).mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch, closing(Live(Path(scratch))) as parts:
        {"dask": dask, "rollout": rollout, "traffic": traffic}[sys.argv[1]](parts, keep, *map(int, sys.argv[3:]))
