import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edge_runtime.alerts.policy import AlertPolicy
from edge_runtime.data.readings import LATE, RECONNECTED, REPORTED, UNHEARD, Readings
from edge_runtime.data.sensors import Sensor
from edge_runtime.engine.engine import Engine
from edge_runtime.times import SECOND, to_instant
from tests.support.sites import recording_bundle
from tests.support.streams import run_in_pieces

STEP = 900
NAN = np.nan


def opened(rows, **sensor):
    """The second at which each alert opens."""
    seconds, values = zip(*rows, strict=True)
    engine = Engine(recording_bundle(Sensor(name="x", **sensor), step=STEP))
    out = engine.feed(
        Readings.of(np.array(seconds) * SECOND, [0] * len(rows), values), (seconds[-1] + 2 * STEP) * SECOND
    )
    changes = AlertPolicy("").feed(out.concerns, out.now)
    news = [change.alert for change in changes if change.is_news]
    alerts = [alert for alert in news if alert.state == "open" and alert.source == "limit"]
    return [to_instant(alert.time) // SECOND for alert in alerts]


@pytest.mark.parametrize(
    ("sensor", "rows", "seconds"),
    [
        pytest.param({"kind": "state", "high": 0.5}, [(1, 0), (905, 1)], [905], id="at once"),
        pytest.param({"high": 5}, [(1, 0), (905, 9), (906, NAN)], [905], id="though it then drops out"),
        pytest.param({"high": 80}, [(1, 20), (60, 180), *((60 * n, 20) for n in range(2, 15))], [60], id="a spike"),
        pytest.param({"kind": "state", "low": 0.5}, [(1, 1), (10, 0), (12, 1)], [10], id="a pulse downward"),
        pytest.param({"high": 0.7, "low": 0.7}, [(1, 0.7), (2, 7 * 0.1)], [], id="resting on it"),
        pytest.param({"high": 5, "lasting": 60}, [(1, 9), (50, 0), (100, 9)], [160], id="lasting"),
        pytest.param({"high": 5, "lasting": 60}, [(1, 9), (9, NAN)], [61], id="lasting, and dropping out"),
        pytest.param({"kind": "event", "high": 0}, [(905, 1)], [930], id="an event, within its slice of the step"),
        pytest.param({"kind": "event", "high": 2}, [(880, 1), (890, 1), (910, 1)], [930], id="across two steps"),
        pytest.param({"kind": "counter", "high": 50}, [(1, 0), (905, 1), (965, 99)], [990], id="a burst pipe"),
        pytest.param({"kind": "counter", "period": STEP, "high": 5}, [(5, 0), (905, 4), (1805, 10)], [1830], id="slow"),
        pytest.param({"kind": "counter", "period": 60, "high": 15}, [(60 * n, n) for n in range(60)], [], id="steady"),
    ],
)
def test_when_a_limit_alerts_at_a_long_step(sensor, rows, seconds):
    assert opened(rows, **sensor) == seconds


SENSORS = (
    Sensor(name="m", low=0.5, high=1.5, max_age=100),
    Sensor(name="n", kind="counter", high=1),
    Sensor(name="e", kind="event", low=1, high=2),
    Sensor(name="free"),
)
origins = st.sampled_from([REPORTED] * 4 + [LATE, UNHEARD, RECONNECTED])
rows = st.lists(
    st.tuples(st.sampled_from([0, 1, 20, 70]), st.integers(0, 3), st.sampled_from([0, 1, 2, NAN]), origins), min_size=1
)


@settings(max_examples=80)
@given(rows, st.data())
def test_limits_and_silences_do_not_depend_on_batching(rows, data):
    gaps, sensors, values, origins = map(np.array, zip(*rows, strict=True))
    readings = Readings.of(gaps.cumsum() * SECOND, sensors, np.where(origins == UNHEARD, NAN, values), origins)
    bundle, cuts = recording_bundle(*SENSORS, step=60), data.draw(st.lists(st.integers(0, len(rows))))
    assert run_in_pieces(bundle, readings, cuts) == run_in_pieces(bundle, readings)
