"""Teaching on a site with many sensors, all of which have drifted since training."""

import numpy as np

from edge_runtime.data.history import History
from edge_runtime.data.readings import Readings
from edge_runtime.data.sensors import Sensor
from edge_runtime.engine.engine import Engine
from edge_runtime.teaching import context
from edge_runtime.teaching.examples import NORMAL, Example
from edge_runtime.times import HOUR
from tests.training.tasks.anomaly.simulated import at, run, trained

SENSORS = tuple(Sensor(name=f"s{number}") for number in range(100))
TRAINED = 14 * 24
TAUGHT, REPEATED, ANOTHER = (TRAINED + 24 * day for day in (20, 24, 27))


def history_of(table, first, last):
    row, sensor = np.indices(table[first:last].shape).reshape(2, -1)
    return History(SENSORS, Readings.of(at(first + row, HOUR), sensor, table[first + row, sensor]))


def test_teaching_one_sensor_s_pattern_excuses_no_other(monkeypatch):
    monkeypatch.setattr(context, "MAX_EARLIER_READINGS", 4 * len(SENSORS))
    rng = np.random.default_rng(0)
    table = rng.normal(size=(ANOTHER + 24, len(SENSORS)))
    table[TRAINED:] += np.linspace(0, 4, len(table) - TRAINED)[:, None]
    for row, sensor in ((TAUGHT, 0), (REPEATED, 0), (ANOTHER, 1)):
        table[row : row + 8, sensor] += 15
    bundle = trained(history_of(table, 0, TRAINED), step=HOUR)
    history = history_of(table, TRAINED, len(table))
    asked = Example("1", "anomaly", NORMAL, at(TAUGHT, HOUR), at(TAUGHT + 12, HOUR), "", history)
    example = context.with_context(asked, history, bundle.manifest)

    engine = Engine(bundle)
    engine.teach(example)
    assert engine.tasks["anomaly"].unusual_in("1") == ["s0"]
    later = [past for past in run(bundle, history, [example]).alerts if past.opened > example.end]
    assert [(past.alert.sensors[0], past.opened) for past in later] == [("s1", at(ANOTHER, HOUR))]
