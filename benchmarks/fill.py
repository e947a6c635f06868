"""The tables of docs/methods/fill.md. Times are CPU seconds.

python -m benchmarks.fill sparsity DATA [--saits]   the methods at three levels of sparsity; SAITS needs pypots
python -m benchmarks.fill repair DATA               `kith fill` on whole data sets
python -m benchmarks.fill live DATA                 the live task, trained on the first 70% and replayed on the rest
python -m benchmarks.fill growth DATA               `kith fill` on ten times the rows
python -m benchmarks.fill gateway                   the live task's cost per step, on simulated sites
"""

import argparse
import os
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.signal import lfilter

from edge_runtime.bundle.bundle import Bundle
from edge_runtime.data.history import History
from edge_runtime.data.readings import Readings
from edge_runtime.data.sensors import Sensor
from edge_runtime.engine.engine import Engine
from edge_runtime.times import SECOND, to_instant
from training.config.site import Site
from training.core.job import Job
from training.core.replay import results_of
from training.tasks.fill.offline.estimates import estimate
from training.tasks.fill.settings import Settings
from training.tasks.fill.site_dynamics import usable_clock
from training.tasks.pipeline import train_bundle
from training.terminal import notes

OUTAGES = {"beijing": (6, 48), "house": (36, 288)}
SUBSET_ROWS = 4800
SAITS_WINDOW = 48


def read(data: Path, name: str, file: str = "history") -> pd.DataFrame:
    return pd.read_csv(data / name / f"{file}.csv.gz", index_col="time", parse_dates=True)


def runs(shape: tuple[int, ...], share: float, lengths: tuple[int, int], seed: int = 1) -> NDArray:
    """Runs at random places, which overlap so that they hide `share` of the cells."""
    rng = np.random.default_rng(seed)
    hidden = np.zeros(shape, bool)
    count = round(-np.log(1 - share) * shape[0] / np.mean(lengths))
    for column in hidden.T:
        for start, length in rng.integers((0, lengths[0]), (shape[0], lengths[1] + 1), (count, 2)):
            column[start : start + length] = True
    return hidden


def error(answer: NDArray, truth: pd.DataFrame, scored: NDArray) -> float:
    """The mean absolute error, in standard deviations of each quantity over all places."""
    quantity = np.array([name.rpartition("/")[2] for name in truth])
    deviation = [np.nanstd(truth.to_numpy()[:, quantity == each]) for each in quantity]
    return float(np.nanmean((np.abs(answer - truth.to_numpy()) / deviation)[scored]))


def covered(low: NDArray, high: NDArray, truth: pd.DataFrame, scored: NDArray) -> float:
    return float(((low <= truth.to_numpy()) & (truth.to_numpy() <= high))[scored & truth.notna().to_numpy()].mean())


def instants(table: pd.DataFrame) -> NDArray:
    return table.index.as_unit("us").asi8


def sensors_of(table: pd.DataFrame) -> tuple[Sensor, ...]:
    period = (table.index[1] - table.index[0]).total_seconds()
    parts = [name.rpartition("/") for name in table]
    return tuple(Sensor(name="".join(p), place=p[0], quantity=p[2], period=period, max_age=3.5 * period) for p in parts)


def ours(seen: pd.DataFrame, method: str) -> NDArray:
    value = seen.to_numpy(copy=True)
    clock = usable_clock(instants(seen), "UTC")
    value[np.isnan(value)] = estimate(
        value, np.isnan(value), sensors_of(seen), clock, Settings(method=method), 0
    ).cells[0]
    return value


def saits(seen: pd.DataFrame, epochs: int) -> NDArray:
    import torch
    from pypots.imputation import SAITS

    torch.manual_seed(0)
    mean = seen.mean().to_numpy()
    deviation = seen.std().to_numpy()
    standard = ((seen.to_numpy() - mean) / deviation).astype(np.float32)
    windows = np.lib.stride_tricks.sliding_window_view(standard, SAITS_WINDOW, 0)[:: SAITS_WINDOW // 4].swapaxes(1, 2)
    sizes = {"n_layers": 1, "d_model": 128, "n_heads": 4, "d_k": 32, "d_v": 32, "d_ffn": 128}
    model = SAITS(SAITS_WINDOW, seen.shape[1], **sizes, batch_size=16, epochs=epochs, device="cpu", verbose=False)
    model.fit({"X": windows.copy()})
    filled = model.impute({"X": standard.reshape(-1, SAITS_WINDOW, seen.shape[1])})
    return filled.reshape(seen.shape) * deviation + mean


def sparsity(options: argparse.Namespace) -> None:
    truth = read(options.data, "beijing").iloc[-SUBSET_ROWS:]
    methods = {name: lambda seen, name=name: ours(seen, name) for name in ("linear", "cp", "tatd0", "tatd", "blend")}
    if options.saits:
        methods = {"saits": lambda seen: saits(seen, options.epochs)}
    for name, method in methods.items():
        figures = []
        started = time.process_time()
        for lengths in ((1, 1), OUTAGES["beijing"]):
            for share in (0.1, 0.5, 0.8):
                hidden = runs(truth.shape, share, lengths)
                figures.append(f"{error(method(truth.mask(hidden)), truth, hidden):.3f}")
        print(name, *figures, f"{(time.process_time() - started) / len(figures):.1f} s", sep=" | ", flush=True)


def kith_fill(seen: pd.DataFrame, folder: Path, *options: object) -> str:
    seen.to_csv(folder / "seen.csv")
    words = ["kith", "fill", folder / "seen.csv", "-o", folder / "filled.csv", "--set", "site.timezone=UTC", *options]
    _, status, usage = os.wait4(subprocess.Popen(list(map(str, words)), stderr=subprocess.DEVNULL).pid, 0)
    if status:
        raise SystemExit("kith fill failed")
    return f"{usage.ru_utime + usage.ru_stime:.0f} s | {usage.ru_maxrss / 2**20:.2f} GiB"


def repair(options: argparse.Namespace) -> None:
    for name, lengths in (("beijing", (1, 1)), *OUTAGES.items(), ("aqi36", None)):
        truth = read(options.data, name)
        if lengths:
            seen = truth.mask(scored := runs(truth.shape, 0.1, lengths))
        else:
            seen = read(options.data, name, "masked")
            scored = seen.isna().to_numpy() & truth.index.month.isin([3, 6, 9, 12])[:, None]
        with tempfile.TemporaryDirectory() as folder:
            cost = kith_fill(seen, Path(folder), "--cells", f"{folder}/cells.csv")
            cells = pd.read_csv(f"{folder}/cells.csv", index_col="time", parse_dates=True).tz_localize(None)
        value, low, high = (
            cells.pivot(columns="sensor", values=side).reindex_like(truth).to_numpy()
            for side in ("value", "low", "high")
        )
        answers = value, seen.interpolate(limit_direction="both").to_numpy()
        errors = [
            error(a, truth, scored) if lengths else np.nanmean(abs(a - truth.to_numpy())[scored]) for a in answers
        ]
        figures = f"{errors[0]:.4g} | {errors[1]:.4g} | {errors[0] / errors[1]:.2f}"
        print(name, lengths, figures, f"{covered(low, high, truth, scored):.1%}", cost, sep=" | ", flush=True)


def growth(options: argparse.Namespace) -> None:
    once = read(options.data, "beijing")
    table = pd.concat([once] * 10).set_index(pd.date_range("1980-01-01", periods=10 * len(once), freq="h", name="time"))
    with tempfile.TemporaryDirectory() as folder:
        print(f"{table.size:,} cells", kith_fill(table.mask(runs(table.shape, 0.1, (6, 48))), Path(folder)), sep=" | ")


def history(table: pd.DataFrame) -> History:
    row, column = np.indices(table.shape).reshape(2, -1)
    return History(sensors_of(table), Readings.of(instants(table)[row], column, table.to_numpy().ravel()))


def trained(table: pd.DataFrame, **settings: int) -> Bundle:
    site = Site.from_table({"site": {"timezone": "UTC"}, "fill": settings})
    return train_bundle(Job(site, history(table), sensors_of(table)[0].period), ["fill"])


def live(options: argparse.Namespace) -> None:
    for name, lengths in OUTAGES.items():
        table = read(options.data, name)
        started = time.process_time()
        cut = int(0.7 * len(table))
        bundle = trained(table[:cut])
        spent = time.process_time() - started
        truth = table[cut:]
        figures = []
        for seed in range(1, 5):
            hidden = runs(truth.shape, 0.1, lengths, seed)
            hidden[:8] = False
            seen = truth.mask(hidden)
            given = np.full((3, *truth.shape), np.nan)
            column = {sensor: n for n, sensor in enumerate(truth)}
            times = instants(truth)
            for result in results_of(bundle, history(seen)):
                cells = times.searchsorted(to_instant(result.time)), [column[sensor] for sensor in result.values]
                given[:, *cells] = [[*field.values()] for field in (result.values, result.low, result.high)]
            errors = [error(answer, truth, hidden) for answer in (given[0], seen.ffill().to_numpy())]
            figures.append([*errors, covered(given[1], given[2], truth, hidden)])
        estimated, last, inside = np.mean(figures, 0)
        each = np.array(figures)[:, 2]
        shares = f"{inside:.1%} ({each.min():.1%} to {each.max():.1%})"
        print(f"{name} | {estimated:.3f} | {last:.3f} | {estimated / last:.2f} | {shares} | {spent:.0f} s", flush=True)


def gateway(options: argparse.Namespace) -> None:
    for count in (10, 100, 1000):
        rng = np.random.default_rng(0)
        causes = lfilter([1], [1, -0.95], rng.normal(size=(1300, count // 10)), axis=0)
        values = causes[:, np.arange(count) // 10] + 0.3 * rng.normal(size=(1300, count))
        table = pd.DataFrame(values, pd.date_range("2026-01-01", periods=1300, freq="min")).rename(columns=str)
        started = time.process_time()
        bundle = trained(table[:1000])
        figures = [f"{time.process_time() - started:.0f} s", f"{len(bundle.to_bytes()) / 2**20:.2f} MiB"]
        for share in (0, 0.1, 1):
            seen = table[1000:].copy()
            engine = Engine(bundle)
            seen.iloc[20:, rng.permutation(count)[: int(share * count)]] = np.nan
            readings = history(seen).readings
            spent = []
            for start in range(0, len(readings), count):
                step = readings[start : start + count]
                started = time.process_time()
                engine.feed(step, int(step.time[0]) + 10 * SECOND)
                spent.append(time.process_time() - started)
            figures.append(f"{1000 * np.mean(spent[20:]):.2f} ms")
        print(count, *figures, sep=" | ", flush=True)


if __name__ == "__main__":
    tables = {table.__name__: table for table in (sparsity, repair, live, growth, gateway)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("table", choices=tables)
    parser.add_argument("data", type=Path, nargs="?", help="the folder of the public sets; see docs/data.md")
    parser.add_argument("--saits", action="store_true")
    parser.add_argument("--epochs", type=int, default=30)
    arguments = parser.parse_args()
    if arguments.data is None and arguments.table != "gateway":
        parser.error("this table needs the data folder")
    notes.quiet = True
    tables[arguments.table](arguments)
