import io
import json
import zipfile

import numpy as np
import pytest
import torch

from edge_runtime.bundle.bundle import Bundle
from edge_runtime.bundle.graph import FrozenGraph, load_tested
from edge_runtime.data.sensors import Sensor
from edge_runtime.errors import KithError
from export.freeze import freeze
from tests.support.sites import recording_bundle
from training.models.graph_attention import SensorGraph

WINDOWS = np.random.default_rng(0).normal(size=(8, 6)).astype(np.float32)


class NeighbourSum(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.graph = SensorGraph(sensors=6, width=4, neighbours=2)

    def forward(self, values):
        return values[:, self.graph()].sum(2)


class Untraceable(torch.nn.Module):
    def forward(self, values):
        return values + 1 if len(values) > 2 else values * 2


@pytest.fixture(scope="module")
def bundle():
    frozen = freeze(NeighbourSum(), {"values": WINDOWS}, ["sum"])
    return Bundle(
        recording_bundle(Sensor(name="küche/t")).manifest, {"g": frozen}, {"g.table": np.arange(6).reshape(2, 3).T}
    )


def repacked(bundle, change):
    with zipfile.ZipFile(io.BytesIO(bundle.to_bytes())) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    change(members)
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return packed.getvalue()


def test_a_bundle_reads_back_whole(bundle):
    again = Bundle.from_bytes(bundle.to_bytes())
    assert (again.manifest, again.digest) == (bundle.manifest, bundle.digest)
    np.testing.assert_array_equal(again.arrays["g.table"], bundle.arrays["g.table"])
    assert again.graph("g").run(WINDOWS)[0].shape == (8, 6)


def test_an_older_file_is_migrated_and_handed_on_as_it_came(bundle):
    older = repacked(bundle, with_manifest(format=1, config={"history": {"missing": [-1]}}))
    opened = Bundle.from_bytes(older)
    assert (opened.manifest.format, opened.manifest.sensors[0].missing) == (2, (-1,))
    assert opened.to_bytes() == older


def test_an_array_stored_by_column_keeps_its_values(bundle):
    np.save(packed := io.BytesIO(), table := np.arange(6).reshape(2, 3).T)
    content = repacked(bundle, lambda members: members.update({"arrays/x.npy": packed.getvalue()}))
    np.testing.assert_array_equal(Bundle.from_bytes(content).arrays["x"], table)


def test_export_fails_when_the_graph_differs_from_the_module():
    with pytest.raises(KithError, match="disagree"):
        freeze(Untraceable(), {"values": WINDOWS}, ["out"])


def test_the_self_test_holds_no_real_window_and_can_fail(bundle):
    frozen = bundle.graphs["g"]
    assert not np.isin(frozen.test_inputs[0], WINDOWS).any()
    with pytest.raises(KithError, match="other answers"):
        load_tested(FrozenGraph(frozen.model, frozen.test_inputs, (frozen.test_outputs[0] + 0.1,)))


def pickled():
    np.save(packed := io.BytesIO(), np.array([{}], object), allow_pickle=True)
    return packed.getvalue()


def with_manifest(**fields):
    return lambda members: members.update({"manifest.json": json.dumps(json.loads(members["manifest.json"]) | fields)})


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        (lambda members: members.pop("manifest.json"), "no manifest.json"),
        (with_manifest(format=3), "has format 3"),
        (with_manifest(format=1, sensors=7), "not of format 1"),
        (with_manifest(step=0), "step"),
        (with_manifest(timezone="Mars/Olympus"), "not a time zone"),
        (lambda members: members.update({"arrays/x.npy": pickled()}), "damaged"),
        (lambda members: members.update({"arrays/x.npy": b"\x93NUMPY\1\0\2\0{("}), "header"),
        (lambda members: members.update({"manifest.json": b" " * (32 * 2**20 + 1)}), "manifest.json may be 32 MiB"),
        (lambda members: members.update({"g.onnx": b"junk"}), "cannot load"),
    ],
)
def test_a_damaged_bundle_is_refused_with_its_reason(bundle, change, complaint):
    with pytest.raises(KithError, match=complaint):
        Bundle.from_bytes(repacked(bundle, change)).graph("g")


def test_no_flipped_byte_gets_past_as_anything_but_a_refusal(bundle):
    whole, refused = bundle.to_bytes(), 0
    for position in range(0, len(whole), 3):
        damaged = bytearray(whole)
        damaged[position] ^= 0xFF
        try:
            Bundle.from_bytes(bytes(damaged))
        except KithError:
            refused += 1
    assert refused > len(whole) / 3 / 2


def test_a_bundle_that_shed_its_bytes_still_runs_and_is_never_written_without_them(bundle):
    opened = Bundle.from_bytes(bundle.to_bytes())
    (before,) = opened.graph("g").run(WINDOWS)
    opened.shed()
    assert not opened.graphs
    assert opened.digest == bundle.digest
    np.testing.assert_array_equal(opened.graph("g").run(WINDOWS)[0], before)
    with pytest.raises(KithError, match="restart the agent"):
        opened.to_bytes()
