"""A simulated flat in which each activity has its own two sensors, and helpers around it."""

import numpy as np

from edge_runtime.data.history import History
from edge_runtime.data.readings import Readings
from edge_runtime.data.sensors import Sensor
from edge_runtime.times import MINUTE, SECOND, to_instant
from training.config.site import Site
from training.core.job import Job
from training.core.replay import results_of
from training.history.labels import Labels
from training.tasks.pipeline import train_bundle

START = 1_767_571_200 * SECOND
NAMES = ("stove", "sink", "shower", "mirror", "desk", "chair", "door")
SENSORS = tuple(Sensor(name=name, kind="state") for name in NAMES)
HAUNTS = {"Cooking": (0, 1), "Washing": (2, 3), "Working": (4, 5), "Cleaning": (1, 3, 4)}
USUAL = ("Cooking", "Washing", "Working", "Away")


def live_in_flat(spells, seed, activities=USUAL, start=START):
    """Away is one use of the door and 20 minutes of silence. The other spells are 15 pulses."""
    rng, now, rows, spans = np.random.default_rng(seed), start, [], []
    for _ in range(spells // len(activities)):
        for label in rng.permutation(activities).tolist():
            began = now
            for sensor in [NAMES.index("door")] if label == "Away" else rng.choice(HAUNTS[label], 15):
                rows += [(now, sensor, 1), (now + 2 * SECOND, sensor, 0)]
                now += int(rng.integers(5, 20)) * SECOND
            now += 20 * MINUTE * (label == "Away")
            spans.append((began, now, label))
    return History(SENSORS, Readings.of(*zip(*rows, strict=True))), Labels.flattened(spans)


def job_of(history, labels, **settings):
    site = Site.from_table({"site": {"timezone": "UTC"}, "activity": {"steps": 150} | settings})
    return Job(site, history, 60.0, labels)


def trained(history, labels, **settings):
    return train_bundle(job_of(history, labels, **settings), ["activity"])


def with_sensor(history, sensor, time, value):
    added = Readings.of(time, np.full(len(time), len(history.sensors)), value)
    return History((*history.sensors, sensor), Readings.joined([history.readings, added]).in_time_order())


def truth_of(results, labels):
    return [labels.names[code] for code in labels.at(np.array([to_instant(result.time) for result in results]))]


def accuracy(bundle, history, labels, examples=(), only=None):
    results = results_of(bundle, history, examples)
    pairs = zip(results, truth_of(results, labels), strict=True)
    return np.mean([result.label == true for result, true in pairs if only in (None, true)])
