"""Properly signed bundles that would hurt: a trained one, with its graph changed to crash or to crawl."""

import subprocess
import sys
from dataclasses import replace

import msgspec
import numpy as np
import onnx
import onnx.parser
import pytest

from edge_runtime.bundle.bundle import Bundle
from edge_runtime.data.history import History
from edge_runtime.data.packing import pack_history
from edge_runtime.data.readings import Readings
from edge_runtime.data.sensors import Sensor
from edge_runtime.memory import peak_bytes
from edge_runtime.times import MINUTE, SECOND
from edge_runtime.updates import check_process
from edge_runtime.updates.checks import Checker
from edge_runtime.updates.settings import UpdateSettings
from tests.support.live import wait_for
from tests.support.releases import Site, version
from tests.support.sites import recording_bundle, saved

ONLY_THREE_ROWS = """
    first = Constant <value_ints = [0]> ()
    shape = Shape(x)
    rows = Gather(shape, first)
    only = Constant <value = float[4] {0, 0, 0, 0}> ()
    far = Constant <value_ints = [1000]> ()
    wanted = Constant <value_ints = [3]> ()
    off = Sub(rows, wanted)
    index = Mul(off, far)
    zero = Gather(only, index)
"""
NOT_ABOVE_A_MILLION = """
    million = Constant <value_float = 1000000.0> ()
    high = Greater(x, million)
    counted = Cast <to = 7> (high)
    index = ReduceMax <keepdims = 0> (counted)
    only = Constant <value = float[1] {0}> ()
    zero = Gather(only, index)
"""
BUSY = """
    size = Constant <value_ints = [2000, 2000]> ()
    some = Size(x)
    seed = Cast <to = 1> (some)
    square = Expand(seed, size)
    product = MatMul(square, square)
    total = ReduceMax <keepdims = 0> (product)
    zero = Sub(total, total)
"""


@pytest.fixture(scope="module")
def trained(home):
    return Bundle.read(home.bundle("forecast"))


@pytest.fixture(scope="module")
def recent(home, trained):
    return home.history(home.later, trained)


def sabotaged(bundle, nodes):
    """The nodes read the graph's input as `x`. What they give as `zero` is added to its first output."""
    model = onnx.load_from_string(bundle.graphs["forecast"].model)
    output = model.graph.output[0].name
    for node in model.graph.node:
        for names in (node.input, node.output):
            names[:] = ["honest" if name == output else name for name in names]
    model.graph.node.append(onnx.helper.make_node("Identity", [model.graph.input[0].name], ["x"]))
    model.graph.node.extend(onnx.parser.parse_graph(f"extra (float x) => (float zero) {{{nodes}}}").node)
    model.graph.node.append(onnx.helper.make_node("Add", ["honest", "zero"], [output]))
    graph = replace(bundle.graphs["forecast"], model=model.SerializeToString())
    return replace(bundle, graphs=bundle.graphs | {"forecast": graph}, file_digest="")


@pytest.fixture
def check(tmp_path):
    def run(new, old, recent, scope="everything", **settings):
        paths = saved(new, tmp_path / "new.kith"), saved(old, tmp_path / "old.kith")
        return Checker(UpdateSettings(**settings), lambda: recent)(*paths, scope)

    return run


def test_a_first_model_may_follow_a_bundle_that_only_records(check, trained, recent):
    assert check(trained, recording_bundle(*trained.manifest.sensors), recent) == ""


@pytest.mark.parametrize("scope", ["crashes", "start"])
def test_a_bundle_that_passes_its_self_test_and_then_crashes_even_with_nothing_recorded(check, trained, scope):
    assert check(sabotaged(trained, ONLY_THREE_ROWS), trained, None, scope).startswith("crashed")


def test_a_far_slower_bundle(check, trained, recent):
    slow = sabotaged(trained, BUSY)
    assert "times as long" in check(slow, trained, recent, check_timeout=6)


@pytest.mark.parametrize(
    ("scope", "old_load", "steps", "said"),
    [("everything", 0.01, [399, 5], ""), ("everything", 0.001, [399, 5, 399], "too slow"), ("start", 0.001, [31], "")],
)
def test_no_more_is_replayed_than_the_verdict_needs(tmp_path, monkeypatch, trained, scope, old_load, steps, said):
    new, old = version(1), replace(trained, manifest=msgspec.structs.replace(trained.manifest, step=1), file_digest="")
    recent, spans = History(new.manifest.sensors, Readings.of(SECOND * np.arange(400), [0] * 400, [1] * 400)), []

    def run(bundle, history, _step, budget):
        if len(spans) == 2:  # the old bundle's whole replay stops at a tenth of what the new one spent
            assert budget == pytest.approx(0.05 * 399 / 10)
        spans.append((history.end - history.start) // SECOND)
        return check_process.ReplayOutcome(old_load if bundle.manifest.tasks else 0.05, [], history.end)

    monkeypatch.setattr(check_process, "_run", run)
    request = check_process.CheckRequest(
        candidate=str(saved(new, tmp_path / "new.kith")),
        running=str(saved(old, tmp_path / "old.kith")),
        recent=pack_history(recent),
        scope=scope,
        cpu_seconds=120,
        max_slowdown=10,
        max_extra_alerts=10,
    )
    assert (check_process.objection(request).partition(":")[0], spans) == (said, steps)


@pytest.mark.skipif(peak_bytes() is None, reason="needs Linux")
def test_the_memory_of_the_agent_is_not_held_against_the_bundle_in_its_child():
    code = "from edge_runtime.updates import check_process; print(check_process.peak_bytes())"
    ballast = b"x" * 200 * 2**20
    assert 0 < int(subprocess.check_output([sys.executable, "-c", code])) < len(ballast)


def test_a_check_that_does_not_end(check, trained):
    assert "did not end" in check(sabotaged(trained, BUSY.replace("1500", "6000")), trained, None, check_timeout=1)


def test_a_bundle_that_kills_its_process(check, tmp_path, monkeypatch):
    """As some releases of onnxruntime do when they are imported on some processors."""
    (tmp_path / "onnxruntime.py").write_text("import os; os.abort()")
    monkeypatch.syspath_prepend(tmp_path)
    assert check(version(1), version(0), None).startswith("crashed: its check was ended by a signal")


def test_a_flood_of_alerts_unless_forced_and_new_sensors_are_not_held_against_a_bundle(check):
    patient = Sensor(name="t", period=600, max_age=1800)
    time = 1_700_000_000_000_000 + 10 * MINUTE * np.arange(40)
    recent = History((patient,), Readings.of(time, np.zeros(40), np.arange(40)))
    old = recording_bundle(patient, step=60)
    hasty = recording_bundle(msgspec.structs.replace(patient, period=10, max_age=30), step=60)
    assert check(hasty, old, recent).startswith("alert flood: it opens 39 alerts")
    assert check(hasty, old, recent, "crashes") == ""
    added = recording_bundle(patient, Sensor(name="new", period=10, max_age=30), step=60)
    assert check(added, old, recent, max_extra_alerts=0) == ""


def test_a_crash_during_the_trial_brings_the_last_good_bundle_back(live, keys, trained, recent):
    site, brittle = Site(live, keys), sabotaged(trained, NOT_ABOVE_A_MILLION)
    site.start(trained, "--set", "clock=data")
    site.kith("deploy", site.file(brittle))
    for step in range(5):
        for sensor in trained.manifest.sensors:
            if sensor.kind == "measurement":
                live.listener.send(sensor.name, 1e7, recent.start + round(step * trained.manifest.step * 1e6))
    assert "crashed" in site.wait_verdict("reverted")["update"]["verdict"]["reason"]
    wait_for(lambda: site.status()["bundle"] == trained.digest)
    assert "quarantined" in site.kith("deploy", site.file(brittle), exits=1).stdout


def test_a_flood_during_the_trial_brings_the_last_good_bundle_back(live, keys):
    site, patient = Site(live, keys), Sensor(name="t", period=600, max_age=1800)
    old = recording_bundle(patient, step=60)
    site.start(old, "--set", "clock=data")
    site.kith("deploy", site.file(recording_bundle(Sensor(name="t", period=10, max_age=30), step=60)))
    for number in range(30):
        live.listener.send("t", number, 1_700_000_000_000_000 + 10 * MINUTE * number)
    assert "alert flood" in site.wait_verdict("reverted")["update"]["verdict"]["reason"]
    wait_for(lambda: site.status()["bundle"] == old.digest)
