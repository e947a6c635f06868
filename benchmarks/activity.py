"""The tables of docs/activity.md, from the public CASAS homes. Each figure comes from an exported bundle, replayed."""

import argparse
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from benchmarks.timing import row
from edge_runtime.bundle.bundle import Bundle
from edge_runtime.data.history import History
from edge_runtime.data.readings import Readings
from edge_runtime.engine.engine import Engine
from edge_runtime.settings import plain
from edge_runtime.tasks.activity.explain import Explainer
from edge_runtime.tasks.activity.spec import NAME, Spec
from edge_runtime.tasks.activity.traces import Moments
from edge_runtime.tasks.results import Output
from edge_runtime.teaching.examples import Example
from edge_runtime.times import DAY, to_instant
from training.config.site import Site
from training.core.fit import seed_everything
from training.core.job import Job
from training.core.loading import load_job
from training.core.replay import results_of
from training.history.labels import Labels
from training.scoring.evaluation import evaluate
from training.tasks.activity.evaluate import f1
from training.tasks.activity.examples import moments_at
from training.tasks.activity.pool import as_features
from training.tasks.activity.train import Trainer

HOMES = ("home2", "milan", "kyoto7", "cairo", "kyoto8")
PAPER = {"method": "paper"}
LINEAR = PAPER | {"encoder": "linear"}


@dataclass(frozen=True)
class Trial:
    """One home, trained on the blocks before `fold` and tested on that block, from a cold start."""

    trainer: Trainer
    bundle: Bundle
    test: History
    labels: Labels

    def f1(self, heard: History | None = None) -> str:
        said, truth = self.said(heard), self.truth()
        codes = np.unique([said, truth], return_inverse=True)[1].reshape(2, -1)
        return "{} / {}".format(*f1(codes[1], codes[0]))

    def said(self, heard: History | None = None, examples: tuple[Example, ...] = ()) -> NDArray:
        """The label in force at each test event, heard or not."""
        results = results_of(self.bundle, heard or self.test, examples)
        times = np.array([to_instant(result.time) for result in results])
        return np.array(["", *(result.label for result in results)])[
            times.searchsorted(self.test.readings.time, "right")
        ]

    def truth(self) -> NDArray:
        return np.array([*self.labels.names, ""])[self.labels.at(self.test.readings.time)]

    def moments(self, instants: NDArray) -> Iterator[Moments]:
        source = self.trainer.source
        return moments_at(self.test.for_sensors(source.history.sensors), source.inputs, "UTC", instants)


class Tables:
    def __init__(self, data: Path, home: str, fold: int, steps: int | None) -> None:
        self.home, self.fold, self.steps = home, fold, steps
        self.job = load_job(self._site({}), [data / home / "events.csv.gz"], data / home / "labels.csv")
        self.default = cache(self.trial)

    def trial(
        self, settings: dict[str, Any] | None = None, labels: Labels | None = None, scored: bool = False
    ) -> Trial:
        sensors, readings = self.job.history.sensors, self.job.history.readings
        cut, end = (len(readings) * block // 4 for block in (self.fold, self.fold + 1))
        job = Job(
            self._site(settings or {}), History(sensors, readings[:cut]), self.job.step, labels or self.job.labels
        )
        seed_everything(0)
        trainer = Trainer(job)
        return Trial(
            trainer, job.bundle({NAME: trainer.run(scored)}), History(sensors, readings[cut:end]), self.job.labels
        )

    def _site(self, settings: dict[str, Any]) -> Site:
        clock = self.home == "home2"  # the other four have lost their times
        return Site.from_table({"site": {"timezone": "UTC"}, NAME: {"clock": clock, "steps": self.steps} | settings})

    def encoders(self) -> None:
        for encoder in ("linear", "gru", "lstm", "bilstm"):
            trial = self.trial(PAPER | {"encoder": encoder})
            row(encoder, trial.f1(), *speed(trial.bundle))

    def ablation(self) -> None:
        traces = {"graph": "attention", "edges": "learned", "refit": False}
        for name, settings in {
            "no graph": LINEAR | {"graph": "none"},
            "+ graph": LINEAR | {"graph": "mean"},
            "+ embedding": LINEAR | {"graph": "embedding"},
            "+ attention": LINEAR,
            "traces, our training": traces | {"pooling": "hierarchical"},
            "flat pooling": traces,
            "edges by firing order": traces | {"edges": "order"},
            "no graph again": {"refit": False},
        }.items():
            trial = self.trial(settings)
            row(name, trial.f1(), *speed(trial.bundle))
        row("refit: the default", self.default().f1(), *speed(self.default().bundle))
        row("the default with a graph", self.trial({"graph": "attention"}).f1())

    def dropout(self) -> None:
        trials = {
            "paper": self.trial(LINEAR),
            "no dropout": self.trial({"sensor_dropout": 0}),
            "default": self.default(),
        }
        for name, trial in trials.items():
            ranked, readings, rng = _by_importance(trial), trial.test.readings, np.random.default_rng(0)
            window = np.arange(len(readings)) // 20
            chance = rng.random((window[-1] + 1, len(ranked)))[window, readings.sensor]
            lost = [np.isin(readings.sensor, ranked[: round(share * len(ranked))]) for share in (0, 0.2, 0.4)]
            lost += [chance < share for share in (0.2, 0.4)]
            row(name, *(trial.f1(History(trial.test.sensors, readings[~gone])) for gone in lost))

    def minutes(self) -> None:
        trial = self.default()
        spec, job = (
            trial.bundle.spec(NAME, Spec),
            replace(self.job, history=self.job.history.between(0, trial.test.end)),
        )
        for name, change in {
            "default": {},
            "no smoothing": {"stickiness": 0},
            "no tick": {"inputs": plain(spec.inputs) | {"tick": 0}},
        }.items():
            trial.bundle.manifest.tasks[NAME].spec.update(plain(spec) | change)
            for score in evaluate(trial.bundle, job, trial.test.start).scores[NAME]:
                row(name, score.name, score.value, score.baseline)
        trial.bundle.manifest.tasks[NAME].spec.update(plain(spec))

    def days(self) -> None:
        known = self.default().trainer.events.time
        recorded = np.unique(known // DAY)
        for days in (1, 3, 7, 14):
            first = int(known[-1]) % DAY + int(recorded[-1 - days]) * DAY
            spans = [(max(start, first), end, label) for start, end, label in self.job.labels.spans()]
            row(days, self.trial(labels=Labels.flattened(spans)).f1())
        row(len(recorded), self.default().f1())

    def explanations(self) -> None:
        """How far the new activity's score falls when the first-named sensor goes missing."""
        for name, trial in {
            "attention network": self.trial({"graph": "attention", "refit": False}),
            "default": self.default(),
        }.items():
            changes = [new for old, new in pairwise(results_of(trial.bundle, trial.test)) if old.label != new.label]
            falls: dict[str, list[NDArray]] = {}
            for moments in trial.moments(np.array([to_instant(change.time) for change in changes[::4]])):
                for method, fall in _falls(trial, moments).items():
                    falls.setdefault(method, []).append(fall)
            row(name, *(f"{method} {np.concatenate(each).mean():.2f}" for method, each in falls.items()))

    def teaching(self) -> None:
        """The model is trained with an activity called Other, and then taught its first spells in the test block."""
        for new in ("Meal_Preparation", "Bathing", "Eating"):
            spans = self.job.labels.spans()
            trial = self.trial(
                labels=Labels.flattened([(a, b, "Other" if name == new else name) for a, b, name in spans])
            )
            spells = [(a, b) for a, b, name in spans if name == new and a >= trial.test.start][:5]
            later, truth, cells = trial.test.readings.time > spells[-1][1], trial.truth(), []
            for count in (0, 1, 3, 5):
                taught = [
                    Example(str(a), NAME, new, a, b - 1, "", trial.test.between(a - DAY, b - 1)) for a, b in spells
                ]
                said = trial.said(examples=tuple(taught[:count]))[later]
                hit, true = said == new, truth[later] == new
                own_f1, others = 2 * (hit & true).sum() / (hit.sum() + true.sum()), (said == truth[later])[~true].mean()
                cells.append(f"{100 * own_f1:.0f} ({100 * others:.0f})")
            row(new, *cells)


def _scores(trial: Trial, moments: Moments) -> NDArray:
    return trial.bundle.graph(NAME).run(*moments.inputs(trial.trainer.settings.traces))[0]


def _single_falls(trial: Trial, moments: Moments) -> NDArray:
    """(moments, sensors): what the best score loses without each sensor."""
    count, sensors = moments.held.shape[:2]
    whole, rows = _scores(trial, moments), np.arange(count).repeat(sensors)
    masked = _scores(trial, moments.without(rows, np.tile(np.arange(sensors), count)))
    return whole.max(1, keepdims=True) - masked[np.arange(len(rows)), whole.argmax(1)[rows]].reshape(count, sensors)


def _by_importance(trial: Trial) -> NDArray:
    """Positions in the history's sensors, by what this model loses without them on the training time."""
    importance = np.abs(_single_falls(trial, trial.trainer.sample)).mean(0)
    names = [sensor.name for sensor in trial.test.sensors]
    return np.array([names.index(trial.trainer.source.inputs.sensors[row]) for row in np.argsort(-importance)])


def _falls(trial: Trial, moments: Moments) -> dict[str, NDArray]:
    falls, whole, names = _single_falls(trial, moments), _scores(trial, moments), trial.trainer.source.inputs.sensors
    named = Explainer(names, [True] * len(names)).deciders(
        moments, whole.argmax(1).tolist(), whole.max(1).tolist(), lambda masked: _scores(trial, masked)
    )
    first = {
        "last fired": moments.stamps[..., 0].argmax(1),
        "published": [names.index(each[0]) for each in named],
        "masking all": falls.argmax(1),
    }
    graph = trial.trainer.graph
    if messages := graph.network.messages:
        with torch.no_grad():
            _, weights = messages(graph.network.nodes(as_features(graph.features, moments)[0], None))
            received = torch.zeros(falls.shape).index_add(1, messages.graph().flatten(), weights.mean(3).flatten(1))
        first["attention"] = received.argmax(1).numpy()
    return {method: falls[np.arange(len(falls)), sensor] for method, sensor in first.items()}


def speed(bundle: Bundle) -> Iterator[str]:
    """CPU time per event inside the task, alone and in batches of 300."""
    sensors = len(bundle.manifest.sensors)
    for size in (1, 300):
        engine, turn = Engine(bundle), np.arange(max(600, 20 * size))
        readings = Readings.of(bundle.manifest.trained_on[1] + 1000 * turn, turn % sensors, 1 - turn // sensors % 2)
        spent = []
        for start in range(0, len(turn), size):
            batch, began = engine.stream.feed(readings[start : start + size]), time.thread_time()
            engine.tasks[NAME].on_readings(batch, Output())
            spent.append(time.thread_time() - began)
        yield f"{1e6 * np.median(spent) / size:.0f} µs"


def main() -> None:
    names = ("encoders", "ablation", "dropout", "minutes", "days", "explanations", "teaching")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="+", choices=names)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--home", choices=HOMES, default="home2")
    parser.add_argument("--fold", type=int, choices=(1, 2, 3), default=3)
    parser.add_argument("--steps", type=int, help="optimiser steps, in place of the default")
    given = parser.parse_args()
    tables = Tables(given.data, given.home, given.fold, given.steps)
    for name in given.tables:
        print(f"\n{name}")
        getattr(tables, name)()


if __name__ == "__main__":
    main()
