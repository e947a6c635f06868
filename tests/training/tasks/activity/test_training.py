import numpy as np
import pytest
import torch

from edge_runtime.data.history import History
from edge_runtime.data.readings import Readings
from edge_runtime.data.sensors import Sensor
from edge_runtime.errors import KithError
from edge_runtime.tasks.activity.spec import ActivitySpec
from edge_runtime.times import DAY, MINUTE, SECOND
from tests.support.flat import START, USUAL, accuracy, job_of, live_in_flat, trained, with_sensor
from tests.support.streams import roughly, run_in_pieces
from training.core.replay import results_of
from training.history.labels import Labels
from training.models.graph_attention import GraphAttention, SensorGraph
from training.scoring.evaluation import evaluate
from training.tasks.activity import selection
from training.tasks.activity.evaluate import calibration_error
from training.tasks.activity.given_labels import labels_of
from training.tasks.activity.settings import settings_of

EARLIER, LATER = live_in_flat(80, seed=0), live_in_flat(20, seed=1, start=START + DAY)


def with_helper(history, labels):
    helper = Sensor(name="doing", kind="category", categories=labels.names)
    return with_sensor(history, helper, labels.start, labels.label)


@pytest.mark.parametrize(
    "settings",
    [
        {"method": "paper"},
        {"method": "paper", "encoder": "lstm", "graph": "embedding"},
        {"method": "paper", "encoder": "gru", "graph": "mean"},
        {"method": "paper", "encoder": "linear", "graph": "none"},
        {"encoder": "linear", "graph": "attention", "edges": "order"},
    ],
    ids=lambda settings: "-".join(settings.values()),
)
def test_each_network_learns_and_exports(settings):
    bundle, readings = trained(*EARLIER, window=6, steps=200, **settings), LATER[0].readings[:100]
    assert accuracy(bundle, *LATER) > 0.7
    assert run_in_pieces(bundle, readings, [1, 2, 30]) == roughly(run_in_pieces(bundle, readings))
    assert bool(bundle.manifest.tasks["activity"].neighbours) == (settings.get("graph") != "none")


def test_edges_by_order_lead_from_the_sensor_that_fires_first():
    events = Readings.of(np.arange(30), [0, 2, 1] * 10, np.ones(30))
    assert selection.firing_order(events, 3, 1).tolist() == [[0, 1], [1, 2], [2, 0]]


def test_attention_hears_only_usable_neighbours():
    graph = SensorGraph(3, 4, 1, torch.tensor([[0, 1], [1, 2], [2, 0]]))
    attention, features = GraphAttention(2, 4, 2, 4), torch.randn(1, 3, 2)
    changed = features + torch.tensor([0.0, 0, 1])[:, None]

    def moved(usable):
        return (attention(features, graph, usable)[0] != attention(changed, graph, usable)[0]).any(2)[0].tolist()

    assert moved(None) == [False, True, True]
    assert moved(torch.tensor([[1.0, 1, 0]])) == [False, False, False]


@pytest.mark.parametrize("kind", ["measurement", "counter", "category"])
def test_another_kind_of_sensor_tells_apart_what_motion_cannot(kind):
    def site(history, labels, seed):
        frying = np.random.default_rng(seed).random(len(labels.start)) < 0.5
        frying &= labels.label == labels.names.index("Cooking")
        time = np.arange(history.start - SECOND, history.end, 10 * SECOND)
        on = frying[labels.start.searchsorted(time, side="right") - 1]
        value = {"measurement": 2000.0 * on + time // SECOND % 7, "counter": 1e6 * seed + on.cumsum(), "category": on}
        hob = Sensor(name="hob", kind=kind, categories=("idle", "hot") if kind == "category" else ())
        spans = [
            (a, b, "Frying" if fried else name) for (a, b, name), fried in zip(labels.spans(), frying, strict=True)
        ]
        return with_sensor(history, hob, time, value[kind]).between(history.start, history.end), Labels.flattened(spans)

    bundle, later = (
        trained(*site(*live_in_flat(160, seed=0), seed=1), steps=300),
        site(*live_in_flat(40, 1, start=START + DAY), 2),
    )
    assert np.mean([accuracy(bundle, *later, only=label) for label in ("Frying", "Cooking")]) > 0.75  # guessing: 0.5


def test_a_helper_entity_gives_the_labels_and_is_no_input():
    bundle = trained(with_helper(*EARLIER), None, label_sensor="doing")
    assert "doing" not in bundle.spec("activity", ActivitySpec).inputs.sensors
    assert results_of(bundle, with_helper(*LATER)) == results_of(bundle, LATER[0])
    assert accuracy(bundle, *LATER) > 0.9


def test_a_labels_file_overrules_the_helper_and_some_states_are_no_label():
    helper = Sensor(name="doing", kind="category", categories=("Idle", "Cooking"))
    history = History((helper,), Readings.of([0, 10, 20, 30, 40], [0] * 5, [1, 0, 1, np.nan, 0]))
    job = job_of(history, Labels.flattened([(5, 12, "Eating")]), label_sensor="doing", unlabelled=["idle"])
    labels = labels_of(job, settings_of(job.site.table))
    said = [labels.names[code] if code >= 0 else None for code in labels.at(np.array([0, 5, 11, 12, 20, 30, 40]))]
    assert said == ["Cooking", "Eating", "Eating", None, "Cooking", None, None]


def test_unlabelled_time_is_no_class():
    bundle = trained(EARLIER[0], Labels.flattened(EARLIER[1].spans()[::3]))
    assert bundle.spec("activity", ActivitySpec).labels == tuple(sorted(USUAL))
    assert accuracy(bundle, *LATER) > 0.85


def test_an_activity_that_only_the_newest_labels_show_is_learned():
    newest = live_in_flat(3, seed=2, activities=("Cleaning",), start=EARLIER[0].end + 30 * MINUTE)
    history = History(EARLIER[0].sensors, Readings.joined([EARLIER[0].readings, newest[0].readings]))
    bundle = trained(history, Labels.flattened(EARLIER[1].spans() + newest[1].spans()), steps=300)
    assert accuracy(bundle, *live_in_flat(3, seed=3, activities=("Cleaning",), start=newest[0].end + MINUTE)) > 0.7


def test_a_long_history_and_a_crowd_of_sensors_are_cut_down(monkeypatch):
    monkeypatch.setattr(selection, "MAX_READINGS", 1000)
    monkeypatch.setattr(selection, "MAX_INPUTS", 6)
    bundle = trained(*EARLIER, steps=20)
    assert "door" not in bundle.spec("activity", ActivitySpec).inputs.sensors
    assert {"reads 6 of 7", "trained on t"} <= {note[:12] for note in bundle.manifest.tasks["activity"].notes}


@pytest.mark.parametrize(
    ("labels", "settings", "message"),
    [
        (None, {}, "needs --labels"),
        (Labels.flattened([(START, START + DAY, "Home")]), {}, "needs two activities"),
        (Labels.flattened([(0, 5, "a"), (5, 9, "b")]), {}, "same time zone"),
        (live_in_flat(8, seed=0, start=START + DAY)[1], {}, "same time zone"),
        (EARLIER[1], {"ignore": ["stoves"]}, "activity.ignore: there is no sensor 'stoves'"),
        (None, {"label_sensor": "mood"}, "there is no sensor 'mood'"),
        (None, {"label_sensor": "door", "sensors": ["door"]}, "cannot also be one of `sensors`"),
        (EARLIER[1], {"traces": False}, "needs an `encoder`"),
        (EARLIER[1], {"method": "paper", "encoder": "none"}, "needs an `encoder`"),
    ],
)
def test_mistakes_are_named(labels, settings, message):
    with pytest.raises(KithError, match=message):
        trained(EARLIER[0], labels, **settings)


def test_scores_stand_beside_a_forest_or_else_the_shipped_baseline():
    bundle = trained(*EARLIER)
    held_out = bundle.manifest.tasks["activity"].scores[0]
    later = evaluate(bundle, job_of(*LATER), LATER[0].start).scores["activity"][0]
    assert (held_out.baseline_name, later.baseline_name) == ("random forest", "usual label for the sensor and hour")
    assert min(held_out.value, held_out.baseline, later.value, later.baseline) > 85


def test_calibration_error_is_the_gap_between_confidence_and_being_right():
    assert calibration_error(np.array([0.95] * 4 + [0.5] * 4), np.array([1, 1, 1, 0, 1, 1, 0, 0])) == 10
