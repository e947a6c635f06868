"""The time and peak memory of every `kith` command, on the simulated plant."""

import os
import subprocess
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks import plant
from benchmarks.timing import Cost, row, timed
from edge_runtime.bundle.bundle import Bundle
from edge_runtime.data.history import History
from edge_runtime.storage.recording import Recording, RecordingSettings
from edge_runtime.times import SECOND
from tests.support.live import Live, wait_for
from training.demo import embedded_broker

_ON_FILES = "init", "convert", "train", "inspect", "evaluate", "replay", "fill"
_WITH_A_GATEWAY = "sign", "deploy", "rollback", "teach", "pull"


def heading() -> None:
    row("Sensors", "Steps", *_ON_FILES, *_WITH_A_GATEWAY)


def shown(cost: Cost) -> str:
    return f"{cost.wall_s:.1f} ({cost.peak_mib / 1024:.1f})"


def measure(live: Live, kept: Path, measurements: int, steps: int) -> None:
    folder = live.folder
    bundle = plant.bundle_path(kept, measurements, steps)
    earlier, later, labels = plant.written(folder, measurements, steps)
    holed = folder / "holed.csv"
    with earlier.open() as whole, holed.open("w") as part:  # a tenth is lost, and the header is not
        part.writelines(line for number, line in enumerate(whole) if number % 97 < 88)
    costs = [
        timed("init", earlier, "-o", folder / "site.toml"),
        timed("convert", earlier, "-o", folder / "converted.csv"),
        plant.train(earlier, labels, bundle),
        timed("inspect", bundle),
        timed("evaluate", bundle, later, "--labels", labels),
        timed("replay", bundle, later),
        timed("fill", holed, "-o", folder / "filled.csv"),
    ]
    site = _gateway(live, bundle, measurements, steps)
    (update := folder / "update.kith").write_bytes(_renamed(bundle))
    costs += [
        timed("sign", update, *site[:2], "-o", folder / "release"),
        timed("deploy", update, *site),
        timed("rollback", *site),
        timed("teach", "loose", "--sensor", "unit0/tag0", "--last", "10m", *site),
        timed("pull", *site, "-o", folder / "pulled.csv"),
    ]
    row(measurements, f"{steps:,}", *map(shown, costs))


def measure_the_rest(live: Live, kept: Path) -> None:
    """The commands whose work does not grow with the site."""
    bundle = plant.trained(kept, 10)
    folder = live.folder
    site = _gateway(live, bundle, 10, 1, "--set", "updates.approval=true")
    alert = live.listener.wait("kith/gw/alerts")["id"]
    (update := folder / "update.kith").write_bytes(_renamed(bundle))
    with subprocess.Popen(["kith", "deploy", update, *site], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL):
        live.listener.wait("kith/gw/status", lambda status: "waiting" in str(status["update"]))
        approving = timed("approve", *site)
    costs = {
        "--help": timed("--help"),
        "keys new": timed("keys", "new", "--keys", folder / "other"),
        "status": timed("status", *site[2:]),
        "alerts": timed("alerts", *site[2:]),
        "ack": timed("ack", alert, *site[2:]),
        "snooze": timed("snooze", alert, *site[2:]),
        "maintenance": timed("maintenance", "1h", *site),
        "approve": approving,
        "flash": timed("flash", bundle, *site[:3], "mqtt://broker.home.arpa", "--gateway", "pi", "-o", folder / "card"),
        "demo": timed("demo"),
    }
    port = embedded_broker.free_port()
    began = time.perf_counter()
    with subprocess.Popen(["kith", "console", *site, "--port", str(port)], stdout=subprocess.DEVNULL) as console:
        wait_for(lambda: embedded_broker.is_listening(port), "the console")
        listening = time.perf_counter() - began
        console.terminate()
    row(*costs, "console")
    row(*(f"{cost.wall_s:.2f}" for cost in costs.values()), f"{listening:.2f}")


def _gateway(live: Live, bundle: Path, measurements: int, steps: int, *options: str) -> list[str]:
    """Starts one that has recorded `steps` seconds, and gives the options that reach it."""
    os.environ["KITH_PASSPHRASE"] = "benchmark"
    keys = live.folder / "keys"
    state = live.folder / "gw"
    timed("keys", "new", "--keys", keys)
    state.mkdir()
    start = time.time_ns() // 1000 - steps * SECOND
    recent = History(plant.sensors(measurements), plant.readings(measurements, start, steps))
    readings = recent.for_sensors(sensors := Bundle.read(bundle).manifest.sensors).readings
    with closing(Recording(state, RecordingSettings())) as recording:
        for first in range(0, len(readings), 20_000):
            recording.append(sensors, readings[first : first + 20_000])
    live.agent(bundle, "--trust", keys / "trust.json", *options)
    return ["--keys", str(keys), "--broker", live.broker.url]


def _renamed(path: Path) -> bytes:
    """The same models in another file, which a gateway takes for an update."""
    bundle = Bundle.read(path)
    return replace(bundle, arrays=bundle.arrays | {"mark": np.zeros(1)}, file_digest="").to_bytes()
