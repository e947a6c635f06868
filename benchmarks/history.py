"""Reading histories: speed and memory on simulated files, and false silences on public data."""

import argparse
import gzip
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

from edge_runtime.data.history import History
from edge_runtime.data.readings import EXPIRED
from edge_runtime.stream.stream import Stream
from edge_runtime.times import SECOND
from training.config.site import Site
from training.history.read import read_history

SENSORS = 100
START = 1_775_001_600 * SECOND


def write_samples(folder: Path, count: int) -> None:
    rng = np.random.default_rng(0)
    rows = count // SENSORS
    names = pl.Series([f"room_{number}/temperature" for number in range(SENSORS)])
    moments = pl.Series(START + np.arange(rows) * 60 * SECOND).cast(pl.Datetime("us"))
    values = (20 + rng.normal(0, 0.05, (rows, SENSORS)).cumsum(0)).round(2)
    wide = pl.DataFrame(values, schema=names.to_list()).insert_column(0, moments.alias("time"))
    wide.write_csv(folder / "wide.csv", datetime_format="%Y-%m-%d %H:%M:%S")
    german = {"separator": ";", "decimal_comma": True, "datetime_format": "%d.%m.%Y %H:%M:%S"}
    wide.rename({"time": "Zeit", names[0]: "Zähler"}).write_csv(folder / "wide_german.csv", **german)
    jitter = pl.Series(rng.integers(1000, size=count) * 1000).cast(pl.Duration("us"))
    long = pl.DataFrame(
        {
            "time": moments.gather(np.repeat(np.arange(rows), SENSORS)) + jitter,
            "sensor": names.gather(np.tile(np.arange(SENSORS), rows)),
            "value": values.ravel(),
        }
    ).sort("time")
    long.write_csv(folder / "long.csv", datetime_format="%Y-%m-%d %H:%M:%S%.3f")
    long.write_csv(
        folder / "long.csv.gz", datetime_format="%Y-%m-%d %H:%M:%S%.3f", compression="gzip", compression_level=1
    )
    long.write_parquet(folder / "long.parquet")
    entities = long.sort("sensor", maintain_order=True).select(
        entity_id="sensor." + pl.col("sensor").str.replace("/", "_"), state="value", last_changed="time"
    )
    entities.write_csv(folder / "home_assistant.csv", datetime_format="%Y-%m-%dT%H:%M:%S%.3fZ")


def measure(path: Path) -> None:
    wall = time.perf_counter()
    cpu = time.process_time()
    loaded = read_history([path], Site.load(overrides=["site.timezone=Europe/Berlin"]))
    seconds = time.perf_counter() - wall, time.process_time() - cpu
    print(json.dumps([len(loaded.history.readings), *seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss]))


def speed(count: int) -> None:
    print("| File | Readings | Size | Wall time | CPU time | Peak memory |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        # Each in a process of its own, whose peak memory is then that of one read.
        subprocess.run([sys.executable, __file__, "--write", folder, "--readings", str(count)], check=True)
        for path in sorted(Path(folder).iterdir()):
            readings, wall, cpu, kib = json.loads(
                subprocess.check_output([sys.executable, __file__, "--measure", path])
            )
            size = path.stat().st_size / 1e6
            peak = kib * 1024 / 1e9
            print(f"| {path.name} | {readings:,} | {size:.0f} MB | {wall:.1f} s | {cpu:.1f} s | {peak:.2f} GB |")


def silences(data: Path) -> None:
    """`max_age` is learned from the first half of each file, and the second half is streamed."""
    print("| Data | Files | Periodic sensors | Silences | Shortest gap behind one |\n|---|---|---|---|---|")
    site = Site.load(overrides=["site.timezone=UTC"])
    for folder in sorted(each for each in data.iterdir() if each.is_dir()):
        paths = [path for path in sorted(folder.iterdir()) if path.stem not in ("labels", "edges", "incidents")]
        periodic = 0
        sensors = 0
        gaps = []
        for path in paths:
            half = _first_half(path, site)
            history = read_history([path], site, half.sensors).history
            periodic += sum(sensor.max_age is not None for sensor in half.sensors)
            sensors += len(half.sensors)
            batch = Stream(history.sensors).feed(history.readings)
            seen = batch.readings
            for row in np.flatnonzero((seen.origin == EXPIRED) & ~np.isnan(batch.previous) & (seen.time > half.end)):
                own = history.readings.time[history.readings.sensor == seen.sensor[row]]
                around = np.append(own, history.end)[own.searchsorted(seen.time[row]) + np.array([-1, 0])]
                gaps.append(np.diff(around)[0] / SECOND / history.sensors[seen.sensor[row]].period)
        shortest = f"{min(gaps):.0f} periods" if gaps else ""
        print(f"| {folder.name} | {len(paths)} | {periodic} of {sensors} | {len(gaps)} | {shortest} |")


def _first_half(path: Path, site: Site) -> History:
    content = path.read_bytes()
    lines = (gzip.decompress(content) if path.suffix == ".gz" else content).splitlines(keepends=True)
    with tempfile.TemporaryDirectory() as folder:
        (half := Path(folder, "half")).write_bytes(b"".join(lines[: len(lines) // 2]))
        return read_history([half], site).history


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", nargs="?", choices=["speed", "silences"], default="speed")
    parser.add_argument("--data", type=Path, help="for `silences`: a folder of the data sets in docs/data.md")
    parser.add_argument("--readings", type=int, default=10_000_000)
    parser.add_argument("--write", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--measure", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.write:
        write_samples(options.write, options.readings)
    elif options.measure:
        measure(options.measure)
    elif options.table == "speed":
        speed(options.readings)
    elif options.data:
        silences(options.data)
    else:
        parser.error("`silences` needs --data")


if __name__ == "__main__":
    main()
