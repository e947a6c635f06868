"""Forecast errors on public data, by horizon, with noise and with outages; and the gateway's cost per step."""

import argparse
import tempfile
import time
import tracemalloc
from collections.abc import Iterable
from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray

from edge_runtime.bundle.bundle import Bundle
from edge_runtime.data.history import History
from edge_runtime.data.readings import Readings
from edge_runtime.data.sensors import Sensor
from edge_runtime.engine.engine import Engine
from edge_runtime.stream.holding import newest
from edge_runtime.tasks.forecast import Forecast
from edge_runtime.times import DAY, SECOND, micros, to_instant
from training.config.site import Site
from training.core.job import Job
from training.history.read import read_history
from training.tasks.forecast.examples import outages
from training.tasks.forecast.train import usual_networks
from training.tasks.pipeline import train_bundle

CASES = {"los_loop": ("speed", 12), "beijing": ("PM2.5", 12), "house": ("temperature", 18)}
METHODS: dict[str, dict] = {
    "plain ST-GAT": {"method": "st-gat", "fallback": False},
    "one network, no views": {"networks": 1, "days": 0, "weeks": 0},
    "one network, edge list": {"networks": 1, "edges": "edges.csv"},
    "one network": {"networks": 1},
    "default": {},
}
MISSING = (0.1, 0.2, 0.3, 0.4, 0.5)


def readings_of(instants: NDArray[np.int64], table: NDArray) -> Readings:
    row, sensor = np.indices(table.shape).reshape(2, -1)
    return Readings.of(instants[row], sensor, table.ravel())


def trained(history: History, step: float, settings: dict, folder: Path = Path()) -> Bundle:
    site = Site.from_table({"site": {"timezone": "UTC"}, "forecast": settings}, folder=folder)
    return train_bundle(Job(site, history, step), ["forecast"])


class Case:
    """Trained on the first 80%, and scored from every later step."""

    def __init__(self, folder: Path, quantity: str, horizon: int) -> None:
        site = Site.from_table({"site": {"timezone": "UTC"}})
        loaded = read_history([folder / "history.csv.gz"], site)
        self.history = loaded.history.for_sensors([s for s in loaded.history.sensors if s.quantity == quantity])
        steps = Job(site, self.history, loaded.step).steps
        self.folder, self.step, self.horizon = folder, loaded.step, horizon
        self.time, self.truth, self.cut = steps.time, steps.value, int(0.8 * len(steps))
        self.ahead = np.arange(self.cut, len(steps) - horizon)[:, None] + np.arange(1, horizon + 1)
        self.future = self.truth[self.ahead].transpose(0, 2, 1)

    def bundle(self, method: str, cache: Path) -> Bundle:
        path = cache / f"{self.folder.name} {method}.kith"
        if not path.exists():
            earlier, started = self.history.between(0, int(self.time[self.cut - 1])), time.process_time()
            path.write_bytes(
                trained(earlier, self.step, {"horizon": self.horizon, **METHODS[method]}, self.folder).to_bytes()
            )
            print(f"{path.stem}: trained in {time.process_time() - started:.0f} s of CPU")
        return Bundle.read(path)

    def trials(self) -> dict[str, NDArray]:
        """What the gateway gets to see. Errors are always measured against the clean readings."""
        rng, later = np.random.default_rng(1), (np.arange(len(self.time)) >= self.cut)[:, None]
        noise = rng.normal(size=self.truth.shape) * 0.1 * np.nanstd(self.truth[: self.cut], 0)
        holed = {f"{share:.0%}": later & outages(self.truth.shape, share, rng, 48) for share in MISSING}
        return {"clean": self.truth, "noise": self.truth + later * noise} | {
            name: np.where(hidden, np.nan, self.truth) for name, hidden in holed.items()
        }

    def baselines(self, seen: NDArray) -> dict[str, NDArray]:
        held = newest(seen, ~np.isnan(seen), np.nanmean(seen, 0))
        last = np.broadcast_to(held[self.cut : -self.horizon, :, None], self.future.shape)
        yesterday = held[self.ahead - DAY // micros(self.step)].transpose(0, 2, 1)
        return {"last value": last, "same time yesterday": yesterday}

    def replayed(self, bundle: Bundle, seen: NDArray) -> NDArray:
        """(3, steps, sensors, horizon); NaN where there was no forecast."""
        since, engine = int(self.time[self.cut]), Engine(bundle)
        column = {sensor.name: number for number, sensor in enumerate(self.history.sensors)}
        bands = np.full((3, len(self.time) - self.cut, *self.future.shape[1:]), np.nan, np.float32)
        for start in range(int(self.time.searchsorted(since - micros(bundle.lookback))), len(self.time), 200):
            readings = readings_of(self.time[start : start + 200], seen[start : start + 200])
            for result in engine.feed(readings, wanted_from=since).results:
                if isinstance(result, Forecast) and result.values:
                    row = (to_instant(result.time) - since) // micros(self.step)
                    tables = [list(table.values()) for table in (result.values, result.low, result.high)]
                    bands[:, row, [column[name] for name in result.values]] = tables
        return bands[:, : len(self.future)]


def accuracy(case: Case, methods: Iterable[str], cache: Path) -> None:
    bundles, trials = {method: case.bundle(method, cache) for method in methods}, case.trials()
    shown, rows = [1, case.horizon // 4, case.horizon // 2, case.horizon], {}
    for trial, seen in trials.items():
        answers, covered = case.baselines(seen), {}
        for method, bundle in bundles.items():
            middle, low, high = case.replayed(bundle, seen)
            answers[method] = np.where(np.isnan(middle), answers["last value"], middle)
            covered[method] = ((low <= case.future) & (case.future <= high))[~np.isnan(case.future)].mean()
        for method, answer in answers.items():
            error = np.abs(answer - case.future)
            by_step = [np.nanmean(error[..., ahead - 1]) for ahead in shown] if trial == "clean" else []
            rows.setdefault(method, []).extend(f"{mean:#.3g}" for mean in (*by_step, np.nanmean(error)))
        if "default" in covered:
            rows.setdefault("default's coverage", [""] * len(shown)).append(f"{covered['default']:.1%}")
    table([case.folder.name, *map(str, shown), "all", *list(trials)[1:]], [[name, *row] for name, row in rows.items()])


def cost(sensors: int, step: int, horizon: int) -> list[str]:
    """On a simulated site. Time runs from a step's readings to its result as JSON."""
    rng, rows = np.random.default_rng(0), min(30 * 86400 // step, 2_000_000 // sensors, 5000)
    instants, value = (np.arange(rows) + 10**6) * step * SECOND, rng.normal(size=(rows, sensors)).cumsum(0)
    site = tuple(Sensor(name=f"room_{number}/temperature", period=step, high=1e6) for number in range(sensors))
    settings = {"horizon": horizon, "steps": 1, "networks": usual_networks(sensors)}
    bundle = trained(History(site, readings_of(instants, value)), step, settings)
    tracemalloc.start()
    engine = Engine(bundle)
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    engine.feed(readings_of(instants[:-200], value[:-200]), wanted_from=int(instants[-1]))
    value[-100:, rng.random(sensors) < 0.3] = np.nan
    spent = []
    for row in range(rows - 200, rows):
        readings, started = readings_of(instants[row : row + 1], value[row : row + 1]), time.process_time()
        msgspec.json.encode(engine.feed(readings).results)
        spent.append(time.process_time() - started)
    times = (f"{1000 * np.median(part):.2f}" for part in (spent[:100], spent[100:]))
    return [f"{sensors:,}", f"{step} s", str(horizon), f"{bundle.lookback / 86400:.1f}", *times, f"{held / 2**20:.1f}"]


def table(header: list[str], rows: list[list[str]]) -> None:
    print(*(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows)), "", sep="\n", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=[*CASES, "cost"], help=f"any of {', '.join(CASES)}, cost")
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--method", action="append", choices=METHODS)
    parser.add_argument("--cache", type=Path, help="a folder that keeps trained bundles between runs")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for name in (part for part in args.parts if part != "cost"):
            methods = args.method or [each for each in METHODS if name == "los_loop" or "one" not in each]
            accuracy(Case(args.data / name, *CASES[name]), methods, args.cache or Path(scratch))
    if "cost" in args.parts:
        header = ["sensors", "step", "horizon", "days kept", "ms a step", "with 30% silent", "MiB of state"]
        table(header, [cost(*size) for size in ((10, 60, 60), (100, 1, 30), (207, 300, 12), (1000, 300, 12))])


if __name__ == "__main__":
    main()
