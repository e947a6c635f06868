import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_runtime.data.history import History
from edge_runtime.data.readings import NO_READINGS, REPORTED, RETAINED, Readings
from edge_runtime.data.sensors import Sensor
from edge_runtime.stream.stream import Stream
from edge_runtime.tasks.activity.snapshots import KNOWN, LONG_AGO, SUMS, VALUE
from edge_runtime.tasks.activity.spec import Scales, TraceSpec
from edge_runtime.tasks.activity.traces import Traces
from edge_runtime.times import DAY, MINUTE, SECOND
from tests.support.flat import START, live_in_flat
from training.tasks.activity.walking import snapshots_at, with_dead_sensors

SENSORS = (
    Sensor(name="a", kind="state"),
    Sensor(name="b", kind="state"),
    Sensor(name="power"),
    Sensor(name="water", kind="counter"),
    Sensor(name="button", kind="event"),
)
A, B, POWER, WATER, BUTTON = range(5)
SCALES = Scales(events=(4,), moves=(3,), visits=(2,), seconds=(50,))


def walked(rows, now=0, origin=None, timezone="UTC", **inputs):
    """`rows` are (second, sensor, value). Gives the seconds of the moments, and the moments."""
    traces = Traces(SENSORS, TraceSpec(sensors=tuple(each.name for each in SENSORS), scales=SCALES, **inputs), timezone)
    second, sensor, value = zip(*rows, strict=True)
    batch = Stream(SENSORS).feed(Readings.of(START + np.array(second) * SECOND, sensor, value, origin), START + now)
    seconds = []
    for time in traces.walk(batch):
        seconds.append((time - START) / SECOND)
        traces.snapshot()
    return seconds, traces.taken()


@given(st.lists(st.tuples(st.integers(0, 40), st.sampled_from([A, B])), min_size=1, max_size=30))
def test_sums_are_firings_decayed_on_each_clock(firings):
    second, sensor = np.cumsum([gap for gap, _ in firings]), np.array([which for _, which in firings])
    value = [np.count_nonzero(sensor[: row + 1] == which) % 2 for row, which in enumerate(sensor)]
    _, moments = walked(list(zip(second, sensor, value, strict=True)))
    each, visited, on = np.ones(len(sensor)), np.zeros(len(sensor)), np.flatnonzero(value)
    visited[on] = np.diff(sensor[on], prepend=-1) != 0
    clocks = np.array([each.cumsum(), np.cumsum(np.diff(sensor, prepend=-1) != 0), visited.cumsum(), second]).T
    added = np.array([each, each, visited, each]).T
    for which in (A, B):
        wanted = (added * np.exp((clocks - clocks[-1]) / [4, 3, 2, 50]))[sensor == which].sum(0)
        decay = np.exp((moments.stamps[-1, which] - moments.now[-1, :-1]) / [4, 3, 2, 50])
        assert moments.held[-1, which, SUMS:] * decay == pytest.approx(wanted, rel=1e-5)


def test_meters_add_up_their_changes_and_leave_the_event_clocks_alone():
    rows = [(0, A, 1), (0, POWER, 100), (0, WATER, 5000), (0, POWER, 160), (0, WATER, 5003), (0, WATER, 1)]
    _, moments = walked([*rows, (0, WATER, 3)], now=1)
    assert moments.now[-1, :2].tolist() == [1, 1]
    assert moments.held[-1, POWER].tolist() == [160, 1, 60, 60, 60, 60]
    assert moments.held[-1, WATER].tolist() == [0, 1, 5, 5, 5, 5]  # 3, a reset, then 2


def test_a_button_fires_on_every_press_and_a_repeated_state_does_not():
    seconds, moments = walked([(0, BUTTON, 1), (1, BUTTON, 1), (2, A, 1), (3, A, 1)])
    assert seconds == [0, 1, 2]
    assert moments.now[:, 0].tolist() == [1, 2, 3]


def test_a_retained_value_sets_the_state_and_is_no_firing():
    seconds, moments = walked([(0, A, 1), (1, B, 1)], origin=[RETAINED, REPORTED])
    assert seconds == [1]
    assert (moments.held[0, A, VALUE], moments.stamps[0, A, 0]) == (1, LONG_AGO)


def test_a_missing_sensor_is_masked_and_its_return_is_no_firing():
    _, moments = walked([(0, A, 1), (1, A, np.nan), (2, B, 1), (3, A, 1)])
    assert not moments.held[1, A].any()
    assert (moments.stamps[1, A] == LONG_AGO).all()
    assert moments.held[2, A].tolist() == moments.held[0, A].tolist()
    assert moments.now[2, 0] == moments.now[1, 0]


def test_ticks_fill_a_silence_and_never_precede_the_first_event():
    seconds, _ = walked([(0, A, np.nan), (500, A, 1), (620, A, 0)], now=745 * SECOND)
    assert seconds == [500, 560, 620, 680, 740]


def test_time_in_which_every_sensor_is_missing_has_no_tick_and_ages_nothing():
    lost = [(30, sensor, np.nan) for sensor in range(len(SENSORS))]
    seconds, snapshots = walked([(0, A, 1), *lost, (1030, A, 1)], now=1100 * SECOND, origin=[0] * 6 + [RETAINED])
    assert seconds == [0, 1090]
    assert snapshots.now[-1, 3] - snapshots.stamps[-1, A, 3] == 90


def test_catching_up_on_ten_years_is_bounded():
    seconds, _ = walked([(0, A, 1)], now=3650 * DAY)
    assert len(seconds) < 6000
    assert seconds[-1] > 3640 * 86400


def test_the_time_of_the_week_is_local():
    _, moments = walked([(60, A, 1)], timezone="Asia/Kolkata")  # START is a Monday's midnight in UTC
    assert moments.now[0, -1] == 5.5 * 3600 + 60


def test_the_window_holds_forward_imputed_values():
    _, moments = walked([(0, A, 1), (1, B, 1), (2, A, 0)], window=4)
    assert moments.window[-1, :, [A, B], VALUE].tolist() == [[0, 1, 1, 0], [0, 0, 1, 1]]
    assert moments.window[-1, :, B, KNOWN].tolist() == [0, 0, 1, 1]


def test_training_sees_what_the_gateway_would_with_sensors_dead():
    history, _ = live_in_flat(40, seed=0)
    inputs = TraceSpec(sensors=tuple(sensor.name for sensor in history.sensors), scales=SCALES)
    broken = with_dead_sensors(history, 0.5, np.random.default_rng(0))
    assert 0.5 < np.isfinite(broken.readings.value).sum() / len(history.readings) < 0.9
    traces, times = Traces(history.sensors, inputs, "UTC"), []
    for time in traces.walk(Stream(history.sensors).feed(broken.readings, history.end)):
        times.append(time)
        traces.snapshot()
    instants = np.arange(times[0], history.end, MINUTE // 7)
    in_force = traces.taken()[np.searchsorted(times, instants, side="right") - 1]
    parts = [each.inputs() for each in snapshots_at(broken, inputs, "UTC", instants)]
    for got, wanted in zip(zip(*parts, strict=True), in_force.inputs(), strict=True):
        assert np.array_equal(np.concatenate(got), wanted)


def test_an_instant_before_any_event_sees_nothing():
    (moments,) = snapshots_at(History(SENSORS, NO_READINGS), TraceSpec(sensors=("a",)), "UTC", np.array([START]))
    assert not moments.held.any()
