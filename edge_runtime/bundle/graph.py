"""A frozen ONNX graph, and running it on one thread."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from edge_runtime.errors import KithError

OPSET = 17
IR_VERSION = 8
_NOWHERE = "/dev/null/kith"
_INPUT_BYTES_AT_ONCE = 2**18  # keeps a burst's intermediate tensors in cache, and memory flat


@dataclass(frozen=True)
class FrozenGraph:
    """An ONNX model, with the self-test that a gateway runs before it trusts the model."""

    model: bytes
    test_inputs: tuple[NDArray, ...]
    """Made-up inputs: a bundle that is passed on must not give a site's readings away."""
    test_outputs: tuple[NDArray, ...]


class Graph:
    """Inputs and outputs are in the order of the torch module's `forward`. Every first axis is the batch."""

    def __init__(self, model: bytes) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1  # idle worker threads spin
        options.log_severity_level = 4
        # Each graph would keep its largest batch's memory, and a plan for every batch size met.
        options.enable_cpu_mem_arena = options.enable_mem_pattern = False
        # A graph that points at data outside itself must not find any.
        options.add_session_config_entry("session.model_external_initializers_file_folder_path", _NOWHERE)
        try:
            self._session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        except Exception as error:  # onnxruntime's errors share no narrower base
            raise KithError(f"onnxruntime cannot load the graph: {error}") from None
        self._session.disable_fallback()
        self._session._model_bytes = None  # kept only for falling back to another provider
        self.inputs = [each.name for each in self._session.get_inputs()]
        self.shapes = {each.name: each.shape for each in self._session.get_inputs()}
        self._outputs = [each.name for each in self._session.get_outputs()]

    def run(self, *inputs: NDArray) -> list[NDArray]:
        """Inputs may be strided views, such as `Windows.push` gives; they are copied a slice at a time."""
        rows = len(inputs[0])
        at_once = 1 if rows == 1 else max(1, rows * _INPUT_BYTES_AT_ONCE // max(1, sum(x.nbytes for x in inputs)))
        if rows <= at_once:
            return self._session.run(self._outputs, dict(zip(self.inputs, inputs, strict=True)))
        parts = [self.run(*(x[start : start + at_once] for x in inputs)) for start in range(0, rows, at_once)]
        return [np.concatenate(outputs) for outputs in zip(*parts, strict=True)]

    def run_named(self, offered: Mapping[str, NDArray]) -> dict[str, NDArray]:
        """Gives the graph those of the inputs that it takes, so graphs of several formats can share a caller."""
        return dict(zip(self._outputs, self.run(*(offered[name] for name in self.inputs)), strict=True))


def agree(got: NDArray, wanted: NDArray) -> bool:
    """Equal but for float32 rounding, which differs between libraries and between processors."""
    if got.shape != wanted.shape or not np.isfinite(got).all():
        return False
    return bool(np.allclose(got, wanted, rtol=1e-3, atol=1e-3 * max(1.0, float(np.std(wanted)))))


def load_tested(frozen: FrozenGraph) -> Graph:
    """The graph, once it has given its self-test's answers on this machine."""
    graph = Graph(frozen.model)
    try:
        outputs = graph.run(*frozen.test_inputs)
    except Exception as error:
        raise KithError(f"the graph's self-test does not run: {error}") from None
    if len(outputs) != len(frozen.test_outputs) or not all(map(agree, outputs, frozen.test_outputs)):
        raise KithError("the graph gives other answers to its self-test than it gave when it was exported")
    return graph
