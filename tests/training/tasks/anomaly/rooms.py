"""A simulated house at ten-minute steps, whose sensors report on change."""

import msgspec
import numpy as np
from scipy.signal import lfilter

from edge_runtime.data.history import History
from edge_runtime.data.readings import Readings
from edge_runtime.data.sensors import Sensor
from edge_runtime.engine.engine import Engine
from edge_runtime.tasks.state import TaskState
from edge_runtime.times import MINUTE, SECOND, micros
from tests.training.tasks.anomaly.simulated import at, trained

STEP = 10 * MINUTE
DAY = 144
TRAINED = 12 * DAY
ROOMS = [f"{place}/temperature" for place in ("bath", "bed", "hall", "kitchen", "office")]
BED, HALL = ROOMS[1:3]
FREEZER, VANE = "freezer/temperature", "roof/wind"
SENSORS = tuple(Sensor(name=name, angle=name == VANE, place=name.partition("/")[0]) for name in [*ROOMS, FREEZER, VANE])


def house(days):
    """The twelve days that are trained on, and so many more. They start alike whatever their number."""
    rows = TRAINED + days * DAY
    noise = np.random.default_rng(0).normal(size=(rows, 13)).T

    def wandering(shocks, steps, size):
        return size * lfilter([np.sqrt(2 / steps)], [1, 1 / steps - 1], shocks)

    shared = wandering(wandering(noise[0], 400, 1.0), 12, 0.2) + 0.8 * np.sin(2 * np.pi * np.arange(rows) / DAY)
    columns = {
        name: 20 + number + shared + wandering(noise[1 + number], 30, 0.15) + 0.03 * noise[6 + number]
        for number, name in enumerate(ROOMS)
    }
    return columns | {FREEZER: -18 + 0.3 * noise[11], VANE: wandering(noise[12], 20, 25)}


def row_of(day):
    return TRAINED + round(day * DAY)


def history_of(columns, first=TRAINED, last=None, decimals=2):
    table = np.column_stack(list(columns.values()))[first:last].round(decimals)
    table[:, -1] %= 360
    row, sensor = np.nonzero(~(np.diff(table, axis=0, prepend=np.inf) == 0))
    return History(SENSORS, Readings.of(at(first + row, STEP), sensor, table[row, sensor]))


def train(columns, last=TRAINED, decimals=2, **settings):
    return trained(history_of(columns, 0, last, decimals), step=STEP, **settings)


def restarted(engine, bundle, columns, row):
    """A new engine on that bundle, restored from the old one's state and warmed up to just before `row`."""
    states = msgspec.json.decode(msgspec.json.encode(engine.save_state()), type=dict[str, TaskState])
    new = Engine(bundle)
    assert new.restore_state(states) == []
    feed(new, columns, row - micros(bundle.lookback) // STEP, row)
    return new


def feed(engine, columns, first, last):
    """Gives the output of the steps from row `first` to just before `last`."""
    return engine.feed(history_of(columns, first, last).readings, at(last - 1, STEP) + 10 * SECOND)


def about_anomalies(out):
    return [concern for concern in out.concerns if concern.key.startswith("anomaly/")]
