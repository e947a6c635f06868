import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from edge_runtime.data.history import History
from edge_runtime.data.readings import (
    BACKLOG,
    LATE,
    NO_READINGS,
    RECONNECTED,
    REPORTED,
    RESUMED,
    RETAINED,
    UNHEARD,
    Readings,
)
from edge_runtime.data.sensors import Sensor
from edge_runtime.stream import step_grid as steps_module
from edge_runtime.stream import stream as stream_module
from edge_runtime.stream.step_grid import MAX_IDLE_STEPS, StepGrid, all_steps
from edge_runtime.stream.steps import Steps
from edge_runtime.stream.stream import Stream
from edge_runtime.stream.windows import Windows
from edge_runtime.times import DAY, MINUTE, SECOND

NAN = np.nan
EVERY_KIND = (
    Sensor(name="m", period=10, max_age=25),
    Sensor(name="s", kind="state"),
    Sensor(name="e", kind="event"),
    Sensor(name="n", kind="counter", max_age=40),
    Sensor(name="c", kind="category", categories=("a", "b", "c")),
    Sensor(name="p", kind="counter", period=10, max_age=40),
)


def one_sensor(*rows, **sensor):
    seconds, values = zip(*rows, strict=True)
    readings = Readings.of(np.array(seconds) * SECOND, np.zeros(len(rows)), values)
    return all_steps(History((Sensor(name="x", **sensor),), readings), MINUTE)


@pytest.mark.parametrize(
    ("sensor", "rows", "values"),
    [
        pytest.param({}, [(60, 1), (61, 2), (120, 4), (240, 5)], [1, 3, 4, 5], id="mean, then the last is held"),
        pytest.param({"max_age": 130}, [(60, 1), (360, 2)], [1, 1, 1, NAN, NAN, 2], id="held up to max_age"),
        pytest.param({}, [(60, 1), (120, NAN), (240, 2)], [1, NAN, NAN, 2], id="reported missing"),
        pytest.param({"kind": "state"}, [(60, 0), (70, 1), (72, 0), (180, 0)], [0, 1, 0], id="a pulse survives"),
        pytest.param({"kind": "event"}, [(10, 1), (20, 1), (180, 1)], [2, 0, 1], id="events are counted"),
        pytest.param(
            {"kind": "counter"}, [(60, 5), (120, 8), (180, 0), (240, 2), (300, 4)], [NAN, 3, 3, 3, 2], id="a reset"
        ),
        pytest.param(
            {"kind": "counter"}, [(60, 5), (120, 8), (180, NAN), (300, 20)], [NAN, 3, NAN, NAN, 4], id="an outage"
        ),
        pytest.param(
            {"kind": "counter", "period": 60}, [(60, 5), (120, 8), (240, 16)], [NAN, 3, 3, 4], id="a lost report"
        ),
        pytest.param({"kind": "category"}, [(50, 0), (60, 2), (120, 1)], [2, 1], id="categories are not averaged"),
    ],
)
def test_step_values(sensor, rows, values):
    assert_array_equal(one_sensor(*rows, **sensor).value[:, 0], values)


def test_a_missing_sensor_keeps_its_last_value_and_ages():
    steps = one_sensor((60, 1), (300, 2), max_age=70)
    assert_array_equal(steps.last[:, 0], [1, 1, 1, 1, 2])
    assert_array_equal(steps.age[:, 0], [0, 60, 120, 180, 0])


def test_a_large_counter_loses_no_increment():
    assert one_sensor((60, 4_000_000_000), (120, 4_000_000_001), kind="counter").value[1, 0] == 1


def test_catching_up_after_years_is_bounded():
    steps = one_sensor((60, 1), (10 * 365 * 86400, 2))
    assert len(steps) == MAX_IDLE_STEPS + 2
    assert (steps.time[-1], steps.value[-1, 0]) == (10 * 365 * DAY, 2)


def test_a_long_step_of_a_busy_site_does_not_keep_its_readings():
    stream, grid = Stream(EVERY_KIND), StepGrid(EVERY_KIND, DAY)
    tracemalloc.start()
    for second in range(1, 1001):
        assert not [*grid.feed(stream.feed(Readings.of([second * SECOND] * 1000, [0] * 1000, [second] * 1000)))]
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < 5e6  # a million readings are 40 MB
    assert next(grid.finish(stream.now)).value[0, 0] == 500.5


def test_repeats_and_retained_values_are_not_events():
    readings = Readings.of([1, 2, 3, 4, 5], [1, 1, 1, 2, 2], [1, 1, 0, 1, 1], [RETAINED, 0, 0, 0, 0])
    assert Stream(EVERY_KIND).feed(readings).is_event.tolist() == [False, False, True, True, True]


def test_a_late_reading_counts_if_it_is_its_sensors_newest_and_a_backlog_reaches_no_task():
    stream = Stream(EVERY_KIND)
    seconds = np.array([1000, 100, 999, 998, 1001])
    batch = stream.feed(Readings.of(seconds * SECOND, [1, 0, 0, 0, 0], [1, 2, 3, 4, 5], [0, 0, 0, 0, BACKLOG]))
    assert (batch.readings.value.tolist(), stream.late) == ([1, 2, 3], 2)
    assert batch.readings.origin.tolist() == [REPORTED, LATE, REPORTED]
    assert batch.is_event.tolist() == [True, False, True]
    assert batch.stamped[2] == 999 * SECOND


rows = st.lists(
    st.tuples(
        st.sampled_from([0, 0, 1, 1, 3, 10, 30, 90, -1, -3, -80]),
        st.integers(0, 5),
        st.sampled_from([0, 1, 2, NAN]),
        st.sampled_from([0, 0, 0, 0, 0, RETAINED, BACKLOG, LATE, UNHEARD, UNHEARD, RESUMED, RECONNECTED]),
        st.booleans(),
    ),
    min_size=1,
    max_size=60,
)


def stepped(pieces, idle_ticks):
    stream, grid, steps, seen = Stream(EVERY_KIND), StepGrid(EVERY_KIND, 10 * SECOND), [], []
    changes = []
    for piece in pieces:
        for readings in (piece, NO_READINGS)[: 1 + idle_ticks]:
            batch = stream.feed(readings)
            steps += grid.feed(batch)
            each = batch.readings
            changes += [(c.time, sensor, c.heard) for c in batch.hearing for sensor in c.sensors]
            assert batch.gaps == np.flatnonzero(np.isnan(each.value) | np.isnan(batch.previous)).tolist()
            seen += zip(
                each.time, each.sensor, map(str, each.value), map(str, batch.previous), batch.is_event, strict=True
            )
    return [*steps, *grid.finish(stream.now)], (seen, changes)


@settings(max_examples=400)
@given(rows=rows, idle_steps=st.sampled_from([2, MAX_IDLE_STEPS]), most_waiting=st.sampled_from([0, 50_000]))
def test_any_batching_gives_the_same_steps_and_events(rows, idle_steps, most_waiting):
    gaps, sensors, values, origins, cut = zip(*rows, strict=True)
    values = np.where(np.equal(origins, UNHEARD), NAN, values)
    readings = Readings.of((10_000 + np.cumsum(gaps)) * SECOND, sensors, values, origins)
    pieces = [readings[piece] for piece in np.split(np.arange(len(rows)), np.flatnonzero(cut))]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(steps_module, "MAX_IDLE_STEPS", idle_steps)
        patch.setattr(steps_module, "_MOST_WAITING", most_waiting)
        cut_up, cut_seen = stepped(pieces, True)
        patch.setattr(steps_module, "_MOST_WAITING", 50_000)
        patch.setattr(stream_module, "_FEW", -1)  # the whole goes through the array path, however short
        whole, whole_seen = stepped([readings], False)
    assert whole_seen == cut_seen
    assert bool(whole) == bool(cut_up)
    for column in Steps.__match_args__ if whole else ():
        assert_array_equal(getattr(Steps.joined(whole), column), getattr(Steps.joined(cut_up), column))


@given(sizes=st.lists(st.integers(0, 100), max_size=8), length=st.integers(1, 9))
def test_windows_end_at_each_row_whatever_the_batches(sizes, length):
    windows, start, views = Windows(length, (), fill=-1), 0, []
    for size in sizes:
        views.append(windows.push(np.arange(start, start + size)))
        start += size
    wanted = np.maximum(np.arange(start)[:, None] + np.arange(1 - length, 1), -1)
    assert_array_equal(np.concatenate([np.empty((0, length)), *views]), wanted)


@pytest.mark.parametrize(
    ("lost", "back", "unheard"),
    [
        pytest.param(119, 122, [], id="a restart across a step's end"),
        pytest.param(61, 235, [1, 2, 3], id="most of three steps"),
        pytest.param(100, 200, [2], id="a third, a whole and a third"),
    ],
)
def test_a_step_is_unknown_if_most_of_it_was_unheard(lost, back, unheard):
    sensors = EVERY_KIND[1:3]
    rows = [(60, 0, 1, REPORTED), *((lost, n, NAN, UNHEARD) for n in (0, 1)), (back, 0, 1, RESUMED)]
    seconds, *columns = zip(*rows, (back, 1, NAN, RESUMED), (300, 0, 1, REPORTED), strict=True)
    steps = all_steps(History(sensors, Readings.of(np.array(seconds) * SECOND, *columns)), MINUTE)
    wanted = np.isin(np.arange(5), unheard)
    assert_array_equal(steps.unheard, np.transpose([wanted, wanted]))
    assert_array_equal(steps.value, np.where(steps.unheard, NAN, [1, 0]))
    assert_array_equal(steps.age[:4, 0], [0, 60, 120, 180])
