import numpy as np
import onnx
import pytest

from edge_runtime.errors import KithError
from edge_runtime.tasks.activity.spec import ActivitySpec
from edge_runtime.times import DAY, HOUR, MINUTE, to_instant
from tests.support.flat import job_of, trained
from tests.support.resident import START, lived
from training.core.replay import results_of
from training.history.labels import Labels
from training.tasks.activity.label_plan import plan_labels
from training.tasks.activity.settings import settings_of

HISTORY, TRUTH = lived(days=3)


def plan(spans, **settings):
    job = job_of(HISTORY, Labels.flattened(spans), **settings)
    return plan_labels(job, settings_of(job.site.table))


@pytest.fixture(scope="module")
def bundle():
    return trained(HISTORY, None)


def test_with_no_labels_it_recognises_later_days(bundle):
    history, truth = lived(days=2, seed=1)
    results = results_of(bundle, history)
    minutes = np.arange(START + 8 * HOUR, history.end, MINUTE)
    in_force = np.searchsorted([to_instant(result.time) for result in results], minutes, side="right") - 1
    said = np.array([result.label for result in results])[in_force]
    assert np.mean(said == np.array(truth.names)[truth.at(minutes)]) > 0.9


def test_it_says_that_it_inferred_them_and_stands_beside_the_rule(bundle):
    entry = bundle.manifest.tasks["activity"]
    assert bundle.spec("activity", ActivitySpec).inferred
    assert {(score.name.endswith("on inferred labels"), score.baseline_name) for score in entry.scores} == {
        (True, "room of the last event")
    }


def test_the_default_attends_over_a_constant_index_of_neighbours(bundle):
    neighbours = bundle.manifest.tasks["activity"].neighbours
    assert neighbours["hall/door"][0] == "hall/motion"
    model = onnx.load_from_string(bundle.graphs["activity"].model)
    constants = {each.name: tuple(each.dims) for each in model.graph.initializer}
    constants |= {
        node.output[0]: tuple(node.attribute[0].t.dims) for node in model.graph.node if node.op_type == "Constant"
    }
    assert (6, 6) in [constants.get(node.input[1]) for node in model.graph.node if node.op_type == "Gather"]


def test_a_few_labels_correct_the_inferred_ones_and_add_to_them():
    evening = START + 20 * HOUR
    made = plan([(evening, evening + HOUR, "Reading"), (evening + HOUR, evening + 2 * HOUR, "Cooking")])
    said = np.array(made.labels.names)[made.labels.at(np.array([evening, evening + HOUR, START + DAY + 10 * HOUR]))]
    assert made.inferred
    assert said.tolist() == ["Reading", "Cooking", "away"]
    assert "cooking" not in made.labels.names


def test_a_day_of_the_users_own_names_is_carried_over_to_the_other_days():
    spans = [(start, end, f"my {label}") for start, end, label in TRUTH.spans() if end < START + DAY]
    made = plan(spans)
    assert set(made.labels.names) == {label for *_, label in spans}
    assert made.labels.names[made.labels.at(np.array([START + 2 * DAY + 10 * HOUR]))[0]] == "my away"
    assert plan(spans, infer=False).labels.spans() == spans


def test_a_day_of_finer_activities_stands_alone_and_starts_from_the_inferred():
    spans = [(start, end, f"spell {n}") for n, (start, end, _) in enumerate(TRUTH.spans()) if end < START + DAY]
    assert plan(spans).first.end[-1] > START + 2 * DAY
    assert set(trained(HISTORY, Labels.flattened(spans), steps=5).spec("activity", ActivitySpec).labels) == {
        label for *_, label in spans
    }


@pytest.mark.parametrize(
    ("hours", "settings", "message"),
    [(72, {"infer": False}, "activity.infer is false"), (72, {"clock": False}, "clock is false"), (9, {}, "12 hours")],
)
def test_it_says_why_it_cannot_infer(hours, settings, message):
    with pytest.raises(KithError, match=f"needs --labels.*{message}"):
        trained(HISTORY.between(START, START + hours * HOUR), None, **settings)
