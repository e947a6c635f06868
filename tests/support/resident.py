"""The demo's simulated resident as a history of motion and door sensors alone, and ways to change what they did."""

import numpy as np

from edge_runtime.alerts.policy import AlertPolicy
from edge_runtime.bundle.bundle import Bundle
from edge_runtime.data.history import History
from edge_runtime.data.readings import RECONNECTED, UNHEARD, Readings
from edge_runtime.data.sensors import Sensor
from edge_runtime.engine.engine import Engine
from edge_runtime.times import DAY, HOUR, MINUTE, SECOND
from training.config.site import Site
from training.core.alert_review import AlertLog
from training.core.job import Job
from training.demo.home import DOOR, FIRST_MONDAY, ROOMS, simulate
from training.history.labels import Labels
from training.tasks.care.train import train

START = FIRST_MONDAY
FALL = START + DAY + 13 * HOUR + 28 * MINUTE
NAMES = (DOOR, *(f"{room}/motion" for room in ROOMS))
SENSORS = tuple(Sensor(name=name, kind="state", place=name.partition("/")[0]) for name in NAMES)


def lived(days, seed=0, start=START):
    """The history, and what they did in the words of the inferred activities."""
    home = simulate(days, seed, start)
    history = with_events(
        History(SENSORS, Readings.of([], [], [])), [(*row[:2], row[2] == "on") for row in home.events]
    )
    spans = [(start, end, label.lower().replace("washing", "bathroom")) for start, end, label in home.activities]
    return history, Labels.flattened(spans)


def with_events(history, rows):
    """`rows` are (time, sensor's name, value)."""
    names = [sensor.name for sensor in history.sensors]
    time, name, value = zip(*rows, strict=True)
    added = Readings.of(time, [names.index(each) for each in name], value)
    return History(history.sensors, Readings.joined([history.readings, added]).in_time_order())


def without(history, start, end, sensor=None):
    """Nothing, or nothing from that sensor, is heard from `start` to `end`."""
    readings = history.readings
    gone = (readings.time >= start) & (readings.time < end)
    if sensor:
        gone &= np.array([each.name == sensor for each in history.sensors])[readings.sensor]
    return History(history.sensors, readings[~gone])


def pulse(time, sensor, seconds=6):
    return [(time, sensor, 1), (time + seconds * SECOND, sensor, 0)]


def fallen(days, hours=5, at=FALL):
    """In the bathroom, until the days go on."""
    steps = [*pulse(at - 20 * SECOND, "hall/motion"), *pulse(at, "bathroom/motion")]
    return with_events(without(days, at - MINUTE, at + hours * HOUR), steps)


def unheard(history, start, end):
    """The gateway hears nothing from `start` to `end`, and knows it."""
    count = len(history.sensors)
    marks = [
        Readings.of([time] * count, range(count), [value] * count, [origin] * count)
        for time, value, origin in ((start, np.nan, UNHEARD), (end, 0, RECONNECTED))
    ]
    return History(history.sensors, Readings.joined([*marks, without(history, start, end).readings]).in_time_order())


def care_bundle(history, **table):
    site = Site.from_table({"site": {"timezone": "UTC"}} | table)
    job = Job(site, history, 60.0)
    return Bundle.from_bytes(job.bundle({"care": train(job)}).to_bytes())


def alerts_of(bundle, history, until=None):
    """Through the real policy. Time goes on to `until`, if that is after the last reading."""
    log = AlertLog(AlertPolicy(""))
    out = Engine(bundle).feed(history.for_sensors(bundle.manifest.sensors).readings, until or history.end)
    log.take(out.concerns, out.now, out.contacts)
    return log.alerts
