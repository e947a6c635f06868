import numpy as np
import onnx
import torch

from edge_runtime.bundle.graph import IR_VERSION, OPSET, Graph
from export.compact import compacted
from export.freeze import freeze


class Sliced(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(3, 2)

    def forward(self, windows):
        return self.layer(windows[:, 1:4] * 2).clamp(max=1)


def test_a_compacted_graph_is_smaller_plain_and_gives_the_same_answers():
    windows = np.random.default_rng(0).random((5, 6), np.float32)
    model = freeze(Sliced(), {"windows": windows}, ["answer"]).model
    compact = compacted(model)

    assert len(compact) < len(model)
    assert compact == compacted(model)
    np.testing.assert_array_equal(
        Graph(compact).run_named({"windows": windows})["answer"], Graph(model).run(windows)[0]
    )
    loaded = onnx.load_from_string(compact)
    onnx.checker.check_model(loaded)
    assert (loaded.ir_version, [each.version for each in loaded.opset_import]) == (IR_VERSION, [OPSET])
