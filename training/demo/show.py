"""Trains on the simulated home, then plays its last day to the real agent over a real broker."""

import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import click

from edge_runtime.data.history import History
from edge_runtime.errors import KithError
from edge_runtime.mqtt.broker import BrokerSettings
from edge_runtime.mqtt.connection import Connection
from edge_runtime.mqtt.topics import topic
from edge_runtime.storage.recording import Recording, RecordingSettings
from edge_runtime.tasks import GRAPH_TASKS
from edge_runtime.times import DAY, iso
from training.config.site import Site
from training.core.loading import load_job
from training.demo import embedded_broker
from training.demo.home import BASE_TOML, ROOMS, STEP, simulate
from training.demo.narrator import Narrator
from training.demo.scenes import SCENES, stage_scenes
from training.remote.playback import play
from training.tasks.pipeline import train_bundle
from training.terminal import note

GATEWAY = "demo"
TRAINING_DAYS = 14
_OPTIMISER_STEPS = 300
_PATIENCE_S = 120
_UNITS = {"bathroom/humidity": "%"} | {f"{room}/temperature": "°C" for room in ROOMS}
_CONFIG = BASE_TOML + "\n[activity]\nstickiness = 1\n"  # a trip to the kitchen is not told as cooking
_CONFIG += "".join(f'\n[sensors."{name}"]\nunit = "{unit}"\n' for name, unit in _UNITS.items())


@dataclass(frozen=True)
class Prepared:
    """All that the demo needs before its agent starts."""

    bundle: Path
    before: History
    """The days that the gateway is taken to have recorded already."""
    last_day: History


def prepare(folder: Path) -> Prepared:
    """Writes the home's files and its bundle into `folder`. The last day is yesterday."""
    midnight = (time.time_ns() // 1000 // DAY - 1) * DAY
    start = midnight - TRAINING_DAYS * DAY
    home = simulate(TRAINING_DAYS + 1, start=start)
    stage_scenes(home, midnight)
    (config := folder / "site.toml").write_text(_CONFIG, "utf-8")
    site = Site.load([config], [f"{task}.steps={_OPTIMISER_STEPS}" for task in GRAPH_TASKS])
    note(f"Training on {TRAINING_DAYS} days of a simulated home, with no labels.")
    job = load_job(site, [home.write_history(folder / "history.csv", start, midnight)], labels=None)
    bundle = train_bundle(job)
    (path := folder / "site.kith").write_bytes(bundle.to_bytes())
    last_day = home.write_history(folder / "last-day.csv", midnight, midnight + DAY)
    return Prepared(path, job.history, load_job(site, [last_day], None, bundle).history)


@contextmanager
def running_site(folder: Path, prepared: Prepared, *agent_options: object) -> Iterator[BrokerSettings]:
    """An embedded broker on loopback, and `kith-agent` on it, each a process of its own."""
    state = folder / "gateway"
    _record(prepared.before, state)
    port = embedded_broker.free_port()
    broker = BrokerSettings(url=f"mqtt://127.0.0.1:{port}")
    agent = [sys.executable, "-m", "edge_runtime.agent.cli", "run", prepared.bundle, "--broker", broker.url]
    agent += ["--gateway", GATEWAY, "--state", state, "--set", "clock=data", *agent_options]
    with ExitStack() as stack:
        stack.enter_context(_process(embedded_broker.command(port), folder / "broker.log"))
        _wait(lambda: embedded_broker.is_listening(port), "the embedded broker did not start")
        stack.enter_context(_process(agent, folder / "agent.log"))
        yield broker


def play_last_day(
    prepared: Prepared, broker: BrokerSettings, seconds: float, on_start: Callable[[], object] = lambda: None
) -> None:
    narrator = Narrator()
    day = prepared.last_day
    midnight = day.start // DAY * DAY
    with Connection(broker, narrator.hear) as connection:
        connection.subscribe(topic(GATEWAY, "+"))
        connection.subscribe(topic(GATEWAY, "alerts", "+"))
        _wait(lambda: narrator.online, "the agent did not start")
        on_start()
        click.echo(f"\nkith-agent is running on {broker.url}. One simulated day takes {seconds:g} s:\n")
        for scene in SCENES:
            narrator.say(iso(scene.start(midnight)), "meanwhile", scene.caption, "cyan")
        for start, stop in pairwise([midnight, *(scene.start(midnight) for scene in SCENES), day.end + 1]):
            play(day.between(start, stop - 1), connection, DAY / 1e6 / seconds)
            heard_up_to = iso(stop - 3 * STEP)  # so that a fast day does not run far ahead of the agent
            _wait(lambda: narrator.newest_step >= heard_up_to, "the agent stopped answering")  # noqa: B023
        narrator.finish()


def _record(history: History, state: Path) -> None:
    state.mkdir()
    recording = Recording(state, RecordingSettings())
    for start in range(history.start, history.end + 1, DAY):
        recording.append(history.sensors, history.between(start, start + DAY - 1).readings)
    recording.close()


@contextmanager
def _process(command: Sequence[object], log: Path) -> Iterator[None]:
    with log.open("w") as file, subprocess.Popen(list(map(str, command)), stdout=file, stderr=file) as process:
        try:
            yield
        except KithError:
            if process.poll() is not None:
                note(log.read_text())
            raise
        finally:
            process.terminate()
            process.wait()  # after an interrupt Popen does not, and the folder would be removed under it


def _wait(done: Callable[[], bool], otherwise: str) -> None:
    deadline = time.monotonic() + _PATIENCE_S
    while not done():
        if time.monotonic() > deadline:
            raise KithError(otherwise)
        time.sleep(0.02)
