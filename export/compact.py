"""Makes a traced graph smaller to hold. The tracer leaves hundreds of constant nodes with long names."""

import tempfile
from collections import defaultdict
from pathlib import Path

import onnx
import onnxruntime


def compacted(model: bytes) -> bytes:
    """The same graph with its constants folded, and its inner values numbered in place of named."""
    with tempfile.TemporaryDirectory() as folder:
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4
        # This level uses only standard operators, and nothing that is particular to this processor.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath = str(Path(folder) / "folded.onnx")
        onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        graph = onnx.load(options.optimized_model_filepath).graph

    short: dict[str, str] = defaultdict(lambda: str(len(short)))
    short.update({name: name for name in ("", *(each.name for each in (*graph.input, *graph.output)))})
    for node in graph.node:
        node.name = ""
        node.input[:] = [short[name] for name in node.input]
        node.output[:] = [short[name] for name in node.output]
    constants = sorted(graph.initializer, key=lambda constant: int(short[constant.name]))
    for constant in constants:
        constant.name = short[constant.name]
    whole = onnx.load_from_string(model)
    whole.graph.CopyFrom(onnx.helper.make_graph(graph.node, graph.name, graph.input, graph.output, constants))
    return whole.SerializeToString()
