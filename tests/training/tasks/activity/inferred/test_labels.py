from itertools import product

import numpy as np
import pytest

from edge_runtime.data.history import History
from edge_runtime.data.readings import Readings
from edge_runtime.times import DAY, HOUR, MINUTE, SECOND
from tests.support.resident import START, lived, with_events, without
from training.history.labels import Labels
from training.roles.role import roles_of
from training.tasks.activity.inferred.hmm import forward_backward
from training.tasks.activity.inferred.labels import infer_labels


@pytest.fixture(scope="module")
def home():
    return lived(days=4)


def inferred(history, given=None):
    return infer_labels(history, list(roles_of(history.sensors, {}).values()), "UTC", given)


def said(labels, instants):
    return np.array([*labels.names, ""])[labels.at(np.asarray(instants))]


def recall(labels, truth):
    minutes = np.arange(START + 8 * HOUR, truth.end[-1], MINUTE)
    true, given = said(truth, minutes), said(labels, minutes)
    return {name: np.mean(given[true == name] == name) for name in truth.names}


def test_forward_backward_agrees_with_summing_over_every_path():
    rng = np.random.default_rng(0)
    transitions, likelihood = rng.dirichlet(np.ones(3), 3), rng.random((6, 3))
    posterior, moves = np.zeros((6, 3)), np.zeros((3, 3))
    for path in map(np.array, product(range(3), repeat=6)):
        weight = likelihood[range(6), path].prod() * transitions[path[:-1], path[1:]].prod()
        posterior[range(6), path] += weight
        np.add.at(moves, (path[:-1], path[1:]), weight)
    got = forward_backward(transitions, np.log(likelihood))
    assert got[0] == pytest.approx(posterior / posterior[0].sum(), rel=1e-5)
    assert got[1] == pytest.approx(moves / posterior[0].sum())


def test_it_finds_each_activity_from_the_names_alone(home):
    assert min(recall(inferred(home[0]), home[1]).values()) > 0.75


def test_a_sensor_that_fires_by_itself_does_not_end_an_outing(home):
    history, truth = home
    times = np.sort(np.random.default_rng(0).integers(START, history.end, 200))
    draughty = with_events(
        history, [(time + late, "living/motion", late == 0) for time in times for late in (0, SECOND)]
    )
    assert recall(inferred(draughty), truth)["away"] > 0.9


def test_a_hole_in_the_recording_and_unheard_time_get_no_label(home):
    history, _ = home
    holed = without(history, START + DAY + 13 * HOUR + 30 * MINUTE, START + 3 * DAY + 20 * HOUR)
    assert said(inferred(holed), [START + 2 * DAY + 12 * HOUR]) == [""]
    count, lost = len(history.sensors), START + DAY + 2 * HOUR
    marks = Readings.of([lost] * count, range(count), [np.nan] * count)
    cut = without(history, lost, lost + 2 * HOUR)
    unheard = History(cut.sensors, Readings.joined([cut.readings, marks]).in_time_order())
    assert said(inferred(unheard), [lost - HOUR, lost + HOUR]).tolist() == ["sleeping", ""]


def test_a_given_label_steers_it(home):
    history, _ = home
    evening = START + DAY + 20 * HOUR
    given = Labels.flattened([(evening, evening + HOUR, "Sleeping")])
    assert [said(inferred(history, each), [evening + HOUR // 2])[0] for each in (None, given)] == [
        "relaxing",
        "sleeping",
    ]
