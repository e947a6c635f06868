"""The tables of docs/methods/faults.md: python -m benchmarks.faults DATA [TABLE]..."""

import argparse
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.random import Generator
from numpy.typing import NDArray

from edge_runtime.bundle.bundle import Bundle
from edge_runtime.data.history import History
from edge_runtime.data.readings import Readings
from edge_runtime.data.sensors import Sensor
from edge_runtime.engine.engine import Engine
from edge_runtime.tasks.faults.embedding import embed_example
from edge_runtime.tasks.faults.kinds import squared_distances
from edge_runtime.tasks.faults.spec import DESCRIBED, WINDOW, Spec
from edge_runtime.teaching.examples import Example
from edge_runtime.teaching.prototypes import Prototypes
from edge_runtime.times import micros
from training.config.site import Site
from training.core.job import Job
from training.core.replay import results_of
from training.tasks.faults.evaluate import label_grid
from training.tasks.pipeline import train_bundle

SITES = {"intel_lab": (30, 0.05, 0.3), "house": (600, 0.3, 1.0)}
"""Seconds per step, and the least and greatest fault in standard deviations of the sensor."""
KINDS = ("normal", "bias", "drift", "spike", "noise", "hum")
VARIANTS: dict[str, dict[str, Any]] = {
    "paper": {"steps": 1000, "neighbours": False, "made_up_kinds": False, "shipped_weight": 0},
    "+ neighbours": {"steps": 1000, "made_up_kinds": False, "shipped_weight": 0},
    "+ made-up kinds, shipped prototypes": {"steps": 1000},
    "default": {},
}
_FIRST_STEP = 1_000_000


@dataclass(frozen=True)
class Table:
    """Sensors that all report once a step."""

    names: list[str]
    value: NDArray
    step: float
    first: int = _FIRST_STEP

    @property
    def time(self) -> NDArray:
        return (self.first + np.arange(len(self.value))) * micros(self.step)

    def rows(self, start: int, stop: int | None = None) -> "Table":
        return Table(self.names, self.value[start:stop].copy(), self.step, self.first + start)

    def history(self) -> History:
        sensors = tuple(Sensor(name=name, period=self.step, max_age=3 * self.step) for name in self.names)
        row, column = np.indices(self.value.shape).reshape(2, -1)
        return History(sensors, Readings.of(self.time[row], column, self.value.ravel()))

    def train(self, **settings: Any) -> Bundle:
        return train_bundle(Job(Site.from_table({"faults": settings}), self.history(), self.step), ["faults"])

    def example(self, label: str, column: int, last: int, lead: int = 2 * WINDOW) -> Example:
        start, end = self.time[[last - DESCRIBED + 1, last]].tolist()
        context = self.rows(max(0, last - lead), last + 1).history()
        return Example(f"{column} {last}", "faults", label, start, end, self.names[column], context)

    def labels(self, bundle: Bundle, examples: list[Example] | None = None) -> NDArray:
        return label_grid(results_of(bundle, self.history(), examples or ()), self.names, self.time)


@cache
def halves(data: Path, site: str) -> tuple[Table, Table]:
    frame = pl.read_csv(data / site / "history.csv.gz", infer_schema_length=None).select(pl.col("^.*temperature$"))
    table = Table(frame.columns, frame.to_numpy().astype(float), SITES[site][0])
    return table.rows(0, len(frame) // 2), table.rows(len(frame) // 2)


@cache
def trained(data: Path, site: str, variant: str) -> tuple[Bundle, float]:
    started = time.process_time()
    return halves(data, site)[0].train(**VARIANTS[variant]), time.process_time() - started


def fault(kind: str, site: str, rng: Generator) -> NDArray:
    """DESCRIBED steps, in standard deviations. `hum` has no shipped prototype."""
    steps = np.arange(1, DESCRIBED + 1)
    shape = {
        "normal": 0 * steps,
        "bias": steps**0,
        "drift": steps / 32,
        "spike": 2 * (rng.permutation(DESCRIBED // 2) < 2)[steps // 2 - 1] * (steps % 2),
        "noise": rng.standard_normal(DESCRIBED) / 2,
        "hum": 0.7 * np.sin(2 * np.pi * (steps / 8 + rng.random())),
    }[kind]
    return shape * rng.uniform(*SITES[site][1:]) * rng.choice([-1, 1])


def ablation(data: Path) -> Iterator[str]:
    """A fault every 120 steps of the second half. The first three of each kind are taught, and the rest are asked."""
    for variant in VARIANTS:
        for site in SITES:
            (earlier, later) = halves(data, site)
            (bundle, seconds) = trained(data, site, variant)
            rng = np.random.default_rng(0)
            right = []
            flagged = []
            for _ in range(3):
                spoiled = later.rows(0)
                healthy = np.ones(later.value.shape, bool)
                faults = []
                for number, last in enumerate(range(2 * WINDOW, len(later.value), 120)):
                    kind = KINDS[number % len(KINDS)]
                    column = int(rng.integers(len(later.names)))
                    added = fault(kind, site, rng) * earlier.value[:, column].std()
                    spoiled.value[last - DESCRIBED + 1 : last + 1, column] += added
                    healthy[last - DESCRIBED + 1 : last + WINDOW + 1, column] &= kind == "normal"
                    faults.append((kind, column, last))
                taught = 3 * len(KINDS)
                labels = spoiled.labels(bundle, [spoiled.example(*each) for each in faults[:taught]])
                right += [(labels[last, column] == kind, kind == "hum") for kind, column, last in faults[taught:]]
                since = faults[taught - 1][2]
                flagged.append((labels != "normal")[since:][healthy[since:]].mean())
            hit, is_hum = np.array(right).T
            yield (
                f"{variant} | {site} | {hit.mean():.1%} of {len(hit)} right | hum {hit[is_hum].mean():.1%} | "
                f"{np.mean(flagged):.2%} false flags | trained in {seconds:.0f} s"
            )


def episodes(data: Path) -> Iterator[str]:
    """Prototypes from the examples alone. Each repeat draws new examples, and asks 100 other windows of each kind."""
    for variant in ("paper", "default"):
        for site in SITES:
            pool = _embedded(data, site, variant)
            rng = np.random.default_rng(0)
            scores: dict[str, list[float]] = {}
            for _ in range(100):
                drawn = rng.permuted(np.tile(np.arange(pool.shape[1]), (len(pool), 1)), axis=1)
                prototypes = Prototypes()
                windows = np.take_along_axis(pool, drawn[..., None], 1)
                centres = {"plain 10-shot": windows[:, 20:30].mean(1)}
                for n in range(20):
                    for kind, window in enumerate(windows[:, n]):
                        example = Example(
                            f"{kind} {n}", "faults", str(kind), n, n, str(kind), History((), Readings.joined([]))
                        )
                        prototypes.add(example, [n], [window])
                    centres[str(n + 1)] = np.array(list(prototypes.means().values()))
                for name, each in centres.items():
                    nearest = squared_distances(windows[:, 30:130], each).argmin(-1)
                    scores.setdefault(name, []).append(100 * (nearest == np.arange(len(pool))[:, None]).mean())
            for name, each in scores.items():
                yield f"{variant} | {site} | {name} | {np.mean(each):.1f} ± {1.984 * np.std(each, ddof=1) / 10:.1f}"


def _embedded(data: Path, site: str, variant: str) -> NDArray:
    """(the paper's five kinds, 400 windows of the second half, dimensions)"""
    earlier, later = halves(data, site)
    bundle, _ = trained(data, site, variant)
    rng = np.random.default_rng(1)
    spread = earlier.value.std(0)

    def one(kind: str) -> NDArray:
        start = int(rng.integers(len(later.value) - WINDOW - 1))
        column = int(rng.integers(len(spread)))
        piece = later.rows(start, start + WINDOW + 1)
        piece.value[-DESCRIBED:, column] += fault(kind, site, rng) * spread[column]
        return embed_example(bundle, bundle.spec("faults", Spec), piece.example(kind, column, WINDOW))[1][-1]

    return np.array([[one(kind) for _ in range(400)] for kind in KINDS[:5]])


def lasting(data: Path) -> Iterator[str]:
    """A bias of 500 steps every 600, untaught."""
    for site in SITES:
        earlier, later = halves(data, site)
        for size in (1, 2):
            found = []
            for shift in (0, 300):
                spoiled = later.rows(0)
                starts = range(200 + shift, len(later.value) - 600, 600)
                biased = [(start, (n + shift // 100) % len(later.names)) for n, start in enumerate(starts)]
                for n, (start, column) in enumerate(biased):
                    spoiled.value[start : start + 500, column] += (-1) ** n * size * earlier.value[:, column].std()
                labels = spoiled.labels(trained(data, site, "default")[0])
                found += [labels[start + np.array([47, 199, 499, 572]), column] == "bias" for start, column in biased]
            shares = " | ".join(f"{share:.0%}" for share in np.mean(found, axis=0))
            yield f"{site} | {size} sd | {len(found)} biases; reported at 48, 200, 500 steps and 72 after: {shares}"


def river(data: Path) -> Iterator[str]:
    """Each half's raw readings are replayed, untaught, under a bundle trained on the other's corrected ones."""
    names = ["temp", "cond", "ph", "do", "turb", "stage"]
    frame = pl.read_csv(
        data / "logan_river_original/BlackSmithFork2019.csv", null_values="NULL", infer_schema_length=None
    )
    raw, corrected, flags = (
        frame.select(n + end for n in names).to_numpy().astype(float) for end in ("", "_cor", "_qual")
    )
    raw[raw == -9999] = np.nan
    corrected[corrected == -9999] = np.nan
    folds = [slice(None, len(raw) // 2), slice(len(raw) // 2, None)]
    parts = [Table(names, raw[a], 900).labels(Table(names, corrected[b], 900).train()) for a, b in (folds, folds[::-1])]
    called = np.concatenate(parts) != "normal"
    marked = ~np.isnan(flags)
    for column, name in enumerate(names):
        stretches = np.flatnonzero(np.diff(marked[:, column], prepend=False, append=False)).reshape(-1, 2)
        healthy = ~np.isnan(raw[:, column])
        for start, stop in stretches:
            healthy[start : stop + WINDOW] = False
        found = sum(called[start : stop + 8, column].any() for start, stop in stretches)
        silent = sum(np.isnan(raw[start:stop, column]).all() for start, stop in stretches)
        false = called[healthy, column]
        yield (
            f"{name} | {found} of {len(stretches)} found, {silent} with no readings | "
            f"{false.mean():.2%} of {len(false)} unflagged steps called a fault"
        )


def speed(_: Path) -> Iterator[str]:
    """Simulated sensors. The cost does not depend on how long the encoder was trained."""
    for count in (10, 100, 1000):
        rng = np.random.default_rng(0)
        value = rng.normal(size=(1300, 5)).cumsum(0) @ rng.normal(size=(5, count)) + rng.normal(size=(1300, count))
        table = Table([f"s{n}" for n in range(count)], value, 60)
        engine = Engine(table.rows(0, 1000).train(steps=100))
        readings = table.rows(1000).history().readings
        example = table.example("hum", 0, 900, lead=8 * WINDOW + DESCRIBED)
        started = time.process_time()
        for start in range(0, len(readings), count):
            engine.feed(readings[start : start + count])
        stepped = time.process_time()
        engine.teach(example)
        per_step = 1000 * (stepped - started) / 300
        learning = 1000 * (time.process_time() - stepped)
        yield f"{count} sensors | {per_step:.2f} ms a step | {learning:.0f} ms to learn"


TABLES = {table.__name__: table for table in (ablation, episodes, lasting, river, speed)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of the sets in docs/data.md")
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=f"out of {', '.join(TABLES)}; default: all")
    options = parser.parse_args()
    for chosen in options.tables or TABLES:
        print(f"\n{chosen}", flush=True)
        for line in TABLES[chosen](options.data):
            print(line, flush=True)
