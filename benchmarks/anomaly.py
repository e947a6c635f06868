"""The tables of docs/methods/anomaly.md: python -m benchmarks.anomaly DATA TABLE...

labelled    the default on machines and plants with known incidents, through the exported bundle
paper       the RRN's parts and the other methods, on Keogh's series (needs river)
house       the false-alarm budget on a house through the seasons
home        the same on a home's motion and door sensors
speed       the cost of training, and of a step on the gateway
"""

import argparse
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.ndimage import label, maximum
from sklearn.metrics import average_precision_score, precision_recall_curve, roc_auc_score

from benchmarks.timing import row
from edge_runtime.bundle.bundle import Bundle
from edge_runtime.data.history import History
from edge_runtime.data.readings import Readings
from edge_runtime.data.sensors import Sensor
from edge_runtime.engine.engine import Engine
from edge_runtime.times import DAY, HOUR, MINUTE, SECOND, WEEK, to_instant
from training.config.site import Site
from training.core.alert_review import PastAlert, fixed_limit_alerts
from training.core.job import Job
from training.core.replay import results_of
from training.history.read import read_history
from training.scoring.evaluation import evaluate
from training.tasks.anomaly.settings import Settings
from training.tasks.anomaly.train import build, train
from training.terminal import notes


@dataclass(frozen=True)
class Case:
    """A labelled series: the rows to train on, and all of them."""

    earlier: Job
    whole: Job
    time: NDArray[np.int64]
    truth: NDArray[np.bool_]
    """Of the test rows."""


def site(**tables: object) -> Site:
    return Site.from_table({"site": {"timezone": "UTC"}, **tables})


def read(path: Path) -> Job:
    settings = site(
        sensors={name: {"ignore": True} for name in ("test", "anomaly")} if "history" not in path.name else {}
    )
    loaded = read_history([path], settings)
    return Job(site(), loaded.history, loaded.step)


def cases(folder: Path) -> Iterator[Case]:
    for path in sorted(folder.glob("*.csv.gz")):
        whole = read(path)
        test = pl.read_csv(path, try_parse_dates=True, infer_schema_length=None).filter(pl.col("test") > 0)
        instants = test["time"].dt.epoch("us").to_numpy()
        yield Case(between(whole, 0, int(instants[0])), whole, instants, test["anomaly"].to_numpy() > 0)


def between(job: Job, start: int, stop: int) -> Job:
    return replace(job, history=job.history.between(start, stop - 1), shared={})


def bundle_of(job: Job, **tables: object) -> Bundle:
    job = replace(job, site=site(**tables), shared={})
    return job.bundle({"anomaly": build(job, job.site.task("anomaly", Settings))})


def default_scores(case: Case) -> NDArray:
    results = results_of(bundle_of(case.earlier), case.whole.history)
    rows = np.searchsorted([to_instant(result.time) for result in results], case.time)
    return np.array([result.score or 0 for result in results])[rows]


def ranking(truth: NDArray, scores: NDArray) -> list[float]:
    """AUC-ROC, AUC-PR, and the best F1 and F0.1 over all thresholds."""
    precision, recall, _ = precision_recall_curve(truth, scores)
    best = [((1 + b**2) * precision * recall / np.maximum(b**2 * precision + recall, 1e-9)).max() for b in (1, 0.1)]
    return [roc_auc_score(truth, scores), average_precision_score(truth, scores), *best]


def labelled(data: Path) -> None:
    """An incident is a run of labelled steps. It is caught if any of them is in alarm."""
    row("Data", "AUC-PR", "Best F1", "Alarm F1", "Incidents caught", "Their steps in alarm", "Normal steps in alarm")
    for name in ("batadal", "tennessee", "gecco", "servers", "machine", "skab", "keogh"):
        pairs = [(case.truth, default_scores(case)) for case in cases(data / name)]
        truth, alarm = (np.concatenate(side) >= 1 for side in zip(*pairs, strict=True))
        _, auc_pr, best_f1, _ = np.mean([ranking(*pair) for pair in pairs if pair[0].any()], axis=0)
        f1 = 2 * (truth & alarm).sum() / (truth.sum() + alarm.sum())
        incident, count = label(truth)
        found = int(np.sum(maximum(alarm, incident, np.arange(1, count + 1))))
        row(
            name,
            auc_pr,
            best_f1,
            f1,
            f"{found} of {count}",
            f"{alarm[truth].mean():.1%}",
            f"{alarm[~truth].mean():.1%}",
        )


def paper(data: Path) -> None:
    from benchmarks.anomaly_rivals import rival_scores

    figures = defaultdict(list)
    for case in cases(data / "keogh"):
        for method, scores in rival_scores(case.earlier, case.whole, case.time):
            figures[method].append(ranking(case.truth, scores))
    row("Method", "AUC-ROC", "AUC-PR", "Best F1", "Best F0.1")
    for method, each in figures.items():
        row(method, *np.mean(each, axis=0))


def caught(alerts: list[PastAlert], starts: NDArray, lasting: int, sensors: list[str]) -> str:
    """Only an alert that opened during the fault counts, and it must name the sensor if one is given."""
    hits = [
        any(start <= past.opened <= start + lasting and (not name or name in past.alert.sensors) for past in alerts)
        for start, name in zip(starts, sensors, strict=True)
    ]
    return f"{sum(hits)} of {len(hits)}"


def with_readings(job: Job, readings: Readings) -> Job:
    return replace(job, history=History(job.history.sensors, readings.in_time_order()), shared={})


def house(data: Path) -> None:
    """Each simulated fault warms one room by 5 °C over two hours, and ends four hours later."""
    job = read(data / "house" / "history.csv.gz")
    names = [sensor.name for sensor in job.history.sensors]
    since = job.history.start + 6 * WEEK
    rooms = [name for name in names if name.endswith("/temperature") and not name.startswith("outside")]
    starts = np.arange(since + DAY, job.history.end - DAY, 101 * HOUR)
    faulty = [rooms[n % len(rooms)] for n in range(len(starts))]
    readings = job.history.readings
    added = np.zeros(len(readings))
    for start, name in zip(starts, faulty, strict=True):
        hours = (readings.time - start) / HOUR
        added += 5 * (hours / 2).clip(0, 1) * (hours < 6) * (readings.sensor == names.index(name))
    spoiled = with_readings(job, replace(readings, value=readings.value + added))
    later = np.arange(since, job.history.end, HOUR)
    row("Trained on", "Budget", "Alerts a week, next 4 weeks", "all 13.6", "An alert is open", "Faults caught")
    for days, budget in [(4, 1), (14, 1), (42, 1), (42, 0.25), (42, 4)]:
        first = since - days * DAY
        bundle = bundle_of(between(job, first, since), alerts={"false_alarms_per_week": budget})
        plain, faulted = (evaluate(bundle, between(each, first, each.history.end), since) for each in (job, spoiled))
        early = sum(past.opened < since + 4 * WEEK for past in plain.alerts) / 4
        is_open = np.any([(past.opened <= later) & (later < past.cleared) for past in plain.alerts], axis=0)
        rates = (
            f"{early:.2f}",
            f"{len(plain.alerts) / ((job.history.end - since) / WEEK):.2f}",
        )
        row(
            f"{days} days",
            f"{budget:g}",
            *rates,
            f"{np.mean(is_open):.1%}",
            caught(faulted.alerts, starts, 6 * HOUR, faulty),
        )
    usual = np.nanpercentile(between(job, 0, since).steps.value, [1, 50, 99], axis=0).T.tolist()
    sensors = tuple(Sensor(name=name, usual=tuple(each)) for name, each in zip(names, usual, strict=True))
    limits = fixed_limit_alerts(replace(job, history=History(sensors, readings)), since)
    early = sum(past.opened < since + 4 * WEEK for past in limits) / 4
    row(
        "42 days",
        "fixed limits",
        f"{early:.2f}",
        f"{len(limits) / ((job.history.end - since) / WEEK):.2f}",
        "",
        "",
    )


def home(data: Path) -> None:
    """Simulated: the busiest door opens at 03:30, or nothing moves from 05:00 to 13:00. Each on every fourth day."""
    loaded = read_history([data / "home2" / "events.csv.gz"], site())
    job = Job(site(), loaded.history, loaded.step)
    readings = job.history.readings
    since = (job.history.start // DAY + 49) * DAY
    doors = [index for index, sensor in enumerate(job.history.sensors) if sensor.name.startswith("D")]
    door = max(doors, key=lambda index: (readings.sensor == index).sum())
    dates, counts = np.unique(readings.time // DAY * DAY, return_counts=True)
    at_home = dates[(counts > 1000) & np.isin(dates - DAY, dates) & (dates >= since)]
    nights = at_home[::4] + 3 * HOUR + 30 * MINUTE
    mornings = at_home[2::4] + 5 * HOUR
    opened = Readings.of(np.add.outer(nights, [0, 20 * SECOND]).ravel(), [door] * 2 * len(nights), [1, 0] * len(nights))
    still = ((readings.time[:, None] >= mornings) & (readings.time[:, None] < mornings + 8 * HOUR)).any(axis=1)
    spoiled = with_readings(job, Readings.joined([readings[~still | (readings.value == 0)], opened]))
    row("Trained on", "Budget", "Alerts a week", "Door at night", "Still morning")
    for days, budget in [(7, 1), (28, 1), (49, 1), (28, 4)]:
        bundle = bundle_of(between(job, since - days * DAY, since), alerts={"false_alarms_per_week": budget})
        plain, staged = (evaluate(bundle, each, since) for each in (job, spoiled))
        at_night = caught(staged.alerts, nights, 5 * MINUTE, [job.history.sensors[door].name] * len(nights))
        by_day = caught(staged.alerts, mornings, 8 * HOUR, [""] * len(mornings))
        row(f"{days} days", budget, f"{len(plain.alerts) / ((job.history.end - since) / WEEK):.2f}", at_night, by_day)


def simulated(sensors: int, rows: int) -> Job:
    rng = np.random.default_rng(0)
    minute = np.arange(rows)
    cycles = np.sin(2 * np.pi * minute[:, None] / np.array([45, 170, 1440]))
    values = cycles @ rng.normal(size=(3, sensors)) + 0.1 * rng.normal(size=(rows, sensors))
    readings = Readings.of(np.repeat(minute * MINUTE, sensors), np.tile(np.arange(sensors), rows), values.ravel())
    return Job(site(), History(tuple(Sensor(name=f"s{n}") for n in range(sensors)), readings), 60.0)


def speed(_: Path) -> None:
    """A step's cost is the whole engine's, with this task alone."""
    row("Sensors", "Steps", "Training, s", "Bundle, KiB", "Live step, µs", "Replayed step, µs")
    for sensors, rows in [(1, 400), (8, 10_080), (8, 525_600), (100, 10_080), (300, 10_080)]:
        job = simulated(sensors, rows)
        began = time.process_time()
        bundle = job.bundle({"anomaly": train(job)})
        training_s = time.process_time() - began
        costs = [_step_micros(bundle, job, at_once, min(steps, rows)) for at_once, steps in ((1, 400), (2000, 4000))]
        row(sensors, rows, f"{training_s:.1f}", len(bundle.to_bytes()) // 1024, *costs)


def _step_micros(bundle: Bundle, job: Job, at_once: int, steps: int) -> int:
    engine = Engine(bundle)
    sensors = len(job.history.sensors)
    began = time.process_time()
    for start in range(0, steps, at_once):
        engine.feed(job.history.readings[start * sensors : (start + at_once) * sensors])
    return round(1e6 * (time.process_time() - began) / steps)


if __name__ == "__main__":
    tables = {table.__name__: table for table in (labelled, paper, house, home, speed)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder of the sets in docs/data.md")
    parser.add_argument("tables", nargs="+", choices=tables)
    arguments = parser.parse_args()
    notes.quiet = True
    for name in arguments.tables:
        tables[name](arguments.data)
