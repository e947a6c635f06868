"""A simulated plant: five tanks that share the weather, a stranger that wanders alone, and a pump."""

import numpy as np
from scipy.signal import lfilter

from edge_runtime.data.history import History
from edge_runtime.data.readings import Readings
from edge_runtime.data.sensors import Sensor
from edge_runtime.times import MINUTE

START = 1_767_225_600_000_000
STEP = 10 * MINUTE
TANKS = [f"tank{n}/temperature" for n in range(5)]
NAMES = [*TANKS, "stranger", "pump"]
SENSORS = tuple(
    Sensor(name=name, kind="state" if name == "pump" else "measurement", period=600, max_age=2100) for name in NAMES
)


def wander(rng, shape, memory):
    return lfilter([1], [1, -memory], rng.normal(size=shape), axis=0)


def table(rows, seed=0):
    rng = np.random.default_rng(seed)
    tanks = 40 + 3 * np.arange(5) + wander(rng, (rows, 1), 0.95) + 0.1 * wander(rng, (rows, 5), 0.9)
    pump = (rng.random(rows) < 0.02).cumsum() % 2
    return np.column_stack([tanks, wander(rng, rows, 0.9995), pump]).round(2)


def history(values, sensors=SENSORS, first_row=0):
    row, sensor = np.indices(values.shape).reshape(2, -1)
    return History(sensors, Readings.of(START + (first_row + row) * STEP, sensor, values.ravel()))
