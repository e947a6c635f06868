"""The tables of docs/methods/clean.md: python -m benchmarks.clean DATA [river] [simulated] [growth]"""

import argparse
import resource
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.clean_faults import KINDS, with_faults
from benchmarks.timing import Cost, row, timed
from training.clean.stretches import runs_of

QUANTITIES = ["temp", "cond", "ph", "do", "turb", "stage"]
NO_DATA = -9999
_CODE = 7999
_SITES = ("house", "transformer", "intel_lab", "wind", "beijing")
_MOST_ROWS = 20_000
_MOST_SENSORS = 18
_YEAR_ROWS = 365 * 96


def cleaned(table: pd.DataFrame, folder: Path, *options: str) -> tuple[pd.DataFrame, pd.DataFrame, Cost]:
    """The flags and the values of `kith clean`, in the table's own shape."""
    table.to_csv(folder / "in.csv")
    cost = timed("clean", folder / "in.csv", "-o", folder / "out.csv", "--set", "site.timezone=UTC", *options)
    out = pd.read_csv(folder / "out.csv", parse_dates=["time"], dtype={"flag": str})
    flag, value = (out.pivot(index="time", columns="sensor", values=name) for name in ("flag", "value"))
    return flag.notna().reindex_like(table) & table.notna(), value.reindex_like(table), cost


def river_table(data: Path) -> pd.DataFrame:
    return pd.read_csv(data / "logan_river_original" / "BlackSmithFork2019.csv", index_col=0, parse_dates=True)


def agreement(table: pd.DataFrame, flagged: pd.DataFrame, sensors: list[str]) -> tuple[str, str]:
    """The technicians' stretches with readings in which that sensor is flagged, and the other readings that are."""
    found = []
    others = []
    for sensor in sensors:
        is_reading = (table[sensor] != NO_DATA).to_numpy()
        marked = table[f"{sensor}_qual"].notna().to_numpy()
        ours = flagged[sensor].to_numpy() & is_reading
        found += [ours[run].any() for run in runs_of(marked) if is_reading[run].any()]
        others.append(ours[is_reading & ~marked])
    return f"{sum(found)} of {len(found)}", f"{np.concatenate(others).mean():.2%}"


def river(options: argparse.Namespace, folder: Path) -> None:
    table = river_table(options.data)
    flagged, value, cost = cleaned(table[QUANTITIES], folder)
    row("Quantity", "Stretches found", "Other readings flagged", "Raw error", "Clean error", "Raw, no codes", "Clean")
    for sensor in QUANTITIES:
        corrected = table[f"{sensor}_cor"].where(table[f"{sensor}_cor"] != NO_DATA)
        errors = [(series - corrected).abs() for series in (table[sensor], value[sensor])]
        no_code = (table[sensor].abs() < _CODE) & (corrected.abs() < _CODE)
        means = [error.mean() for error in errors] + [error[no_code].mean() for error in errors]
        row(sensor, *agreement(table, flagged, [sensor]), *(f"{mean:.4g}" for mean in means))
    row("All", *agreement(table, flagged, QUANTITIES), f"{cost.cpu_s:.0f} s")
    if not options.pyhydroqc:
        return
    script = Path(__file__).parent / "peers" / "hydroqc.py"
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([options.pyhydroqc, script, folder / "in.csv", folder / "peer.csv"], check=True, capture_output=True)
    seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - sum(before[:2])
    theirs = pd.read_csv(folder / "peer.csv", index_col=0)
    sensors = list(theirs)
    row(f"kith clean, on {', '.join(sensors)}", *agreement(table, flagged, sensors))
    row("pyhydroqc", *agreement(table, theirs, sensors), f"{seconds:.0f} s")


def simulated(options: argparse.Namespace, folder: Path) -> None:
    row("Site", *KINDS, "Other readings flagged", "Error left in the faults", "Error left in all")
    for site in options.site or _SITES:
        truth = pd.read_csv(options.data / site / "history.csv.gz", index_col=0, parse_dates=True)
        truth = truth.iloc[:_MOST_ROWS, :_MOST_SENSORS].astype(float)
        faulty, faults = with_faults(truth, options.seed)
        flagged, value, _ = cleaned(faulty, folder)
        spoilt = np.zeros(truth.shape, bool)
        found = dict.fromkeys(KINDS, 0)
        for fault in faults:
            spoilt[fault.rows, truth.columns.get_loc(fault.sensor)] = True
            found[fault.kind] += flagged[fault.sensor].iloc[fault.rows].mean() >= 0.5
        before, after = (((table - truth).abs() / truth.std()).fillna(0).to_numpy() for table in (faulty, value))
        left = after[spoilt].sum() / before[spoilt].sum(), after.sum() / before.sum()
        row(site, *found.values(), f"{flagged.to_numpy()[~spoilt].mean():.2%}", *(f"{each:.0%}" for each in left))


def growth(options: argparse.Namespace, folder: Path) -> None:
    """The river's readings, repeated to fill the years."""
    readings = river_table(options.data)[QUANTITIES].to_numpy()
    row("Years", "CPU s", "MiB")
    for years in (1, 10):
        times = pd.date_range("2010-01-01", periods=years * _YEAR_ROWS, freq="15min", name="time")
        cost = cleaned(pd.DataFrame(np.resize(readings, (len(times), 6)), times, QUANTITIES), folder)[2]
        row(years, f"{cost.cpu_s:.0f}", f"{cost.peak_mib:.0f}")


def main() -> None:
    tables = {"river": river, "simulated": simulated, "growth": growth}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of the data sets in docs/data.md")
    parser.add_argument("tables", nargs="*", default=list(tables))
    parser.add_argument("--pyhydroqc", metavar="PYTHON", help="one that has pyhydroqc; see peers/hydroqc.py")
    parser.add_argument("--site", action="append", help="for `simulated`")
    parser.add_argument("--seed", type=int, default=1, help="of the simulated faults. The defaults were chosen with 0")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for name in options.tables:
            tables[name](options, Path(folder))


if __name__ == "__main__":
    main()
