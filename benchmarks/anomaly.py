"""The tables of docs/anomaly.md.

python -m benchmarks.anomaly labelled    the default on Keogh's series and SKAB, through the exported bundle
python -m benchmarks.anomaly paper       the RRN's parts and the other methods, on Keogh's series (needs river)
python -m benchmarks.anomaly house       the false-alarm budget on a drifting house
python -m benchmarks.anomaly home        the same on a home's motion and door sensors
python -m benchmarks.anomaly speed       the cost of training, and of a step on the gateway
"""

import argparse
import time
import tracemalloc
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.metrics import average_precision_score, precision_recall_curve, roc_auc_score

from benchmarks.timing import row
from edge_runtime.bundle.bundle import Bundle
from edge_runtime.data.history import History
from edge_runtime.data.readings import Readings
from edge_runtime.data.sensors import Sensor
from edge_runtime.engine.engine import Engine
from edge_runtime.tasks.results import Output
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
        whole, test = (
            read(path),
            pl.read_csv(path, try_parse_dates=True, infer_schema_length=None).filter(pl.col("test") > 0),
        )
        instants = test["time"].dt.epoch("us").to_numpy()
        yield Case(between(whole, 0, int(instants[0])), whole, instants, test["anomaly"].to_numpy() > 0)


def between(job: Job, start: int, stop: int) -> Job:
    return replace(job, history=job.history.between(start, stop - 1))


def bundle_of(job: Job, **tables: object) -> Bundle:
    job = replace(job, site=site(**tables))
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
    row("Data", "AUC-ROC", "AUC-PR", "Best F1", "Best F0.1", "Alarm F1", "Normal time in alarm")
    for name in ("keogh", "skab"):
        pairs = [(case.truth, default_scores(case)) for case in cases(data / name)]
        truth, alarm = (np.concatenate(side) >= 1 for side in zip(*pairs, strict=True))
        f1 = 2 * (truth & alarm).sum() / (truth.sum() + alarm.sum())
        row(name, *np.mean([ranking(*pair) for pair in pairs], axis=0), f1, f"{alarm[~truth].mean():.1%}")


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
    return replace(job, history=History(job.history.sensors, readings.in_time_order()))


def house(data: Path) -> None:
    """Each simulated fault warms one room by 5 °C over two hours, and ends four hours later."""
    job = read(data / "house" / "history.csv.gz")
    names, since = [sensor.name for sensor in job.history.sensors], job.history.start + 6 * WEEK
    rooms = [name for name in names if name.endswith("/temperature") and not name.startswith("outside")]
    starts = np.arange(since + DAY, job.history.end - DAY, 101 * HOUR)
    faulty, readings = [rooms[n % len(rooms)] for n in range(len(starts))], job.history.readings
    added = np.zeros(len(readings))
    for start, name in zip(starts, faulty, strict=True):
        hours = (readings.time - start) / HOUR
        added += 5 * (hours / 2).clip(0, 1) * (hours < 6) * (readings.sensor == names.index(name))
    spoiled = with_readings(job, replace(readings, value=readings.value + added))
    row("Trained on", "Budget", "Adapts", "Alerts a week, next 4 weeks", "all 13.6", "Time in alarm", "Faults caught")
    for days, budget, adapts in [(4, 1, 1), (14, 1, 1), (42, 1, 1), (42, 0.25, 1), (42, 4, 1), (42, 1, 0)]:
        tables = {"alerts": {"false_alarms_per_week": budget}, "anomaly": {} if adapts else {"accept_after": 0}}
        first = since - days * DAY
        bundle = bundle_of(between(job, first, since), **tables)
        plain, faulted = (evaluate(bundle, between(each, first, each.history.end), since) for each in (job, spoiled))
        early = sum(past.opened < since + 4 * WEEK for past in plain.alerts) / 4
        in_alarm = next(score.value for score in plain.scores["anomaly"] if score.name == "time in alarm")
        rates = f"{early:.2f}", f"{len(plain.alerts) / ((job.history.end - since) / WEEK):.2f}", f"{in_alarm:.1f}%"
        row(
            f"{days} days",
            f"{budget:g}",
            "yes" if adapts else "no",
            *rates,
            caught(faulted.alerts, starts, 6 * HOUR, faulty),
        )
    usual = np.nanpercentile(between(job, 0, since).steps.value, [1, 50, 99], axis=0).T.tolist()
    sensors = tuple(Sensor(name=name, usual=tuple(each)) for name, each in zip(names, usual, strict=True))
    limits = fixed_limit_alerts(replace(job, history=History(sensors, readings)), since)
    early = sum(past.opened < since + 4 * WEEK for past in limits) / 4
    row(
        "42 days",
        "fixed limits",
        "no",
        f"{early:.2f}",
        f"{len(limits) / ((job.history.end - since) / WEEK):.2f}",
        "",
        "",
    )


def home(data: Path) -> None:
    """Simulated: the busiest door opens at 03:30, or nothing moves from 05:00 to 13:00. Each on every fourth day."""
    loaded = read_history([data / "home2" / "events.csv.gz"], site())
    job = Job(site(), loaded.history, loaded.step)
    readings, since = job.history.readings, (job.history.start // DAY + 49) * DAY
    doors = [index for index, sensor in enumerate(job.history.sensors) if sensor.name.startswith("D")]
    door = max(doors, key=lambda index: (readings.sensor == index).sum())
    dates, counts = np.unique(readings.time // DAY * DAY, return_counts=True)
    at_home = dates[(counts > 1000) & np.isin(dates - DAY, dates) & (dates >= since)]
    nights, mornings = at_home[::4] + 3 * HOUR + 30 * MINUTE, at_home[2::4] + 5 * HOUR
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
    rng, minute = np.random.default_rng(0), np.arange(rows)
    cycles = np.sin(2 * np.pi * minute[:, None] / np.array([45, 170, 1440]))
    values = cycles @ rng.normal(size=(3, sensors)) + 0.1 * rng.normal(size=(rows, sensors))
    readings = Readings.of(np.repeat(minute * MINUTE, sensors), np.tile(np.arange(sensors), rows), values.ravel())
    return Job(site(), History(tuple(Sensor(name=f"s{n}") for n in range(sensors)), readings), 60.0)


def speed(data: Path) -> None:
    row("Sensors", "Steps", "Training, s", "Bundle, KiB", "Live step, µs", "Replayed step, µs", "Arrays held, MiB")
    for sensors, rows in [(1, 400), (8, 10_080), (8, 525_600), (100, 10_080), (300, 10_080)]:
        job = simulated(sensors, rows)
        steps, trusted, began = job.steps, np.zeros(sensors, bool), time.process_time()
        bundle = job.bundle({"anomaly": train(job)})
        training_s, costs = time.process_time() - began, []
        for size, count in ((1, 400), (2000, 4000)):
            task, began = Engine(bundle).tasks["anomaly"], time.process_time()
            for start in range(0, count := min(count, rows), size):
                task.on_steps(steps[start : start + size], trusted, Output())
            costs.append(round(1e6 * (time.process_time() - began) / count))
        tracemalloc.start()
        task = Engine(bundle).tasks["anomaly"]
        task.on_steps(steps[:1], trusted, Output())
        held = tracemalloc.get_traced_memory()[0] / 2**20
        tracemalloc.stop()
        row(sensors, rows, f"{training_s:.1f}", len(bundle.to_bytes()) // 1024, *costs, f"{held:.1f}")


if __name__ == "__main__":
    tables = {table.__name__: table for table in (labelled, paper, house, home, speed)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tables", nargs="+", choices=tables)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    arguments, notes.quiet = parser.parse_args(), True
    for name in arguments.tables:
        tables[name](arguments.data)
