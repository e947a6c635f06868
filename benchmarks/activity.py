"""The tables of docs/methods/activity.md on training with labels, from the public CASAS homes."""

import time
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.homes import activity_bundle, both_f1, cell, load, run_tables, said_at, true_at
from benchmarks.timing import row
from edge_runtime.bundle.bundle import Bundle
from edge_runtime.data.history import History
from edge_runtime.data.readings import Readings
from edge_runtime.engine.engine import Engine
from edge_runtime.tasks.results import Output
from edge_runtime.times import MINUTE
from training.history.labels import Labels
from training.tasks.activity.baseline import by_forest
from training.tasks.activity.instants import LONGEST_SILENCE, silence_at

HOMES = ("home2", "milan", "kyoto7", "cairo", "kyoto8")
FOLDS = (1, 2, 3)
PAPER = {"method": "paper"}
LINEAR = PAPER | {"encoder": "linear"}


@dataclass(frozen=True)
class Fold:
    """One home in four equal blocks: trained on those before `number`, and tested on that one from a cold start."""

    folder: Path
    number: int = 3

    def blocks(self) -> tuple[History, History]:
        history, _ = load(self.folder)
        cut, end = (len(history.readings) * block // 4 for block in (self.number, self.number + 1))
        return History(history.sensors, history.readings[:cut]), History(history.sensors, history.readings[cut:end])

    def trained(self, labels: Labels | None = None, **settings: Any) -> Bundle:
        clock = self.folder.name == "home2"  # the other four have lost their times
        return activity_bundle(self.blocks()[0], labels or load(self.folder)[1], clock=clock, **settings)

    def f1(self, bundle: Bundle, dead_share: float = 0) -> tuple[float, float]:
        """Per event, heard or not."""
        test = self.blocks()[1]
        sensors = np.unique(test.readings.sensor)
        dead = np.random.default_rng(self.number).choice(sensors, int(dead_share * len(sensors)), replace=False)
        heard = History(test.sensors, test.readings[~np.isin(test.readings.sensor, dead)])
        return both_f1(true_at(load(self.folder)[1], test.readings.time), said_at(bundle, heard, test.readings.time))

    def forest_f1(self) -> tuple[float, float]:
        history, labels = load(self.folder)
        earlier, test = (block.readings.time for block in self.blocks())
        said = by_forest(
            history.readings, earlier, labels.at(earlier), test, "UTC" if self.folder.name == "home2" else None
        )
        return both_f1(labels.at(test), said)


@cache
def default(fold: Fold) -> Bundle:
    return fold.trained()


def homes(data: Path) -> None:
    for home in HOMES:
        folds = [Fold(data / home, number) for number in FOLDS]
        ours, with_dead = (cell(*(fold.f1(default(fold), share) for fold in folds)) for share in (0, 0.4))
        row(home, ours, cell(*(fold.forest_f1() for fold in folds)), with_dead)


def paper(data: Path) -> None:
    fold = Fold(data / "home2")
    variants = {encoder: PAPER | {"encoder": encoder} for encoder in ("bilstm", "lstm", "gru")}
    variants |= {f"linear, {graph}": LINEAR | {"graph": graph} for graph in ("none", "mean", "embedding", "attention")}
    for name, settings in variants.items():
        row(name, cell(fold.f1(fold.trained(**settings))))


def ablation(data: Path) -> None:
    fold = Fold(data / "home2")
    bundles = {
        "traces and our training": fold.trained(edges="learned", pooling="hierarchical", refit=False),
        "flat pooling, and edges by firing order": fold.trained(refit=False),
        "refit: the default": default(fold),
        "the default with no graph": fold.trained(graph="none"),
        "the default with no sensor dropout": fold.trained(sensor_dropout=0),
    }
    for name, bundle in bundles.items():
        row(
            name,
            cell(fold.f1(bundle)),
            cell(fold.f1(bundle, 0.4)),
            *(f"{_cost(bundle, size):.0f} µs" for size in (1, 300)),
        )


def ticks(data: Path) -> None:
    """Per minute: with ticks, and with each event's label left standing."""
    for number in FOLDS:
        fold = Fold(data / "home2", number)
        test = fold.blocks()[1]
        minutes = np.arange(test.start, test.end, MINUTE)
        minutes = minutes[silence_at(test.readings.time, minutes) <= LONGEST_SILENCE]
        truth = true_at(load(fold.folder)[1], minutes)
        bundle = default(fold)
        inputs = bundle.manifest.tasks["activity"].spec["inputs"]
        cells = []
        for tick in (0, inputs["tick"]):
            inputs["tick"] = tick
            cells.append(cell(both_f1(truth, said_at(bundle, test, minutes))))
        row(number, *reversed(cells))


def teaching(data: Path) -> None:
    """The model is trained with an activity called Other, and then taught its first spells in the test block."""
    fold = Fold(data / "home2")
    labels = load(fold.folder)[1]
    test = fold.blocks()[1]
    for new in ("Meal_Preparation", "Bathing", "Eating"):
        bundle = fold.trained(Labels.flattened((*span[:2], span[2].replace(new, "Other")) for span in labels.spans()))
        spells = [span for span in labels.spans() if span[2] == new and span[0] >= test.start][:5]
        later = test.readings.time[test.readings.time > spells[-1][1]]
        truth = true_at(labels, later)
        cells = []
        for count in (0, 1, 3, 5):
            said = said_at(bundle, test, later, spells[:count])
            own_f1 = 2 * np.sum((said == new) & (truth == new)) / (np.sum(said == new) + np.sum(truth == new))
            cells.append(f"{100 * own_f1:.0f} ({100 * np.mean((said == truth)[truth != new]):.0f})")
        row(new, *cells)


def _cost(bundle: Bundle, size: int) -> float:
    """Microseconds of CPU per event inside the task, in batches of this size."""
    sensors = len(bundle.manifest.sensors)
    engine = Engine(bundle)
    turn = np.arange(max(600, 20 * size))
    readings = Readings.of(bundle.manifest.trained_on[1] + 1000 * turn, turn % sensors, 1 - turn // sensors % 2)
    spent = []
    for start in range(0, len(turn), size):
        batch = engine.stream.feed(readings[start : start + size])
        began = time.thread_time()
        engine.tasks["activity"].on_readings(batch, Output())
        spent.append(time.thread_time() - began)
    return 1e6 * float(np.median(spent)) / size


if __name__ == "__main__":
    run_tables(__doc__, homes, paper, ablation, ticks, teaching)
