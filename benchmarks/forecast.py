"""The tables of docs/methods/forecast.md, but for that of the rivals. Times are CPU time.

python -m benchmarks.forecast methods DATA   errors of the default and of its parts, with readings missing too
python -m benchmarks.forecast cost           the gateway's work for one step, on simulated sites
"""

import argparse
import time
from pathlib import Path
from unittest.mock import patch

import msgspec
import numpy as np

from benchmarks.forecast_cases import ForecastCase, readings_of, trained
from benchmarks.timing import row
from edge_runtime.data.history import History
from edge_runtime.data.sensors import Sensor
from edge_runtime.engine.engine import Engine
from edge_runtime.times import SECOND
from training.core.outages import outages
from training.terminal import notes

METHODS: dict[str, dict] = {
    "plain ST-GAT": {"method": "st-gat", "fallback": False},
    "pretrained alone": {"steps": 1, "fallback": False},
    "default": {},
}
MISSING = 0.3


def methods(data: Path, names: list[str]) -> None:
    row("Series", "Method", "Error", "Inside the interval", f"With {MISSING:.0%} missing", "Inside", "Training")
    for name in names:
        case = ForecastCase.of(data, name, young=False)
        hidden = outages(case.truth.shape, MISSING, 48, np.random.default_rng(1))
        hidden[: case.cut] = False
        for method, settings in METHODS.items():
            started = time.process_time()
            bundle = case.bundle(**settings)
            spent = time.process_time() - started
            figures = []
            for seen in (case.truth, np.where(hidden, np.nan, case.truth)):
                error, covered = case.scored(case.replayed(bundle, seen, case.origins), seen, case.origins)
                figures += [f"{error:.3f}", f"{covered:.0%}"]
            row(name, method, *figures, f"{spent:.0f} s")


def cost(sensors: int, step: int, horizon: int) -> None:
    """With both networks. Time runs from a step's readings to its result as JSON."""
    rng = np.random.default_rng(0)
    rows = min(30 * 86400 // step, 2_000_000 // sensors, 5000)
    instants = (np.arange(rows) + 10**6) * step * SECOND
    value = rng.normal(size=(rows, sensors)).cumsum(0)
    site = tuple(Sensor(name=f"room_{number}/temperature", period=step, high=1e6) for number in range(sensors))
    with patch("training.tasks.forecast.train.drop_idle_networks"):  # random walks teach the site's network nothing
        bundle = trained(History(site, readings_of(instants, value)), step, {"horizon": horizon, "steps": 1})
    engine = Engine(bundle)
    engine.feed(readings_of(instants[:-200], value[:-200]), wanted_from=int(instants[-1]))
    value[-100:, rng.random(sensors) < MISSING] = np.nan
    spent = []
    for number in range(rows - 200, rows):
        readings = readings_of(instants[number : number + 1], value[number : number + 1])
        started = time.process_time()
        msgspec.json.encode(engine.feed(readings).results)
        spent.append(time.process_time() - started)
    times = (f"{1000 * np.mean(part):.1f}" for part in (spent[:100], spent[100:]))
    row(f"{sensors:,}", f"{step} s", horizon, len(bundle.manifest.tasks["forecast"].spec["views"]), *times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    tables = parser.add_subparsers(dest="table", required=True)
    tables.add_parser("cost")
    on_data = tables.add_parser("methods")
    on_data.add_argument("data", type=Path)
    on_data.add_argument("series", nargs="*", default=["los_loop", "beijing", "house"])
    args = parser.parse_args()
    notes.quiet = True
    if args.table == "methods":
        methods(args.data, args.series)
        return
    row("Sensors", "Step", "Horizon", "Days viewed", "ms a step", f"With {MISSING:.0%} silent")
    for size in ((10, 60, 60), (100, 1, 30), (207, 300, 12), (1000, 300, 12)):
        cost(*size)


if __name__ == "__main__":
    main()
