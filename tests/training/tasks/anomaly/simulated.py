"""Simulated sites for the anomaly tests. Nothing in them was measured."""

from dataclasses import dataclass

import numpy as np

from edge_runtime.alerts.policy import AlertPolicy
from edge_runtime.data.history import History
from edge_runtime.data.readings import Readings
from edge_runtime.data.sensors import Sensor
from edge_runtime.teaching.examples import NORMAL, Example
from edge_runtime.times import SECOND, to_instant
from training.config.site import Site
from training.core.alert_review import AlertLog
from training.core.job import Job
from training.core.replay import replay
from training.demo.home import FIRST_MONDAY
from training.tasks.anomaly.settings import Settings
from training.tasks.anomaly.train import build

STEP = 10 * SECOND


def plant(rows, seed=0):
    """A pump whose flow, current and pressure follow one load, a press that cycles, and a steady tank."""
    rng, row = np.random.default_rng(seed), np.arange(rows)
    load = np.convolve(rng.normal(size=rows + 24), np.hanning(25), "valid") / 3

    def noise(size):
        return rng.normal(0, size, rows)

    return {
        "pump/flow": 50 + 5 * load + noise(0.3),
        "pump/current": 12 + 2 * load + noise(0.12),
        "pump/pressure": 3 - 0.4 * load + noise(0.025),
        "press/force": 100 + 30 * np.sin(2 * np.pi * row / 60) + noise(1),
        "tank/temperature": 20 + noise(0.2),
    }


def at(row, step=STEP):
    return FIRST_MONDAY + row * step


def history_of(columns, first_row=0, step=STEP, kinds=None):
    """NaN is a sensor that was reported missing."""
    sensors = tuple(
        Sensor(name=name, kind=(kinds or {}).get(name, "measurement"), place=name.partition("/")[0]) for name in columns
    )
    table = np.column_stack(list(columns.values()))
    row, sensor = np.indices(table.shape).reshape(2, -1)
    return History(sensors, Readings.of(at(first_row + row, step), sensor, table.ravel()))


def job_of(history, step=STEP, budget=1, **anomaly):
    table = {"site": {"timezone": "UTC"}, "alerts": {"false_alarms_per_week": budget}, "anomaly": anomaly}
    return Job(Site.from_table(table), history, step / SECOND)


def trained(history, **settings):
    job = job_of(history, **settings)
    return job.bundle({"anomaly": build(job, job.site.task("anomaly", Settings))})


def normal(history, first, last, step=STEP):
    start, end = at(first, step), at(last, step)
    return Example(f"taught {first}", "anomaly", NORMAL, start, end, "", history.between(0, end))


@dataclass
class Run:
    results: list
    alerts: list

    @property
    def alarm(self):
        return np.array([result.alarm is True for result in self.results])

    @property
    def messages(self):
        return [past.alert.message for past in self.alerts]

    def result_at(self, instant):
        return next(result for result in self.results if to_instant(result.time) == instant)


def run(bundle, history, examples=()):
    results, log = [], AlertLog(AlertPolicy.of(bundle))
    for out in replay(bundle, history, examples):
        results += out.results
        log.take(out.concerns, out.now)
    return Run(results, [past for past in log.alerts if "anomaly" in past.alert.sources])
