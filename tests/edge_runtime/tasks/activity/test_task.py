from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from edge_runtime.data.history import History
from edge_runtime.data.readings import Readings
from edge_runtime.data.sensors import Sensor
from edge_runtime.engine.engine import Engine
from edge_runtime.errors import KithError
from edge_runtime.teaching.examples import Example
from edge_runtime.times import DAY, MINUTE, SECOND, micros, to_instant
from tests.support.flat import (
    HAUNTS,
    NAMES,
    START,
    USUAL,
    accuracy,
    live_in_flat,
    trained,
    truth_of,
    with_sensor,
)
from tests.support.streams import roughly, run_in_pieces
from training.core.replay import results_of

LATER = START + 3 * DAY


@pytest.fixture(scope="module")
def bundle():
    return trained(*live_in_flat(200, seed=0), steps=300)


@pytest.fixture(scope="module")
def later():
    return live_in_flat(40, seed=1, start=LATER)


def example(history, span, name="one", label=None):
    start, end, true = span
    return Example(name, "activity", label or true, start, end - 1, "", history.between(history.start, end - 1))


def test_it_recognises_later_time(bundle, later):
    assert accuracy(bundle, *later) > 0.95


def test_every_event_has_one_result_from_the_first_on(bundle, later):
    times = [to_instant(result.time) for result in results_of(bundle, later[0])]
    assert len(set(times)) == len(times)
    assert set(times) >= set(later[0].readings.time.tolist())


def test_meters_give_one_result_a_second_at_their_last_reading_however_they_are_batched():
    def metered(history):
        time = history.start + np.arange(1, 41) * SECOND // 4
        return with_sensor(history, Sensor(name="power"), time, np.arange(40.0))

    history, labels = live_in_flat(40, seed=0)
    bundle, meter = trained(metered(history), labels, steps=20), metered(history).readings
    meter = meter[meter.sensor == len(NAMES)][:38]
    times = [to_instant(result.time) for result in results_of(bundle, History(bundle.manifest.sensors, meter))]
    assert times == [*meter.time[3::4], meter.time[-1]]
    assert run_in_pieces(bundle, meter, [1, 2, 7]) == roughly(run_in_pieces(bundle, meter))


def test_away_is_published_while_nothing_fires(bundle):
    engine, door = Engine(bundle), NAMES.index("door")
    engine.feed(Readings.of([LATER, LATER + SECOND], [door, door], [1, 0]))
    results = engine.feed(Readings.of([], [], []), LATER + 10 * MINUTE).results
    assert [result.label for result in results] == ["Away"] * 9


def test_it_has_more_doubt_in_an_activity_that_it_never_saw(bundle):
    history, labels = live_in_flat(40, seed=2, activities=(*USUAL, "Cleaning"), start=LATER)
    results = results_of(bundle, history)
    confidence, unknown = (
        np.array([each.confidence for each in results]),
        np.equal(truth_of(results, labels), "Cleaning"),
    )
    assert 1 - confidence[unknown].mean() > 3 * (1 - confidence[~unknown].mean())


def test_a_change_names_the_sensors_of_the_new_activity(bundle, later):
    changes = [new for old, new in pairwise(results_of(bundle, later[0])) if new.label != old.label]
    named = [NAMES.index(change.sensors[0]) in HAUNTS.get(change.label, [NAMES.index("door")]) for change in changes]
    assert len(named) > 20
    assert np.mean(named) > 0.9


@pytest.mark.parametrize("announced", [True, False])
def test_it_bears_a_dead_sensor_in_every_room(bundle, later, announced):
    history, labels = later
    dead, readings = [0, 2, 4], history.readings
    died = LATER + 30 * MINUTE
    heard = readings[(readings.time < died) | ~np.isin(readings.sensor, dead)]
    notice = Readings.of([died] * 3, dead, [np.nan] * 3)[: 3 * announced]
    assert accuracy(bundle, History(history.sensors, Readings.joined([heard, notice]).in_time_order()), labels) > 0.9


def test_an_engine_warmed_over_the_lookback_agrees_with_one_that_never_stopped(bundle):
    history, _ = live_in_flat(900, seed=3, start=LATER)
    since = history.end - 60 * MINUTE
    recent = history.between(since - micros(bundle.lookback), history.end)
    assert len(recent.readings) < len(history.readings) / 2
    whole, warmed = (Engine(bundle).feed(each.readings, wanted_from=since).results[-100:] for each in (history, recent))
    assert [each.label for each in warmed] == [each.label for each in whole]
    assert [each.confidence for each in warmed] == pytest.approx([each.confidence for each in whole], abs=0.03)


def test_without_the_clock_only_the_order_of_events_counts(later):
    bundle, (history, _) = trained(*live_in_flat(60, seed=0), clock=False), later
    gaps = np.random.default_rng(0).integers(1, DAY, len(history.readings))
    warped = History(history.sensors, replace(history.readings, time=START + np.cumsum(gaps)))
    real, other = ([(r.label, r.confidence, r.sensors) for r in results_of(bundle, each)] for each in (history, warped))
    assert real == other
    assert len(real) == len(history.readings)


def test_three_taught_intervals_add_an_activity_and_spare_the_others(bundle):
    history, labels = live_in_flat(60, seed=4, activities=(*USUAL, "Cleaning"), start=LATER)
    taught = [example(history, span, str(span)) for span in labels.spans() if span[2] == "Cleaning"][:3]
    assert accuracy(bundle, history, labels, taught, only="Cleaning") > 0.5
    assert min(accuracy(bundle, history, labels, taught, only=label) for label in USUAL) > 0.85


def test_teaching_a_trained_label_corrects_what_is_like_the_example_and_spares_the_rest(bundle):
    history, labels = live_in_flat(60, seed=4, activities=(*USUAL, "Cleaning"), start=LATER)
    taught = [example(history, next(span for span in labels.spans() if span[2] == "Cleaning"), label="Working")]

    def share_called_working(examples):
        results = results_of(bundle, history, examples)
        pairs = zip(results, truth_of(results, labels), strict=True)
        return np.mean([result.label == "Working" for result, true in pairs if true == "Cleaning"])

    assert share_called_working(taught) > share_called_working([]) + 0.2
    assert min(accuracy(bundle, history, labels, taught, only=label) for label in USUAL) > 0.9


def test_forgetting_undoes_teaching(bundle, later):
    history, labels = later
    engine = Engine(bundle)
    engine.teach(example(history, labels.spans()[5], label="Reading"))
    assert engine.tasks["activity"].labels[-1] == "Reading"
    engine.forget("one")
    assert engine.feed(history.readings).results == Engine(bundle).feed(history.readings).results


def test_forgetting_the_published_activity_publishes_another(bundle):
    history, labels = live_in_flat(2, seed=4, activities=("Cleaning",), start=LATER)
    engine = Engine(bundle)
    engine.teach(example(history, labels.spans()[0]))
    assert engine.feed(history.readings[:-1]).results[-1].label == "Cleaning"
    engine.forget("one")
    assert engine.feed(history.readings[-1:]).results[0].label in USUAL


def test_a_taught_label_takes_the_trained_spelling(bundle, later):
    engine = Engine(bundle)
    engine.teach(example(later[0], later[1].spans()[5], label="cooking"))
    assert engine.tasks["activity"].labels == tuple(sorted(USUAL))


def test_an_interval_before_any_event_is_refused(bundle, later):
    with pytest.raises(KithError, match="choose a longer one"):
        Engine(bundle).teach(example(later[0], (START, START + MINUTE, "Reading")))
