"""Short, coarse, tied, constant and gappy histories all give a bundle, and one task's failure costs no other."""

import os

import numpy as np
import pytest

from edge_runtime.bundle.bundle import Bundle
from edge_runtime.tasks import GRAPH_TASKS
from tests.support.commands import kith
from training.config.site import Site
from training.core.loading import load_job
from training.core.replay import results_of
from training.tasks.pipeline import train_bundle

SEEDS = int(os.environ.get("KITH_HISTORIES", "4"))
START, STEP = 1_767_225_600, 600
BRIEFLY = {task: {"steps": 3} for task in GRAPH_TASKS}


def awkward_columns(rng, rows):
    """Each trait comes up often enough that a few seeds meet them all."""
    day = np.sin(2 * np.pi * np.arange(rows) / 144)
    weather = rng.normal(0, 0.05, rows).cumsum()
    makers = {
        "coarse": lambda: (20 + day + weather + rng.normal(0, 0.03, rows)).round(rng.integers(2)),
        "twin": lambda: (20 + day + weather).round(1),
        "constant": lambda: np.full(rows, rng.choice([0, 21.5, 101325])),
        "two_levels": lambda: np.where(rng.random(rows) < rng.choice([0.005, 0.5]), 2000.0, 0.0),
        "square": lambda: 5.0 + 3 * (np.arange(rows) // 12 % 2),
        "one_jump": lambda: 7.0 + (np.arange(rows) > rng.integers(rows)),
        "huge": lambda: 1e9 + 1e3 * weather.round(1),
        "energy": lambda: (rng.random(rows) < 0.3).cumsum() / 10,
        "motion": lambda: (rng.random(rows) < 0.1 * (1 + day)).astype(float),
    }
    kinds = ["coarse", "twin", "twin", *rng.choice(list(makers), 5)][rng.choice([0, 0, 0, 3, 7]) :]
    return {f"room{number}/{kind}": makers[kind]() for number, kind in enumerate(kinds)}


def write_awkward_history(path, seed):
    rng = np.random.default_rng(seed)
    rows = [600, 12, 450, 130, 900, 380][seed % 6]
    heard = np.ones(rows, bool)
    if rng.random() < 0.5:
        heard[rng.integers(rows) :][: rng.integers(rows // 3)] = False
    lines = []
    for name, column in awkward_columns(rng, rows).items():
        sent = heard & (rng.random(rows) >= rng.choice([0, 0, 0.3]))
        if seed % 2 == 0:
            sent &= np.diff(column, prepend=np.nan) != 0
        if rng.random() < 0.15:
            sent[: rng.integers(rows)] = False
        column[rng.random(rows) < rng.choice([0, 0, 0.01])] = rng.choice([-127, 1e6])
        lines += [f"{START + STEP * row},{name},{column[row]:.12g}\n" for row in np.flatnonzero(sent)]
    path.write_text("".join(["time,sensor,value\n", f"{START},hall/door,0\n", *lines]))
    return path


@pytest.mark.parametrize("seed", range(SEEDS))
def test_an_awkward_history_gives_a_bundle_that_runs(seed, tmp_path):
    job = load_job(Site.from_table(BRIEFLY), [write_awkward_history(tmp_path / "history.csv", seed)], None)
    bundle = train_bundle(job)
    assert bundle.manifest.failed == {}
    assert {result.task for result in results_of(bundle, job.history)} >= bundle.manifest.tasks.keys() - {"fill"}


@pytest.fixture
def broken_forecast(monkeypatch, tmp_path):
    monkeypatch.setattr("training.tasks.forecast.train.train", lambda job: 1 / 0)
    return "train", write_awkward_history(tmp_path / "history.csv", 3), "--no-report", "-o", tmp_path / "site.kith"


def test_a_task_that_fails_is_named_and_the_others_are_written(broken_forecast):
    done = kith(*broken_forecast, "--task", "anomaly", "--task", "forecast", exits=1)
    manifest = Bundle.read(broken_forecast[-1]).manifest
    assert "it lacks forecast, whose training failed: ZeroDivisionError" in done.stderr
    assert (list(manifest.tasks), list(manifest.failed)) == (["anomaly"], ["forecast"])


def test_nothing_is_written_when_the_only_task_fails(broken_forecast):
    done = kith(*broken_forecast, "--task", "forecast", exits=2)
    assert "forecast failed" in done.stderr
    assert not broken_forecast[-1].exists()
