"""A torch module becomes a plain ONNX graph, and only if onnxruntime agrees with it."""

import copy
import io
import warnings
from collections.abc import Collection, Mapping, Sequence
from itertools import compress

import numpy as np
import onnx
import torch
from numpy.typing import NDArray

from edge_runtime.bundle.graph import IR_VERSION, OPSET, FrozenGraph, Graph, agree
from edge_runtime.errors import KithError

_TEST_ROWS = 3


class ExportFailed(KithError):
    """A trained model could not become a sound graph. It is no mistake of the user's."""


def freeze(
    module: torch.nn.Module, inputs: Mapping[str, NDArray], outputs: Sequence[str], optional: Collection[str] = ()
) -> FrozenGraph:
    """`inputs` are real windows, at least three, named and in the order of `forward`. Only their first axis stays free.

    Every submodule with a `freeze()` method has it called first, on a copy: that is where a learned top-k
    becomes a constant index. The graph lacks those of the `optional` inputs that the module does not use.
    """
    trained = copy.deepcopy(module).cpu().eval()
    frozen = copy.deepcopy(trained)
    for part in frozen.modules():
        if callable(fix := getattr(part, "freeze", None)):
            fix()
    real = [np.array(windows) for windows in inputs.values()]
    model = _export(frozen, [windows[:2] for windows in real], list(inputs), list(outputs))
    graph = Graph(model)
    if unused := set(inputs) - set(graph.inputs) - set(optional):
        raise ExportFailed(f"export failed: the graph does not use its input {min(unused)!r}")
    used = [name in graph.inputs for name in inputs]
    for rows in (slice(None), slice(1)):
        sample = [windows[rows] for windows in real]
        for name, got, wanted in zip(outputs, graph.run(*compress(sample, used)), _call(trained, sample), strict=True):
            if not agree(got, wanted):
                raise ExportFailed(f"export failed: onnxruntime and torch disagree on the graph's output {name!r}")
    made_up = tuple(_made_up(windows) for windows in real)
    return FrozenGraph(model, tuple(compress(made_up, used)), tuple(_call(trained, made_up)))


def _export(module: torch.nn.Module, sample: list[NDArray], inputs: list[str], outputs: list[str]) -> bytes:
    written = io.BytesIO()
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")  # what tracing warns of, the parity check decides
        torch.onnx.export(
            module,
            tuple(map(torch.from_numpy, sample)),
            written,  # type: ignore[arg-type]
            dynamo=False,  # the tracing exporter keeps an LSTM as one operator, and takes a tenth of the time
            opset_version=OPSET,
            input_names=inputs,
            output_names=outputs,
            dynamic_axes={name: {0: "batch"} for name in (*inputs, *outputs)},
        )
    model = onnx.load_from_string(written.getvalue())
    model.ir_version = IR_VERSION
    onnx.checker.check_model(model)
    if any(node.op_type == "TopK" for node in model.graph.node):
        raise ExportFailed("export failed: the graph still chooses neighbours with TopK")
    return model.SerializeToString()


def _call(module: torch.nn.Module, sample: Sequence[NDArray]) -> list[NDArray]:
    with torch.no_grad():
        given = module(*map(torch.from_numpy, sample))
    return [tensor.numpy() for tensor in (given if isinstance(given, tuple) else (given,))]


def _made_up(real: NDArray) -> NDArray:
    """Random values within the range that each cell took, so that no real window ships in the bundle."""
    rng = np.random.default_rng(0)
    shape = (_TEST_ROWS, *real.shape[1:])
    if real.dtype.kind != "f":
        return rng.integers(int(real.min()), int(real.max()), shape, endpoint=True).astype(real.dtype)
    finite = np.where(np.isfinite(real), real, np.nan)
    low = np.nan_to_num(np.fmin.reduce(finite))
    high = np.nan_to_num(np.fmax.reduce(finite))
    return rng.uniform(low, high, shape).astype(real.dtype)
