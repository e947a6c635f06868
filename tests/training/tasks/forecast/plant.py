"""A simulated site as a table of steps by sensors, and what a bundle makes of it."""

import numpy as np

from edge_runtime.data.history import History
from edge_runtime.data.readings import Readings
from edge_runtime.data.sensors import Sensor
from edge_runtime.engine.engine import Engine
from edge_runtime.times import DAY, SECOND
from training.config.site import Site
from training.core.job import Job
from training.tasks.pipeline import train_bundle

STEP, STEPS_A_DAY, DAYS_TRAINED, HORIZON = 600, 144, 14, 6
MONDAY = 20_458 * DAY
NAMES = ("room", "upstream", "downstream", "twin", "freezer", "constant", "unheard", "door")
SENSORS = tuple(
    Sensor(name=name, kind="state")
    if name == "door"
    else Sensor(name=name, period=STEP, unit="°C", high=-12, usual=(-19, -18, -17))
    if name == "freezer"
    else Sensor(name=name, period=STEP)
    for name in NAMES
)


def simulate(days):
    """`downstream` repeats `upstream` an hour later, `twin` at once; an open door cools the room."""
    rng, rows = np.random.default_rng(0), days * STEPS_A_DAY
    step, noise = np.arange(rows), rng.normal(0, 0.03, (4, rows))
    flow = np.convolve(rng.normal(size=rows + HORIZON + 59), 0.93 ** np.arange(60), "valid")
    door = (rng.random(rows) < 0.02).astype(float)
    room = 20 + 3 * np.sin(2 * np.pi * step / STEPS_A_DAY) - np.convolve(door, [0, 0.2, 0.4, 0.3, 0.1])[:rows]
    freezer = -18 + np.sin(2 * np.pi * step / 11)
    columns = room + noise[0], flow[HORIZON:], flow[:rows] + noise[1], flow[HORIZON:] + noise[2], freezer + noise[3]
    return np.column_stack([*columns, np.full(rows, 7.5), np.full(rows, np.nan), door])


def instant(row):
    return MONDAY + row * STEP * SECOND


def readings_of(table, first=0):
    row, sensor = np.indices(table.shape).reshape(2, -1)
    return Readings.of(instant(first + row), sensor, table.ravel())


def trained(table, sensors=SENSORS, **settings):
    site = Site.from_table({"site": {"timezone": "UTC"}, "forecast": settings})
    return train_bundle(Job(site, History(sensors, readings_of(table)), STEP), ["forecast"])


def forecasts(bundle, table, since, first=0, distrusted=()):
    """The results from row `since` on, of an engine that is fed `table` from row `first`."""
    engine = Engine(bundle)
    engine.stepping.distrusted[[NAMES.index(name) for name in distrusted]] = True
    out = engine.feed(readings_of(table[first:], first), wanted_from=instant(since))
    return out.results + engine.finish().results


def paths(results, name, field="values"):
    return np.array([getattr(result, field)[name] for result in results])


def future(table, name, since):
    """(rows from `since` that have a whole horizon after them, horizon)"""
    return np.lib.stride_tricks.sliding_window_view(table[since + 1 :, NAMES.index(name)], HORIZON)
