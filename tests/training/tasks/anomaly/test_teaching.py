from dataclasses import replace

import numpy as np
import pytest

from edge_runtime.engine.engine import Engine
from edge_runtime.errors import KithError
from tests.support.streams import roughly
from tests.training.tasks.anomaly.simulated import at, history_of, normal, plant, run


def opened_at(bundle, columns, *taught):
    history = history_of(columns)
    alerts = run(bundle, history, [normal(history, *rows) for rows in taught]).alerts
    return [round((past.opened - at(0)) / (at(100) - at(0))) * 100 for past in alerts]


def test_the_taught_pattern_stops_alarming_and_others_still_do(bundle):
    columns = plant(2000, seed=2)
    for start, rise in ((200, 3), (500, 3.2), (800, -3), (1100, 9)):
        columns["tank/temperature"][start : start + 40] += rise
    columns["pump/flow"][1400:1440] += 40
    assert opened_at(bundle, columns) == [200, 500, 800, 1100, 1400]
    assert opened_at(bundle, columns, (200, 240)) == [200, 800, 1100, 1400]


def test_a_repeat_at_another_point_of_the_cycle_is_excused(bundle, later):
    for start in (200, 515, 840):
        later["press/force"][start : start + 30] += 150
    assert opened_at(bundle, later, (200, 230)) == [200]


def test_a_taught_shape_is_excused_and_another_shape_is_not(bundle, later):
    force = later["press/force"]
    for start in (195, 495):
        force[start : start + 30] = force[start]
    force[795:855] = 100 + 30 * np.cos(np.arange(60) * 2 * np.pi / 15)
    assert opened_at(bundle, later) == [200, 500, 800]
    assert opened_at(bundle, later, (195, 300)) == [200, 800]


def test_another_sensor_s_fault_shows_during_a_taught_pattern(bundle, later):
    later["tank/temperature"][200:240] += 3
    later["tank/temperature"][600:640] += 3
    later["pump/flow"][610:630] += 40
    history = history_of(later)
    second = run(bundle, history, [normal(history, 200, 240)]).alerts[1]
    assert second.opened == at(610) and "tank/temperature" not in second.alert.sensors


def test_scores_after_a_lesson_do_not_depend_on_batching(bundle):
    columns = {name: column[:330] for name, column in plant(1200, seed=1).items()}
    for name in columns:
        columns[name][100:120] *= 2
    history, scores = history_of(columns), []
    for size in (len(history.readings), len(columns)):
        (engine := Engine(bundle)).teach(normal(history, 100, 120))
        pieces = (history.readings[start : start + size] for start in range(0, len(history.readings), size))
        scores.append([result.score for piece in pieces for result in engine.feed(piece).results])
    assert scores[0] == roughly(scores[1])


def test_forgetting_undoes_it(bundle, later):
    later["tank/temperature"][200:240] += 3
    history, engine = history_of(later), Engine(bundle)
    engine.teach(example := normal(history, 200, 240))
    engine.forget(example.id)
    assert engine.feed(history.readings).results == Engine(bundle).feed(history.readings).results


def test_what_cannot_be_learned_is_refused_with_the_reason(bundle, later):
    history = history_of(later)
    with pytest.raises(KithError, match="only be taught the label 'normal'"):
        Engine(bundle).teach(replace(normal(history, 200, 240), label="odd"))
    with pytest.raises(KithError, match="nothing was judged"):
        Engine(bundle).teach(normal(history, 0, 2))
