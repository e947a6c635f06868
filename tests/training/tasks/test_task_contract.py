"""What every task must do. A new task in TASKS is tested here with no edit."""

import json
import zipfile

import msgspec
import numpy as np
import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from onnx.reference import ReferenceEvaluator

from edge_runtime.bundle.bundle import Bundle
from edge_runtime.bundle.graph import IR_VERSION, OPSET
from edge_runtime.data.readings import NO_READINGS, Readings
from edge_runtime.engine.engine import Engine
from edge_runtime.tasks import GRAPH_TASKS, TASKS
from edge_runtime.tasks.base import Judge
from edge_runtime.times import HOUR, SECOND, iso
from tests.support.commands import kith
from tests.support.streams import roughly, run_in_pieces


@pytest.fixture(scope="module", params=[*((task,) for task in TASKS), TASKS], ids="+".join)
def case(request, home):
    """A bundle, and half a day of readings in which one sensor falls silent and another jumps."""
    whole = Bundle.read(home.bundle())
    tasks = {name: entry for name, entry in whole.manifest.tasks.items() if name in request.param}
    bundle = Bundle(msgspec.structs.replace(whole.manifest, tasks=tasks), whole.graphs, whole.arrays)
    readings = home.history(home.later, bundle).between(home.split, home.split + 12 * HOUR).readings
    names = [sensor.name for sensor in bundle.manifest.sensors]
    hour = (readings.time - home.split) / HOUR
    readings.value[(readings.sensor == names.index("hall/temperature")) & (hour > 7)] += 3
    readings = readings[~((readings.sensor == names.index("living/temperature")) & (hour > 5) & (hour < 8))]
    return bundle, readings, run_in_pieces(bundle, readings)


def test_every_task_gives_strict_json_results(case):
    bundle, _, (results, _) = case
    assert {result["task"] for result in results} == set(bundle.manifest.tasks)
    json.dumps(results, allow_nan=False)


@settings(max_examples=6)
@given(shares=st.lists(st.floats(0, 1), min_size=1, max_size=12))
def test_any_batching_gives_the_same_output(case, shares):
    bundle, readings, whole = case
    assert run_in_pieces(bundle, readings, [int(share * len(readings)) for share in shares]) == roughly(whole)


def test_every_concern_is_one_that_the_engine_knows_it_watches(case):
    bundle, _, (_, concerns) = case
    engine = Engine(bundle)
    assert [key for key, _, _ in concerns if not engine.watches(key)] == []
    assert not any(map(engine.watches, ("anomaly/renamed", "silent/gone", "rule/gone", "limit/hall/temperature/above")))


def test_one_reading_at_a_time_gives_the_same_output(case):
    bundle, readings, whole = case
    assert run_in_pieces(bundle, readings, range(len(readings))) == roughly(whole)


def test_nothing_looks_ahead(case, home):
    bundle, readings, (results, _) = case
    cut = home.split + 9 * HOUR
    early, _ = run_in_pieces(bundle, readings[readings.time <= cut])

    def until_cut(found):
        return [result for result in found if result["time"] < iso(cut)]

    assert until_cut(early) == roughly(until_cut(results))


def test_absurd_and_missing_values_give_finite_results(case):
    bundle, readings, _ = case
    rng, spoiled = np.random.default_rng(0), Readings.joined([readings, NO_READINGS])
    measured = np.array([sensor.kind == "measurement" for sensor in bundle.manifest.sensors])[spoiled.sensor]
    rows = rng.choice(np.flatnonzero(measured), 200)
    spoiled.value[rows] = rng.choice([np.nan, 1e30, -1e30, 0], len(rows))
    results, _ = run_in_pieces(bundle, spoiled)
    assert results
    json.dumps(results, allow_nan=False)


def test_a_site_that_never_speaks_raises_only_silence(case, home):
    engine = Engine(case[0])
    concerns = [c for second in (0, 1, 7200) for c in engine.feed(NO_READINGS, home.split + second * SECOND).concerns]
    assert {concern.key.partition("/")[0] for concern in concerns if concern.active} == {"silent"}


@pytest.fixture(scope="module")
def models(home):
    with zipfile.ZipFile(home.bundle()) as archive:
        names = [name for name in archive.namelist() if name.endswith(".onnx")]
        return {name.removesuffix(".onnx"): onnx.load_from_string(archive.read(name)) for name in names}


def test_graphs_are_frozen_and_plain(models):
    assert set(GRAPH_TASKS) <= models.keys()
    for model in models.values():
        assert (model.ir_version, model.opset_import[0].version) == (IR_VERSION, OPSET)
        assert "TopK" not in {node.op_type for node in model.graph.node}
        for given_input in model.graph.input:
            batch, *fixed = given_input.type.tensor_type.shape.dim
            assert batch.dim_param and all(size.dim_value for size in fixed)


def constant_indices(model):
    """What each Gather of the graph takes its rows by, where that depends on none of the graph's inputs."""
    variable = {given.name for given in model.graph.input}
    for node in model.graph.node:
        if variable & set(node.input):
            variable.update(node.output)
    wanted = {node.input[1] for node in model.graph.node if node.op_type == "Gather"} - variable
    constant_part = onnx.helper.make_graph(
        [node for node in model.graph.node if variable.isdisjoint(node.output)],
        "constants",
        [],
        [onnx.helper.make_empty_tensor_value_info(name) for name in wanted],
        model.graph.initializer,
    )
    return ReferenceEvaluator(constant_part, opsets={"": OPSET}).run(None, {})


@pytest.mark.parametrize("task", GRAPH_TASKS)
def test_the_neighbours_that_a_task_lists_are_a_constant_index_in_its_graph(task, home, models):
    bundle = Bundle.read(home.bundle())
    owner = "expectation" if isinstance(Engine(bundle).tasks[task], Judge) else task
    listed = bundle.manifest.tasks[task].neighbours
    edges = sum(map(len, listed.values()))
    assert edges
    indices = [index for name in models if name.startswith(owner) for index in constant_indices(models[name])]
    nodes = set().union(*listed.values())
    assert any(index.size >= edges > len(np.unique(index)) >= len(nodes) for index in indices)


def test_training_repeats_exactly_under_a_seed(home, tmp_path):
    home.train(tmp_path / "again.kith", *TASKS)
    assert (tmp_path / "again.kith").read_bytes() == home.bundle().read_bytes()


def test_evaluate_scores_every_task_beside_a_baseline(home):
    report = json.loads(kith("evaluate", home.bundle(), home.later, "--labels", home.labels, "--json").stdout)
    for task in TASKS:
        assert any("baseline" in score and score["baseline_name"] for score in report["scores"][task]), task
