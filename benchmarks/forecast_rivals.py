"""Forecasts beside Chronos-2 and Chronos-Bolt on the same steps: python -m benchmarks.forecast_rivals DATA

It needs `pip install chronos-forecasting`. Neither rival is trained on the site; each sees its last 1,024 steps.
Each model runs in a process of its own, on one thread. Times are CPU time for one step of all of a site's sensors.
"""

import argparse
import multiprocessing
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from benchmarks.timing import row
from edge_runtime.bundle.bundle import Bundle
from edge_runtime.data.readings import Readings
from edge_runtime.engine.engine import Engine
from edge_runtime.memory import peak_bytes

YOUNG = ("house", "beijing", "transformer", "batadal", "intel_lab")
FULL = ("house", "beijing")
MODELS = ("amazon/chronos-2", "amazon/chronos-bolt-small")
CONTEXT = 1024
TIMED_STEPS = 100


def chronos(model: str, truth: NDArray, rows: NDArray[np.intp], horizon: int) -> dict[str, NDArray]:
    import torch
    from chronos import BaseChronosPipeline, Chronos2Pipeline

    torch.set_num_threads(1)
    pipeline = BaseChronosPipeline.from_pretrained(model, device_map="cpu")
    is_joint = isinstance(pipeline, Chronos2Pipeline)
    levels = [0.5, 0.05, 0.95] if is_joint else [0.5, 0.1, 0.9]  # Bolt has no wider interval than 80%
    bands = []
    started = time.process_time()
    for last in rows:
        context = torch.tensor(truth[max(0, last + 1 - CONTEXT) : last + 1].T, dtype=torch.float32)
        given = [context] if is_joint else context
        quantiles, _ = pipeline.predict_quantiles(given, prediction_length=horizon, quantile_levels=levels)
        bands.append((quantiles[0] if is_joint else quantiles).numpy())  # (sensors, horizon, 3)
    return {"bands": np.transpose(bands, (3, 0, 2, 1)), "cost": _cost(started, len(rows))}


def gateway_cost(bundle: bytes, readings: Readings, timed_from: int) -> NDArray:
    """The engine alone, in a process that has not loaded torch. It takes the last steps one at a time."""
    engine = Engine(Bundle.from_bytes(bundle))
    earlier = readings[readings.time < timed_from]
    for start in range(0, len(earlier), 20_000):
        engine.feed(earlier[start : start + 20_000], wanted_from=timed_from)
    steps = [readings[readings.time == instant] for instant in np.unique(readings.time[len(earlier) :])]
    started = time.process_time()
    for step in steps:
        engine.feed(step)
    return _cost(started, len(steps))


def _cost(started: float, steps: int) -> NDArray:
    """Milliseconds a step, and the process's peak in MiB."""
    return np.array([1000 * (time.process_time() - started) / steps, (peak_bytes() or 0) / 2**20])


def _apart(function: Callable, *arguments: object) -> object:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def ratio_range(errors: NDArray, ours: NDArray) -> str:
    """Where nine in ten resamplings of the steps put a rival's error, as a share of Kithwatch's."""
    drawn = np.random.default_rng(0).integers(len(ours), size=(2000, len(ours)))
    low, high = np.quantile(errors[drawn].sum(1) / ours[drawn].sum(1), [0.05, 0.95])
    return f"{errors.sum() / ours.sum():.2f} ({low:.2f} to {high:.2f})"


def compare(name: str, young: bool, options: argparse.Namespace) -> None:
    from benchmarks.forecast_cases import ForecastCase, readings_of  # the processes apart must not load torch

    case = ForecastCase.of(options.data, name, young)
    rows = np.sort(np.random.default_rng(0).choice(case.origins, options.steps, replace=False))

    def show(model: str, bands: NDArray, scored: NDArray[np.intp], beside: str, cost: Sequence[float]) -> None:
        error, covered = case.scored(bands, case.truth, scored)
        row(case.title, model, error, beside, f"{covered:.0%}", f"{cost[0]:.1f}", f"{cost[1]:.0f}")

    ours = None
    if not options.rivals_only:
        bundle = case.bundle()
        recent = slice(-int(bundle.lookback / case.step) - TIMED_STEPS, None)
        readings = readings_of(case.time[recent], case.truth[recent])
        cost = _apart(gateway_cost, bundle.to_bytes(), readings, int(case.time[-TIMED_STEPS]))
        everywhere = case.replayed(bundle, case.truth, case.origins)
        bands = everywhere[:, rows - case.cut]
        ours = case.errors(bands[0], case.truth, rows)
        show("Kithwatch, on all steps", everywhere, case.origins, "", cost)
        show("Kithwatch", bands, rows, "", cost)
    for model in options.model or MODELS:
        path = options.cache / f"{case.title} {Path(model).name} {options.steps}.npz"
        if not path.exists():
            np.savez(path, **_apart(chronos, model, case.truth, rows, case.horizon))
        rival = np.load(path)
        beside = "" if ours is None else ratio_range(case.errors(rival["bands"][0], case.truth, rows), ours)
        show(Path(model).name, rival["bands"], rows, beside, rival["cost"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--young", nargs="*", default=YOUNG, help="series to train on their first days")
    parser.add_argument("--full", nargs="*", default=FULL, help="series to train on their first 80%%")
    parser.add_argument("--steps", type=int, default=60, help="how many random steps of each series are scored")
    parser.add_argument("--model", action="append", help="a name on the Hugging Face hub, or a folder")
    parser.add_argument("--cache", type=Path, help="a folder that keeps the rivals' forecasts between runs")
    parser.add_argument("--rivals-only", action="store_true")
    options = parser.parse_args()
    row("Series, trained on", "Model", "Error over the last value's", "Over Kithwatch's", "Inside", "ms a step", "MiB")
    with tempfile.TemporaryDirectory() as scratch:
        options.cache = options.cache or Path(scratch)
        options.cache.mkdir(exist_ok=True)
        for names, young in ((options.young, True), (options.full, False)):
            for name in names:
                compare(name, young, options)


if __name__ == "__main__":
    main()
