"""Whether graphs with int8 weights are faster at the same score: python -m benchmarks.int8 BUNDLE LATER [LABELS]"""

import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from statistics import median

import onnx
from onnxruntime.quantization import quantize_dynamic

from benchmarks.timing import row
from edge_runtime.bundle.bundle import Bundle
from edge_runtime.bundle.graph import FrozenGraph, Graph
from training.core.loading import load_job, site_of
from training.scoring.evaluation import evaluate


def quantised(frozen: FrozenGraph) -> FrozenGraph:
    """Only the trained layers. The small products that make features need their full range."""
    graph = onnx.load_from_string(frozen.model)
    large = {each.name for each in graph.graph.initializer if len(each.dims) == 2 and min(each.dims) >= 32}
    others = [node.name for node in graph.graph.node if node.op_type == "MatMul" and node.input[1] not in large]
    with tempfile.NamedTemporaryFile(suffix=".onnx") as file:
        quantize_dynamic(graph, file.name, ["MatMul", "Gemm"], per_channel=True, nodes_to_exclude=others)
        model = Path(file.name).read_bytes()
    return FrozenGraph(model, frozen.test_inputs, tuple(Graph(model).run(*frozen.test_inputs)))


def microseconds(frozen: FrozenGraph, rows: int) -> float:
    graph = Graph(frozen.model)
    inputs = [each[:1].repeat(rows, 0) for each in frozen.test_inputs]
    spent = []
    for _ in range(100):
        began = time.thread_time()
        graph.run(*inputs)
        spent.append(time.thread_time() - began)
    return 1e6 * median(spent) / rows


def main(path: Path, history: Path, labels: Path | None = None) -> None:
    bundle = Bundle.read(path)
    trained = {name: bundle.graphs[name] for name in bundle.manifest.tasks if name != "anomaly"}  # it has no layers
    small = {name: quantised(graph) for name, graph in trained.items()}
    for name in trained:
        pair = trained[name], small[name]
        times = (" to ".join(f"{microseconds(each, rows):.0f}" for each in pair) + " µs" for rows in (1, 64))
        row(name, " to ".join(str(len(each.model) // 1024) for each in pair) + " KiB", *times)
    job = load_job(site_of(bundle, (), ()), [history], labels, bundle)
    both = bundle, replace(bundle, graphs=bundle.graphs | small)
    floats, bytes_ = (evaluate(each, job, job.history.start).scores for each in both)
    for task in trained:
        row(task, floats[task][0].name, float(floats[task][0].value), float(bytes_[task][0].value))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
